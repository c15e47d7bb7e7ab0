package mlsubmit.tables;

import com.univocity.parsers.csv.CsvFormat;
import com.univocity.parsers.csv.CsvParser;
import com.univocity.parsers.csv.CsvParserSettings;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;
import mlsubmit.driver.Request;

/**
 * A row of a delimited file, as delimited.py reads it. Spark's own CSV source has this parser too,
 * but it skips no titles, and passes over blank lines and ragged rows without a word.
 */
final class CsvCells extends LineCells {
    /** As `--out` writes a row of nulls. */
    private static final Pattern NULL_ROW = Pattern.compile("\\s*\"\\s*\"[^\"]*");
    /** Put after a line's last cell, it stays a cell of its own unless a quote is open. */
    private static final String END = "x";

    private final CsvParser parser;
    private final char delimiter;
    private final int width;
    private final int needed;
    private final int longestCell;
    private final long above;
    private final int[] places;
    private final int[] unused;
    private final String emptyRows;
    private final String first;
    private final long totalsLine;
    private final int footer;
    /** Whether the last lines of the file are not all rows. */
    final boolean trimsEnd;
    /** At the end of a file, the lines that may turn out to be its footer, or blanks after its last row. */
    private final ArrayDeque<Object> held;
    private final Set<String> totalsLabels;
    private final Set<String> nullWords;
    private final boolean isQuotedText;
    private final boolean trims;
    private final Pattern wholeKey;
    private final Pattern fractionalKey;

    private int heldRows;
    private long linesRead;
    private String[] cells;
    private StringBuilder open;
    private int openedAt;
    private long openLine;
    private long blanks;
    private long emptyCount;
    private long firstEmpty;
    private long labelCount;
    private Fault totals;

    CsvCells(Request layout, Request spelling, boolean isAtTop, boolean isAtEnd) {
        super(layout, isAtTop);
        delimiter = layout.text("delimiter").charAt(0);
        width = (int) layout.number("width");
        needed = (int) layout.number("needed");
        longestCell = (int) layout.number("longest_cell");
        above = isAtTop ? layout.number("above") : 0L;
        places = layout.integers("places");
        unused = layout.integers("unused");
        emptyRows = layout.text("empty_rows");
        first = layout.text("first");
        totalsLine = layout.number("totals_line");
        footer = (int) layout.number("footer");
        trimsEnd = footer > 0 || width == 1 && "keep".equals(emptyRows);
        held = trimsEnd && isAtEnd ? new ArrayDeque<Object>() : null;
        totalsLabels = new HashSet<String>(Arrays.asList(layout.texts("totals_labels")));
        nullWords = new HashSet<String>(Arrays.asList(layout.texts("na")));
        isQuotedText = layout.is("has_bare_nulls");
        trims = layout.is("trim");
        wholeKey = Pattern.compile(spelling.text("whole_key"));
        fractionalKey = Pattern.compile(spelling.text("fractional_key"));
        CsvParserSettings settings = new CsvParserSettings();
        CsvFormat format = new CsvFormat();
        format.setDelimiter(delimiter);
        format.setLineSeparator("\n");
        settings.setFormat(format);
        settings.setCommentProcessingEnabled(false);
        settings.setEmptyValue("");
        settings.setKeepQuotes(true);
        settings.setMaxCharsPerColumn(-1);
        settings.setMaxColumns(8 * width + 10000);
        parser = new CsvParser(settings);
    }

    boolean takeLine(String content) throws Fault {
        if (held == null) return parse(content);
        held.add(content);
        if (isRow(content)) heldRows++;
        linesRead = line;
        return takeHeld();
    }

    boolean takeHeld() throws Fault {
        if (held == null) return false;
        while (heldRows > footer) {
            String content = (String) held.poll();
            if (isRow(content)) heldRows--;
            line = linesRead - held.size();
            if (parse(content)) return true;
        }
        line = linesRead;
        return false;
    }

    private boolean isRow(String content) {
        boolean keepsDelimiters = delimiter != ' ' && (width == 1 || "keep".equals(emptyRows));
        return !content.replace(delimiter, ' ').trim().isEmpty() || keepsDelimiters && content.indexOf(delimiter) >= 0;
    }

    private boolean parse(String content) throws Fault {
        if (totalsLine > 0 && !isAtTop) throw atCut(new Fault("no_rows"));
        if (line <= above || totalsLine > 0 && line >= totalsLine) return false;
        boolean hasQuote = content.indexOf('"') >= 0;
        if (open != null) {
            if (open.append('\n').append(content).length() > openedAt + longestCell) throw unclosed();
            if (!hasQuote) return false;
        }
        String whole = open == null ? content : open.toString();
        cells = split(hasQuote ? whole + delimiter + END : whole);
        if (hasQuote && !END.equals(cells[cells.length - 1])) {
            if (open == null) openLine = line;
            open = new StringBuilder(whole);
            openedAt = whole.length();
            return false;
        }
        open = null;
        if (hasQuote) cells = (String[]) Arrays.copyOf((Object[]) cells, cells.length - 1);
        return hasText(0) || width == 1 && cells.length > 1 || NULL_ROW.matcher(whole).matches() ? accept() : acceptEmpty();
    }

    private String[] split(String content) throws Fault {
        String[] found;
        try {
            found = parser.parseLine(content);
        } catch (RuntimeException tooMany) {
            throw ragged(8 * width + 10000);
        }
        if (found == null) return new String[1];
        if (delimiter != ' ') return found;
        int count = 0; // a run of spaces is one delimiter
        for (int i = 0; i < found.length; i++) {
            if (found[i] != null) found[count++] = found[i];
        }
        return (String[]) Arrays.copyOf((Object[]) found, count);
    }

    private boolean accept() throws Fault {
        if (cells.length < needed && hasText(0) || hasText(width)) throw ragged(cells.length);
        for (int i = 0; i < unused.length; i++) {
            if (!cell(unused[i]).isEmpty()) throw new Fault("stray_value").at(line, unused[i] + 1);
        }
        // In a single column, blank lines count only if data follows.
        if (blanks > 0) throw blankLine();
        noteLabel();
        return true;
    }

    private void noteLabel() {
        totals = null;
        int place = 0;
        while (place < cells.length && cell(place).isEmpty()) place++;
        String label = cell(place);
        if (label.isEmpty() || label.charAt(0) < 'A' || !totalsLabels.contains(label.toLowerCase(Locale.ROOT))) return;
        if (++labelCount == 1) totals = new Fault("totals_row", new String[] {"cell", Fault.shown(label)}).at(line, 0);
    }

    private boolean acceptEmpty() {
        if (emptyRows == null && width == 1) {
            blanks++;
        } else if (emptyRows == null && cells.length > 1 && emptyCount++ == 0) {
            firstEmpty = line;
        }
        return (cells.length > 1 || width == 1) && "keep".equals(emptyRows);
    }

    void finish(Split split) throws Fault {
        split.emptyRows = emptyCount;
        split.firstEmptyRow = firstEmpty;
        split.ifRowsFollow = blanks > 0 ? new Fault("blank_line").at(line - blanks + 1, 0) : null;
        split.ifNoneFollow = split.rows > 2 ? totals : null;
        if (held != null) checkFooter();
        if (open != null) throw atCut(unclosed());
        if (line < above) throw atCut(new Fault("no_rows"));
    }

    private void checkFooter() throws Fault {
        for (Object content : held) {
            if (((String) content).replaceAll("[^\"]", "").length() % 2 == 1) throw new Fault("broken_footer").at(line, 0);
        }
    }

    static Fault atCut(Fault fault) {
        fault.isAtCut = true;
        return fault;
    }

    private Fault blankLine() {
        return new Fault("blank_line").at(line - blanks, 0);
    }

    private Fault unclosed() {
        return new Fault("unclosed_quote").at(openLine, cells.length);
    }

    private Fault ragged(int count) {
        String[] values = {"count", String.valueOf(count), "first", first, "needed", String.valueOf(needed)};
        return new Fault("ragged_row", values).at(line, Math.min(count, needed) + 1);
    }

    private boolean hasText(int from) {
        for (int i = from; i < cells.length; i++) {
            if (!cell(i).isEmpty()) return true;
        }
        return false;
    }

    private String cell(int place) {
        return unquoted(place).trim();
    }

    private boolean isQuoted(int place) {
        String cell = place < cells.length ? cells[place] : null;
        return cell != null && cell.length() > 1 && cell.charAt(0) == '"' && cell.charAt(cell.length() - 1) == '"';
    }

    private String unquoted(int place) {
        if (isQuoted(place)) return cells[place].substring(1, cells[place].length() - 1);
        return place >= cells.length || cells[place] == null ? "" : cells[place];
    }

    int columnOf(int field) {
        return field < places.length ? places[field] + 1 : 0;
    }

    /** The text is as a column of text would have it, and "" for an empty cell. */
    int lookInFile(int field, Conversion conversion) {
        int place = places[field];
        String cell = cell(place);
        boolean isNull = cell.isEmpty() || !nullWords.isEmpty() && nullWords.contains(cell);
        boolean isText = !isNull || isQuotedText && isQuoted(place) && cell.equals("NA");
        text = cell.isEmpty() ? cell : !isText ? null : trims ? cell : unquoted(place);
        number = Double.NaN;
        if (conversion == null || isNull) return isText && conversion == null ? TEXT : NULL;
        int kind = conversion.read(cell);
        number = conversion.value;
        refusal = conversion.refusal;
        if (conversion.isDate && refusal == null) text = conversion.date;
        return kind;
    }

    /** It may become a number only if that is spelled as the text was. */
    Object keyInFile(int field) {
        String key = unquoted(places[field]);
        keyKind = key.trim().isEmpty() ? NULL : wholeKey.matcher(key).matches() ? INTEGER : fractionalKey.matcher(key).matches() ? DOUBLE : TEXT;
        return keyKind == NULL ? null : key;
    }
}
