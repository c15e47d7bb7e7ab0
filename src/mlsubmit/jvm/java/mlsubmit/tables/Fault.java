package mlsubmit.tables;

import java.util.Arrays;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import mlsubmit.driver.Request;

/**
 * A diagnostic about the data, which scan_diagnostics.py has the words for. It travels back as a result,
 * since a failed task would be tried again.
 */
@SuppressWarnings("serial")
final class Fault extends Exception {
    private static final Pattern SLOT = Pattern.compile("\\{(\\w+)\\}");

    private final String code;
    /** Names and values in turn. */
    private final String[] values;
    /** The projection that has found it, among those of the source. */
    int projection;
    /** Counted from the start of the split; and from 1, or 0 for the whole row. */
    long line;
    int column;
    /** Whether it may only come from where Spark has cut the file. */
    boolean isAtCut;

    Fault(String code, String[] values) {
        this.code = code;
        this.values = values;
    }

    Fault(String code) {
        this(code, new String[0]);
    }

    Fault at(long line, int column) {
        this.line = line;
        this.column = column;
        return this;
    }

    /** Its message and its remedy. */
    String[] worded(Request source) {
        String[] texts = source.objects("projections")[projection].object("templates").texts(code);
        for (int i = 0; i < texts.length; i++) {
            StringBuffer filled = new StringBuffer();
            Matcher slot = SLOT.matcher(texts[i]);
            while (slot.find()) slot.appendReplacement(filled, Matcher.quoteReplacement(valueOf(slot.group(1))));
            texts[i] = slot.appendTail(filled).toString();
        }
        return texts;
    }

    private String valueOf(String name) {
        for (int i = 0; i < values.length; i += 2) {
            if (values[i].equals(name)) return values[i + 1];
        }
        throw new IllegalArgumentException(code + " has no " + name + " among " + Arrays.asList(values));
    }

    static String shown(String cell) {
        return "'" + (cell.length() > 40 ? cell.substring(0, 40) : cell) + "'";
    }
}
