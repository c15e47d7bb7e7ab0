package mlsubmit.tables;

import org.apache.spark.sql.catalyst.InternalRow;

/**
 * The current row of one split, seen as the source's fields. The first of them are in the file,
 * and the others in the names of its folders.
 */
abstract class Cells {
    /** The kinds of a cell, as in table.py. */
    static final int INTEGER = 1, DOUBLE = 2, BOOLEAN = 4, WORD = 8, TEXT = 16, NULL = 32;
    /** Added to a kind: as a number it would lose something; and it has lost digits. */
    static final int CODE = 64, ROUNDED = 128;
    static final long EXACT_INTEGERS = 1L << 53;

    /** Of the cell last looked at. The text is null for a missing value, and may be for an exact number. */
    double number;
    String text;
    /** The code of the diagnostic for it, if it is ambiguous or no date. */
    String refusal;
    /** How many of Spark's rows this split has given so far. */
    long line;
    /** For the key last looked at: its kind if it is text for want of a type, or else 0. */
    int keyKind;

    private int inFile;
    private String[] constants;
    private int[] constantKinds;

    final void setConstants(int fieldsInFile, String[] values, int[] kinds) {
        inFile = fieldsInFile;
        constants = values;
        constantKinds = kinds;
    }

    /** Takes Spark's next row, and says whether that completes a row of data. */
    abstract boolean take(InternalRow row) throws Fault;

    /** Moves on to a row that `take` has held back, if there is one. */
    boolean takeHeld() throws Fault {
        return false;
    }

    /** Call at the end of the split. */
    void finish(Split split) throws Fault {
    }

    /** In the file, from 1, or 0 where that means nothing. */
    int columnOf(int field) {
        return 0;
    }

    /** `conversion` is null where only the text is wanted. */
    final int look(int field, Conversion conversion) throws Fault {
        refusal = null;
        if (field < inFile) return lookInFile(field, conversion);
        int kind = constantKinds[field - inFile];
        text = constants[field - inFile];
        number = text == null || conversion == null || kind == TEXT ? Double.NaN : Double.parseDouble(text);
        return text == null ? NULL : kind;
    }

    final Object key(int field) throws Fault {
        if (field < inFile) return keyInFile(field);
        keyKind = look(field, null);
        return text;
    }

    abstract int lookInFile(int field, Conversion conversion) throws Fault;

    abstract Object keyInFile(int field) throws Fault;

    final int ofWhole(long whole) {
        number = (double) whole;
        if (whole < EXACT_INTEGERS && whole > -EXACT_INTEGERS) return INTEGER;
        text = Long.toString(whole);
        return INTEGER | CODE | ROUNDED;
    }
}
