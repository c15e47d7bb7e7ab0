package mlsubmit.corrections;

import org.apache.sysds.runtime.functionobjects.Divide;
import org.apache.sysds.runtime.functionobjects.Multiply;
import org.apache.sysds.runtime.functionobjects.Power;
import org.apache.sysds.runtime.functionobjects.ValueFunction;
import org.apache.sysds.runtime.instructions.cp.ScalarObject;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.matrix.data.MatrixValue;
import org.apache.sysds.runtime.matrix.operators.BinaryOperator;
import org.apache.sysds.runtime.matrix.operators.RightScalarOperator;
import org.apache.sysds.runtime.matrix.operators.ScalarOperator;

/** Cell-by-cell operations that visit every cell, for where the runtime passes over zeros that matter. */
public final class Cellwise {
    public static boolean changesZeros(MatrixBlock block, ScalarOperator operator) {
        boolean hasZeros = block.getNonZeros() < (long) block.getNumRows() * block.getNumColumns();
        return hasZeros && operator.sparseSafe && !(operator.fn instanceof Multiply) && operator.executeScalar(0.0) != 0;
    }

    public static MatrixBlock apply(MatrixBlock block, ScalarOperator operator) {
        double[] cells = Blocks.cells(block);
        double[] result = new double[block.getNumRows() * block.getNumColumns()];
        for (int i = 0; i < result.length; i++) result[i] = operator.executeScalar(cells[i]);
        return Blocks.of(block.getNumRows(), block.getNumColumns(), result);
    }

    public static boolean changesZeros(MatrixBlock left, MatrixBlock right, ValueFunction function) {
        if (!left.isInSparseFormat() && !left.isEmptyBlock(false) || !fits(left, right)) return false;
        return function instanceof Power ? !(right.min() > 0) : function instanceof Divide && Blocks.hasNaN(right);
    }

    private static boolean fits(MatrixBlock left, MatrixBlock right) {
        boolean rowsFit = right.getNumRows() == 1 || right.getNumRows() == left.getNumRows();
        boolean columnsFit = right.getNumColumns() == 1 || right.getNumColumns() == left.getNumColumns();
        return left.getNumRows() > 0 && left.getNumColumns() > 0 && (rowsFit && columnsFit || left.getNumColumns() == 1 && right.getNumRows() == 1);
    }

    /** An operand with one row or one column is repeated. */
    public static MatrixBlock apply(MatrixBlock left, MatrixBlock right, ValueFunction function) {
        int columns = Math.max(left.getNumColumns(), right.getNumColumns());
        MatrixBlock result = new MatrixBlock(left.getNumRows(), columns, true);
        for (int i = 0; i < left.getNumRows(); i++) {
            double[] a = Blocks.row(left, i);
            double[] b = Blocks.row(right, i % right.getNumRows());
            for (int j = 0; j < columns; j++) {
                result.appendValue(i, j, function.execute(a[j % left.getNumColumns()], b[j % right.getNumColumns()]));
            }
        }
        result.examSparsity();
        return result;
    }

    /** A sparse block stores no zeros of either sign. */
    public static MatrixBlock unsignZeros(MatrixBlock block) {
        if (block.isInSparseFormat() || block.isEmptyBlock(false)) return block;
        MatrixBlock copy = Blocks.unabridged(block);
        double[] cells = copy.getDenseBlockValues();
        for (int i = 0; i < cells.length; i++) cells[i] = cells[i] == 0 ? 0.0 : cells[i];
        copy.recomputeNonZeros();
        return copy;
    }

    /** The minimum or maximum of many operands, two at a time. */
    public static MatrixBlock fold(ValueFunction function, MatrixBlock[] matrices, ScalarObject[] scalars) {
        MatrixValue result = matrices[0];
        for (int i = 1; i < matrices.length; i++) {
            result = result.binaryOperations(new BinaryOperator(function), matrices[i], new MatrixBlock());
        }
        for (ScalarObject scalar : scalars) {
            result = result.scalarOperations(new RightScalarOperator(function, scalar.getDoubleValue()), new MatrixBlock());
        }
        return (MatrixBlock) result;
    }

    /** Sums the comparisons of a column with a row: by rows, by columns or all, without storing them. */
    public static MatrixBlock sumOuter(MatrixBlock column, MatrixBlock row, ValueFunction function, boolean keepsRows, boolean keepsColumns) {
        double[] a = Blocks.cells(column);
        double[] b = Blocks.cells(row);
        int rows = keepsRows ? column.getNumRows() : 1;
        int columns = keepsColumns ? row.getNumColumns() : 1;
        double[] sums = new double[rows * columns];
        for (int i = 0; i < column.getNumRows(); i++) {
            for (int j = 0; j < row.getNumColumns(); j++) sums[i % rows + j % columns] += function.execute(a[i], b[j]);
        }
        return Blocks.of(rows, columns, sums);
    }
}
