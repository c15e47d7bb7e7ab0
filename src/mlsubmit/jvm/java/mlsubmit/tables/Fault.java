package mlsubmit.tables;

/** What is wrong in the data. It travels back as a result, since a failed task would be tried again. */
@SuppressWarnings("serial")
final class Fault extends Exception {
    /** In the hint, $ stands for the input's name. */
    final String hint;
    /** Null for a fault that belongs to no one input of the source. */
    String input;
    /** Counted from the start of the split. */
    long line;
    /** Whether it may only come from where Spark has cut the file. */
    boolean isAtCut;

    Fault(String message, String hint) {
        super(message);
        this.hint = hint;
    }

    static String shown(String cell) {
        return "'" + (cell.length() > 40 ? cell.substring(0, 40) : cell) + "'";
    }
}
