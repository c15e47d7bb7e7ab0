package mlsubmit.tables;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import mlsubmit.driver.Request;

/** Gathers the fields that one input, or one key of --keep, takes from each row. */
final class Projection {
    /** The runtime stores a text as Java's writeUTF does. */
    private static final int MOST_BYTES = 65535;

    private final int number;
    private final int[] fields;
    private final String[] names;
    private final int[] inHead;
    private final Double fill;
    private final Conversion[] conversions;
    private final double[] numbers;
    private final Object[] objects;
    private int size;
    private Tally tally;

    Projection(Request source, int number, int rows) {
        Request projection = source.objects("projections")[number];
        String kind = projection.text("kind");
        this.number = number;
        fields = projection.integers("fields");
        names = projection.texts("names");
        inHead = projection.integers("seen");
        fill = projection.text("fill") == null ? null : Double.valueOf(projection.text("fill"));
        Request[] rules = projection.objects("rules");
        Conversion[] distinct = new Conversion[rules.length];
        for (int i = 0; i < rules.length; i++) distinct[i] = new Conversion(rules[i], source.object("spelling"));
        int[] ruleOf = projection.integers("rule_of");
        conversions = new Conversion[ruleOf.length];
        for (int i = 0; i < ruleOf.length; i++) conversions[i] = distinct[ruleOf[i]];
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
            fault.projection = number;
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
            int found = cells.look(fields[i], conversions[i]);
            if (found == Cells.TEXT) throw refusal(cells, i);
            double value = cells.number;
            if (value != value) {
                if (fill != null && "".equals(cells.text)) value = fill.doubleValue();
                else countNull(cells, i);
            }
            if (value != 0) tally.nonZeros++;
            tally.seen[i] |= found;
            numbers[size + i] = value;
        }
    }

    private void addAny(Cells cells) throws Fault {
        for (int i = 0; i < fields.length; i++) {
            boolean isText = (tally.seen[i] & Cells.TEXT) != 0;
            int found = cells.look(fields[i], isText && !conversions[i].isDate ? null : conversions[i]);
            if (cells.refusal != null) throw refusal(cells, i);
            String text = "".equals(cells.text) ? null : cells.text;
            if (isText ? text == null && cells.number != cells.number : (found & Cells.NULL) != 0) countNull(cells, i);
            if (found == Cells.TEXT && !isText && tally.stray == null && (inHead[i] & (Cells.INTEGER | Cells.DOUBLE)) != 0) {
                tally.stray = cells.text;
                tally.strayLine = cells.line;
                tally.strayColumn = i;
            }
            if (text != null && text.length() > MOST_BYTES / 6 && text.getBytes(StandardCharsets.UTF_8).length > MOST_BYTES) {
                throw new Fault("long_text", new String[] {"column", Fault.shown(names[i])});
            }
            if (found == Cells.TEXT && text != null && (text.indexOf('\n') >= 0 || text.indexOf('\r') >= 0)) tally.lineBreaks++;
            tally.seen[i] |= found;
            numbers[size + i] = cells.number;
            objects[size + i] = text;
        }
    }

    private Fault refusal(Cells cells, int i) {
        String[] values = {"cell", Fault.shown(cells.text), "column", Fault.shown(names[i])};
        return new Fault(cells.refusal == null ? "not_a_number" : cells.refusal, values).at(cells.line, cells.columnOf(fields[i]));
    }

    private void addKey(Cells cells) throws Fault {
        objects[size] = cells.key(fields[0]);
        tally.seen[0] |= cells.keyKind;
    }

    private void countNull(Cells cells, int column) {
        if (tally.nulls++ > 0) return;
        tally.nullLine = cells.line;
        tally.nullColumn = column;
    }
}
