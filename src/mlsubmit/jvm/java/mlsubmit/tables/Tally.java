package mlsubmit.tables;

import java.io.Serializable;

/** What one input found in its columns of one split. Lines count from the start of the split. */
@SuppressWarnings("serial")
final class Tally implements Serializable {
    /** For each column, the kinds of all its cells. */
    int[] seen;
    long nonZeros;
    long nulls;
    long nullLine;
    int nullColumn;
    /** The first text in a column that began as numbers. */
    String stray;
    long strayLine;
    int strayColumn;
    long lineBreaks;
}
