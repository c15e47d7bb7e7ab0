package mlsubmit.tables;

import java.io.Serializable;

/** Some rows of a split. For each projection it has the cells row after row. */
@SuppressWarnings("serial")
final class Chunk implements Serializable {
    long split;
    /** How many of the split's rows come before. */
    long first;
    int rows;
    double[][] numbers;
    /** A frame's texts, or the values of a key. */
    Object[][] objects;
}
