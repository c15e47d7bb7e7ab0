package mlsubmit.tables;

import com.univocity.parsers.csv.CsvFormat;
import com.univocity.parsers.csv.CsvParser;
import com.univocity.parsers.csv.CsvParserSettings;
import java.util.Arrays;
import java.util.regex.Pattern;
import mlsubmit.driver.Request;

/**
 * A row of a delimited file, as delimited.py reads it. Spark's own CSV source has this parser too,
 * but it skips no titles, and passes over blank lines and ragged rows without a word.
 */
final class CsvCells extends LineCells {
    private static final Pattern WHOLE = Pattern.compile("0|-?[1-9][0-9]{0,17}");
    private static final Pattern FRACTION = Pattern.compile("(?=.{3,16}$)-?(0|[1-9][0-9]*)\\.[0-9]*[1-9]");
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

    private String[] cells;
    private StringBuilder open;
    private int openedAt;
    private long openLine;
    private long blanks;
    private long emptyCount;
    private long firstEmpty;

    CsvCells(Request layout, boolean isAtTop) {
        super(layout, isAtTop);
        delimiter = layout.text("delimiter").charAt(0);
        width = (int) layout.number("width");
        needed = (int) layout.number("needed");
        longestCell = (int) layout.number("longest_cell");
        above = isAtTop ? layout.number("above") : 0L;
        places = layout.integers("places");
        unused = layout.integers("unused");
        emptyRows = layout.text("empty_rows");
        CsvParserSettings settings = new CsvParserSettings();
        CsvFormat format = new CsvFormat();
        format.setDelimiter(delimiter);
        format.setLineSeparator("\n");
        settings.setFormat(format);
        settings.setCommentProcessingEnabled(false);
        settings.setEmptyValue("");
        settings.setMaxCharsPerColumn(-1);
        settings.setMaxColumns(8 * width + 10000);
        parser = new CsvParser(settings);
    }

    boolean takeLine(String content) throws Fault {
        if (line <= above) return false;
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
        return hasText(0) || width == 1 && (hasQuote || cells.length > 1) ? accept() : acceptEmpty();
    }

    private String[] split(String content) throws Fault {
        String[] found;
        try {
            found = parser.parseLine(content);
        } catch (RuntimeException tooMany) {
            throw ragged("far more");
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
        if (cells.length < needed || hasText(width)) throw ragged(String.valueOf(cells.length));
        for (int i = 0; i < unused.length; i++) {
            if (cell(unused[i]).isEmpty()) continue;
            throw new Fault("a value in column " + (unused[i] + 1) + ", which began empty", "correct the row, or choose the columns with --columns $=1-");
        }
        // In a single column, blank lines are empty rows only if data follows.
        if (blanks > 0) countEmpty(line - blanks, blanks);
        blanks = 0;
        return true;
    }

    private boolean acceptEmpty() {
        if (width == 1) blanks++;
        if (width == 1 || cells.length < 2) return false;
        countEmpty(line, 1L);
        return "keep".equals(emptyRows);
    }

    private void countEmpty(long first, long count) {
        if (emptyRows != null) return;
        if (emptyCount == 0) firstEmpty = first;
        emptyCount += count;
    }

    void finish(Split split) throws Fault {
        split.emptyRows = emptyCount;
        split.firstEmptyRow = firstEmpty;
        if (open == null && line >= above) return;
        Fault fault = open == null ? new Fault("there are no rows of data", "check --csv $.skip") : unclosed();
        fault.isAtCut = true;
        throw fault;
    }

    private Fault unclosed() {
        Fault fault = new Fault("a quote is never closed", "close the quote, or double it if it is part of the text");
        fault.line = openLine;
        return fault;
    }

    private Fault ragged(String count) {
        return new Fault("the row has " + count + " cell(s), but the first has " + needed,
            "correct the row; for lines that are not data give --csv $.skip=N, and for another delimiter --csv $.delimiter=CHAR");
    }

    private boolean hasText(int from) {
        for (int i = from; i < cells.length; i++) {
            if (!cell(i).isEmpty()) return true;
        }
        return false;
    }

    private String cell(int place) {
        return place >= cells.length || cells[place] == null ? "" : cells[place].trim();
    }

    int lookInFile(int field, Numbers numbers) throws Fault {
        text = cell(places[field]);
        number = Double.NaN;
        if (numbers == null) return text.isEmpty() ? GAP : TEXT;
        int kind = numbers.read(text, delimiter == ';');
        number = numbers.value;
        return kind;
    }

    /** It may become a number only if that is spelled as the text was. */
    Object keyInFile(int field) {
        String key = cell(places[field]);
        keyKind = key.isEmpty() ? GAP : WHOLE.matcher(key).matches() ? INTEGER : FRACTION.matcher(key).matches() ? DOUBLE : TEXT;
        if (keyKind == INTEGER && key.length() > 15) keyKind |= CODE;
        return key.isEmpty() ? null : key;
    }
}
