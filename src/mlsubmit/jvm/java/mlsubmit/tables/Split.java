package mlsubmit.tables;

import java.io.Serializable;

/** What an executor found in one run of rows: a piece of a file, or a partition of a query. */
@SuppressWarnings("serial")
final class Split implements Serializable, Comparable<Object> {
    /** Its partition, and its place in that. */
    long id;
    /** As the user knows it, and as it sorts. Both are empty for the rows of a query. */
    String file;
    String rank;
    long offset;
    /** As the launcher read them in the file's footer, or -1. */
    long rowsInFile = -1L;

    long rows;
    long lines;
    long emptyRows;
    long firstEmptyRow;
    Tally[] tallies;
    Fault fault;
    /** Faults that depend on whether a later split of the file has rows. */
    Fault ifRowsFollow;
    Fault ifNoneFollow;
    /** If none do, it may have taken the footer for rows. */
    boolean needsRowsToFollow;

    /** The driver works these out: the table's rows, and the file's lines, that come before. */
    long top;
    long linesAbove;

    public int compareTo(Object given) {
        Split other = (Split) given;
        if (!rank.equals(other.rank)) return rank.compareTo(other.rank);
        return offset != other.offset ? Long.compare(offset, other.offset) : Long.compare(id, other.id);
    }
}
