package mlsubmit.corrections;

import java.util.Arrays;
import java.util.Iterator;
import org.apache.sysds.runtime.matrix.data.IJV;
import org.apache.sysds.runtime.matrix.data.LibMatrixReorg;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;

/** countDistinct(). Zero is a value whether or not it is stored, and all NaNs are one value. */
public final class Distinct {
    public static MatrixBlock count(MatrixBlock block, boolean byRows, boolean byColumns) {
        if (!byRows && !byColumns) return Blocks.of(1, 1, new double[] {count(block)});
        MatrixBlock lines = byRows ? block
            : LibMatrixReorg.transpose(block, new MatrixBlock(block.getNumColumns(), block.getNumRows(), block.isInSparseFormat()));
        double[] counts = new double[lines.getNumRows()];
        for (int i = 0; i < counts.length; i++) counts[i] = count(lines.slice(i, i, 0, lines.getNumColumns() - 1, new MatrixBlock()));
        return Blocks.of(byRows ? counts.length : 1, byRows ? 1 : counts.length, counts);
    }

    private static double count(MatrixBlock block) {
        double[] values = values(block);
        Arrays.sort(values);
        int count = 0;
        for (int i = 0; i < values.length; i++) {
            if (i == 0 || Sorting.compare(values[i - 1], values[i], true) != 0) count++;
        }
        return count;
    }

    /** A copy of the cells, in which one zero stands for all that a sparse block leaves out. */
    private static double[] values(MatrixBlock block) {
        long size = (long) block.getNumRows() * block.getNumColumns();
        if (block.isEmptyBlock(false)) return new double[(int) Math.min(size, 1L)];
        if (!block.isInSparseFormat()) return Arrays.copyOf(Blocks.cells(block), (int) size);
        double[] values = new double[(int) Math.min(size, block.getSparseBlock().size() + 1L)];
        Iterator<?> cells = block.getSparseBlockIterator();
        for (int i = 0; cells.hasNext(); i++) values[i] = ((IJV) cells.next()).getV();
        return values;
    }
}
