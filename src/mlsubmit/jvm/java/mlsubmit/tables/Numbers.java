package mlsubmit.tables;

import java.math.BigDecimal;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import mlsubmit.driver.Request;

/** Reads the cells of a text file for one input, by the rules that numbers.py sends along. */
final class Numbers {
    private static final Pattern CODE = Pattern.compile("[+-]?0[0-9].*|\\+[0-9]{7,}");
    private static final Pattern LONG = Pattern.compile("[^eEnN]*[0-9]\\)?");
    private static final Pattern WHOLE = Pattern.compile("[+-]?[0-9]{1,300}");

    double value;
    private final Set<String> missing;
    private final Set<String> ownMissing;
    private final Map<?, ?> same;
    private final Pattern[] rewritten;
    private final String[] rewrites;
    private final Pattern grouped;
    private final Pattern spelled;
    private final String separators;
    /** Null if the file's head has not shown it. */
    private final String decimal;
    private final boolean isFrame;

    Numbers(Request rules, Request pick) {
        missing = new HashSet<String>(Arrays.asList(rules.texts("missing")));
        ownMissing = new HashSet<String>(Arrays.asList(pick.texts("na")));
        same = rules.map("same");
        String[] patterns = rules.texts("rewritten");
        rewritten = new Pattern[patterns.length];
        for (int i = 0; i < patterns.length; i++) rewritten[i] = Pattern.compile(patterns[i]);
        rewrites = rules.texts("rewrites");
        grouped = Pattern.compile(rules.text("grouped"));
        spelled = Pattern.compile(rules.text("spelled"));
        separators = rules.text("separators");
        decimal = pick.text("decimal");
        isFrame = pick.text("kind").equals("frame");
    }

    /** In a column of text, only these are missing: NA may be Namibia. */
    boolean isGap(String cell) {
        return cell.isEmpty() || !ownMissing.isEmpty() && ownMissing.contains(cell);
    }

    /** Sets `value`, and gives the cell's kind. */
    int read(String cell, boolean amongSemicolons) throws Fault {
        if (decimal != null) return read(cell, decimal.charAt(0));
        if (cell.indexOf(',') < 0 && (!amongSemicolons || cell.indexOf('.') < 0)) return read(cell, '.');
        if (isFrame && !amongSemicolons) return Cells.TEXT;
        int withComma = read(cell, ',');
        double other = value;
        int withPoint = read(cell, '.');
        if (withComma == Cells.TEXT) return withPoint;
        if (withPoint != Cells.TEXT && value != other) {
            throw new Fault(Fault.shown(cell) + " may have a decimal mark or a thousands separator",
                "give --csv $.decimal=point or --csv $.decimal=comma");
        }
        value = other;
        return withComma;
    }

    private int read(String cell, char mark) {
        value = Double.NaN;
        if (isGap(cell)) return Cells.GAP;
        int kind = plain(cell, mark);
        if (kind == Cells.TEXT) kind = unusual(cell, mark);
        if ((kind & (Cells.INTEGER | Cells.DOUBLE)) == 0) return kind;
        boolean isLarge = Math.abs(value) >= 1e15;
        if (isFrame && mayBeCode(cell) && CODE.matcher(cell).matches()) return kind | Cells.CODE;
        if (!isLarge) return kind;
        boolean overflows = Double.isInfinite(value) && cell.matches(".*[0-9].*");
        if (overflows || LONG.matcher(cell).matches()) kind |= Cells.CODE;
        boolean isWhole = !Double.isInfinite(value) && WHOLE.matcher(cell).matches();
        return isWhole && new BigDecimal(cell).compareTo(new BigDecimal(value)) != 0 ? kind | Cells.ROUNDED : kind;
    }

    private static boolean mayBeCode(String cell) {
        return cell.length() > 1 && cell.charAt(0) <= '0' && cell.charAt(1) != '.';
    }

    /** Nearly all cells end here. */
    private int plain(String cell, char mark) {
        int kind = Cells.INTEGER;
        for (int i = 0; i < cell.length(); i++) {
            char c = cell.charAt(i);
            if (c >= '0' && c <= '9' || c == '-' && i == 0) continue;
            if (c != mark && c != 'e' && c != 'E' && c != '-' && c != '+') return Cells.TEXT;
            kind = Cells.DOUBLE;
        }
        try {
            value = Double.parseDouble(mark == '.' ? cell : cell.replace(mark, '.'));
            return kind;
        } catch (NumberFormatException e) {
            return Cells.TEXT;
        }
    }

    private int unusual(String given, char mark) {
        String cell = given;
        for (Object odd : same.keySet()) cell = cell.replace((String) odd, (String) same.get(odd));
        cell = cell.trim().toLowerCase(Locale.ROOT);
        if (missing.contains(cell)) return Cells.GAP;
        int kind = cell.equals("true") || cell.equals("false") ? Cells.WORD : Cells.DOUBLE;
        if (mark == ',') cell = cell.replace('.', '\0').replace(',', '.').replace('\0', ',');
        for (int i = 0; i < rewritten.length; i++) cell = rewritten[i].matcher(cell).replaceAll(rewrites[i]);
        if (grouped.matcher(cell).matches()) cell = cell.replaceAll(separators, "");
        if (!spelled.matcher(cell).matches()) return Cells.TEXT;
        value = Double.parseDouble(cell.replace("inf", "Infinity"));
        return kind;
    }
}
