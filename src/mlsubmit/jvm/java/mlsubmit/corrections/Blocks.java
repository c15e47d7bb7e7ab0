package mlsubmit.corrections;

import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.util.DataConverter;

/**
 * Gets at a matrix block's cells through the few methods that every release has.
 *
 * The patches in defects.yaml call this package. It is copied into the corrected runtime, where
 * executors find it too, so it can use no other class of ours.
 */
public final class Blocks {
    /** Row by row. The array may be the block's own, so it must not be changed. */
    static double[] cells(MatrixBlock block) {
        return DataConverter.convertToDoubleVector(block, false);
    }

    static double[] row(MatrixBlock block, int row) {
        return cells(block.slice(row, row, 0, block.getNumColumns() - 1, new MatrixBlock()));
    }

    static double[] column(MatrixBlock block, int column) {
        if (block.getNumColumns() == 1) return cells(block);
        return cells(block.slice(0, block.getNumRows() - 1, column, column, new MatrixBlock()));
    }

    static MatrixBlock of(int rows, int columns, double[] cells) {
        MatrixBlock block = dense(rows, columns, cells);
        block.recomputeNonZeros();
        block.examSparsity();
        return block;
    }

    /** A dense copy that claims to have no zeros, so that a kernel takes no shortcut for them. */
    public static MatrixBlock unabridged(MatrixBlock block) {
        MatrixBlock copy = dense(block.getNumRows(), block.getNumColumns(), cells(block));
        copy.setNonZeros((long) block.getNumRows() * block.getNumColumns());
        return copy;
    }

    /** The block itself, unless it is all zero and so stores no cells. */
    public static MatrixBlock stored(MatrixBlock block) {
        return isUnstored(block) ? unabridged(block) : block;
    }

    public static boolean isUnstored(MatrixBlock block) {
        return block != null && block.getNumRows() > 0 && block.getNumColumns() > 0 && block.isEmptyBlock(false);
    }

    public static boolean hasNaN(MatrixBlock block) {
        if (block.isEmptyBlock(false)) return false;
        if (!block.isInSparseFormat()) return hasNaN(cells(block));
        return Double.isNaN(block.max());
    }

    static boolean hasNaN(double[] values) {
        for (int i = 0; i < values.length; i++) {
            if (Double.isNaN(values[i])) return true;
        }
        return false;
    }

    private static MatrixBlock dense(int rows, int columns, double[] cells) {
        MatrixBlock block = new MatrixBlock(rows, columns, false);
        block.allocateDenseBlock();
        System.arraycopy(cells, 0, block.getDenseBlockValues(), 0, rows * columns);
        return block;
    }
}
