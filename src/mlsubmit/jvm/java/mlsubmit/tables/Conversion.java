package mlsubmit.tables;

import java.math.BigDecimal;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import mlsubmit.driver.Request;

/** Carries out a column's rule, as spelling.py has compiled it. It knows no spelling itself. */
final class Conversion {
    private static final Pattern CODE = Pattern.compile("[+-]?0[0-9].*|\\+[0-9]{7,}");
    private static final Pattern LONG = Pattern.compile("[^eEnN]*[0-9]\\)?");
    private static final Pattern WHOLE = Pattern.compile("[+-]?[0-9]{1,300}");
    private static final char REFUSED = (char) 1;

    /** Of the cell last read: its number or its date, or the code of the diagnostic that refuses it. */
    double value;
    String date;
    String refusal;

    final boolean isDate;
    private final Set<String> nullWords;
    private final Set<String> booleans;
    private final Map<?, ?> lookalikes;
    private final Pattern[] patterns;
    private final String[] replacements;
    private final Pattern result;
    private final String plainMark;

    Conversion(Request rule, Request spelling) {
        isDate = rule.text("type").equals("date");
        nullWords = new HashSet<String>(Arrays.asList(spelling.texts("null_words")));
        booleans = new HashSet<String>(Arrays.asList(spelling.texts("booleans")));
        lookalikes = spelling.map("lookalikes");
        String[] given = rule.texts("patterns");
        patterns = new Pattern[given.length];
        for (int i = 0; i < given.length; i++) patterns[i] = Pattern.compile(given[i]);
        replacements = rule.texts("replacements");
        result = Pattern.compile(rule.text("result"));
        plainMark = rule.text("plain_mark");
    }

    /** Gives the cell's kind, which is TEXT for one that does not come through. */
    int read(String cell) {
        value = Double.NaN;
        date = null;
        refusal = null;
        int kind = plainMark == null ? Cells.TEXT : plain(cell);
        if (kind == Cells.TEXT) kind = rewritten(cell);
        if ((kind & (Cells.INTEGER | Cells.DOUBLE)) == 0) return kind;
        if (mayBeCode(cell) && CODE.matcher(cell).matches()) return kind | Cells.CODE;
        if (Math.abs(value) < 1e15) return kind;
        boolean overflows = Double.isInfinite(value) && cell.matches(".*[0-9].*");
        if (overflows || LONG.matcher(cell).matches()) kind |= Cells.CODE;
        boolean isWhole = !Double.isInfinite(value) && WHOLE.matcher(cell).matches();
        return isWhole && new BigDecimal(cell).compareTo(new BigDecimal(value)) != 0 ? kind | Cells.ROUNDED : kind;
    }

    private static boolean mayBeCode(String cell) {
        int first = cell.charAt(0) == '-' ? 1 : 0;
        return cell.length() > first + 1 && cell.charAt(first) <= '0' && cell.charAt(first + 1) != '.';
    }

    /** Nearly all cells end here. */
    private int plain(String cell) {
        char mark = plainMark.isEmpty() ? '0' : plainMark.charAt(0);
        int kind = Cells.INTEGER, digits = 0, marks = 0;
        long whole = 0, divisor = 1;
        boolean hasExponent = false;
        for (int i = 0; i < cell.length(); i++) {
            char c = cell.charAt(i);
            if (c >= '0' && c <= '9') {
                digits++;
                whole = whole * 10 + (c - '0');
                if (marks > 0) divisor *= 10;
            } else if (c != '-' || i > 0) {
                if (c == mark) marks++;
                else if (c == 'e' || c == 'E' || c == '-' || c == '+') hasExponent = true;
                else return Cells.TEXT;
                kind = Cells.DOUBLE;
            }
        }
        // Up to 15 digits both numbers are exact, so their quotient is rounded as the parser would.
        if (digits > 0 && digits <= 15 && marks <= 1 && !hasExponent) {
            value = (cell.charAt(0) == '-' ? -1.0 : 1.0) * ((double) whole / (double) divisor);
            return kind;
        }
        try {
            value = Double.parseDouble(mark == ',' ? cell.replace(',', '.') : cell);
            return kind;
        } catch (NumberFormatException e) {
            return Cells.TEXT;
        }
    }

    private int rewritten(String given) {
        String cell = given;
        for (Object odd : lookalikes.keySet()) cell = cell.replace((String) odd, (String) lookalikes.get(odd));
        cell = cell.trim().toLowerCase(Locale.ROOT);
        if (nullWords.contains(cell)) return Cells.NULL;
        int kind = booleans.contains(cell) ? Cells.WORD : Cells.DOUBLE;
        for (int i = 0; i < patterns.length; i++) cell = patterns[i].matcher(cell).replaceAll(replacements[i]);
        if (!result.matcher(cell).matches()) {
            if (cell.indexOf(REFUSED) == 0 && given.indexOf(REFUSED) < 0) refusal = cell.substring(1);
            else if (isDate) refusal = "not_a_date";
            return Cells.TEXT;
        }
        if (isDate) date = cell;
        else value = Double.parseDouble(cell.replace("inf", "Infinity"));
        return isDate ? Cells.TEXT : kind;
    }
}
