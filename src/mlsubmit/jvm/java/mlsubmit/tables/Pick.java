package mlsubmit.tables;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import mlsubmit.driver.Request;

/** Gathers the fields that one input, or one key of --keep, takes from each row. */
final class Pick {
    /** The runtime stores a text as Java's writeUTF does. */
    private static final int MOST_BYTES = 65535;

    private final String input;
    private final String kind;
    private final int[] fields;
    private final String[] names;
    private final int[] inHead;
    private final Double fill;
    private final Numbers rules;
    private final double[] numbers;
    private final Object[] objects;
    private int size;
    private Tally tally;

    Pick(Request pick, Request numberRules, int rows) {
        input = pick.text("input");
        kind = pick.text("kind");
        fields = pick.integers("fields");
        names = pick.texts("names");
        inHead = pick.integers("seen");
        fill = pick.text("fill") == null ? null : Double.valueOf(pick.text("fill"));
        rules = new Numbers(numberRules, pick);
        numbers = kind.equals("key") ? null : new double[rows * fields.length];
        objects = kind.equals("matrix") ? null : new Object[rows * fields.length];
    }

    Tally begin() {
        tally = new Tally();
        tally.seen = Arrays.copyOf(inHead, inHead.length);
        return tally;
    }

    void add(Cells cells) throws Fault {
        try {
            if (objects == null) addNumbers(cells);
            else if (numbers != null) addAny(cells);
            else addKey(cells);
        } catch (Fault fault) {
            fault.input = input;
            throw fault;
        }
        size += fields.length;
    }

    void moveTo(Chunk chunk, int index) {
        int count = chunk.rows * fields.length;
        if (numbers != null) chunk.numbers[index] = Arrays.copyOf(numbers, count);
        if (objects != null) chunk.objects[index] = Arrays.copyOf(objects, count);
        size = 0;
    }

    private void addNumbers(Cells cells) throws Fault {
        for (int i = 0; i < fields.length; i++) {
            int found = cells.look(fields[i], rules);
            if (found == Cells.TEXT) {
                throw new Fault(Fault.shown(cells.text) + " is not a number (column '" + names[i] + "')",
                    "--drop $=COLUMN leaves out text, and in a CSV --csv $.na=WORD makes a word a missing value and "
                    + "--csv $.decimal= sets the decimal mark; a script takes text as a frame");
            }
            double value = cells.number;
            if (value != value) {
                if (fill != null && "".equals(cells.text)) value = fill.doubleValue();
                else countGap(cells, i);
            }
            if (value != 0) tally.nonZeros++;
            tally.seen[i] |= found;
            numbers[size + i] = value;
        }
    }

    private void addAny(Cells cells) throws Fault {
        for (int i = 0; i < fields.length; i++) {
            boolean isText = (tally.seen[i] & Cells.TEXT) != 0;
            int found = cells.look(fields[i], isText ? null : rules);
            String text = cells.text == null || rules.isGap(cells.text) ? null : cells.text;
            if (isText ? text == null && cells.number != cells.number : (found & Cells.GAP) != 0) countGap(cells, i);
            if (found == Cells.TEXT && !isText && tally.stray == null && (inHead[i] & (Cells.INTEGER | Cells.DOUBLE)) != 0) {
                tally.stray = cells.text;
                tally.strayLine = cells.line;
                tally.strayColumn = i;
            }
            if (text != null && text.length() > MOST_BYTES / 6 && text.getBytes(StandardCharsets.UTF_8).length > MOST_BYTES) {
                throw new Fault("a text in column '" + names[i] + "' is longer than the 65,535 bytes that the runtime's blocks hold", "leave it out with --drop");
            }
            if (found == Cells.TEXT && text != null && (text.indexOf('\n') >= 0 || text.indexOf('\r') >= 0)) tally.lineBreaks++;
            tally.seen[i] |= found;
            numbers[size + i] = cells.number;
            objects[size + i] = text;
        }
    }

    private void addKey(Cells cells) throws Fault {
        objects[size] = cells.key(fields[0]);
        tally.seen[0] |= cells.keyKind;
    }

    private void countGap(Cells cells, int column) {
        if (tally.gaps++ > 0) return;
        tally.gapLine = cells.line;
        tally.gapColumn = column;
    }
}
