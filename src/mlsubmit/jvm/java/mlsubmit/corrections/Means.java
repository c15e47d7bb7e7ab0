package mlsubmit.corrections;

import org.apache.sysds.runtime.matrix.data.MatrixBlock;

/** The means of two parts of a matrix are merged by their difference, which an infinite first mean spoils. */
public final class Means {
    /** Moves each infinite cell of `total` into a copy of `part`, where the merge keeps it. */
    public static MatrixBlock handOverInfinities(MatrixBlock total, MatrixBlock part) {
        if (total.isEmptyBlock(false) || !hasInfinity(total)) return part;
        MatrixBlock rest = Blocks.unabridged(total);
        MatrixBlock copy = Blocks.unabridged(part);
        double[] cells = rest.getDenseBlockValues();
        int columns = total.getNumColumns();
        for (int i = 0; i < total.getNumRows() * columns; i++) {
            if (!Double.isInfinite(cells[i])) continue;
            copy.getDenseBlockValues()[i / columns * part.getNumColumns() + i % columns] += cells[i];
            cells[i] = 0;
        }
        total.copy(Blocks.of(total.getNumRows(), columns, cells));
        return copy;
    }

    private static boolean hasInfinity(MatrixBlock block) {
        for (double cell : Blocks.cells(block)) {
            if (Double.isInfinite(cell)) return true;
        }
        return false;
    }
}
