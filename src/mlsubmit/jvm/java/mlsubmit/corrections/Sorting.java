package mlsubmit.corrections;

import java.util.Arrays;
import java.util.Comparator;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.function.PairFunction;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.matrix.data.MatrixIndexes;
import scala.Tuple2;

/** One order for the driver and for Spark: NaN comes last in both directions, and equal rows keep their places. */
public final class Sorting implements Comparator<Object> {
    /** For each column to sort by, its cells. */
    private final double[][] keys;
    private final boolean ascends;

    private Sorting(double[][] keys, boolean ascends) {
        this.keys = keys;
        this.ascends = ascends;
    }

    public static int compare(double a, double b, boolean ascends) {
        if (Double.isNaN(a) || Double.isNaN(b)) return Boolean.compare(Double.isNaN(a), Double.isNaN(b));
        return a == b ? 0 : (a < b) == ascends ? -1 : 1;
    }

    public static int compare(double[] a, double[] b, boolean ascends) {
        int order = 0;
        for (int i = 0; order == 0 && i < a.length; i++) order = compare(a[i], b[i], ascends);
        return order;
    }

    /** Of two row numbers. */
    public int compare(Object a, Object b) {
        int order = 0;
        for (int i = 0; order == 0 && i < keys.length; i++) {
            order = compare(keys[i][((Integer) a).intValue()], keys[i][((Integer) b).intValue()], ascends);
        }
        return order;
    }

    /** `by` counts from 1. The runtime words the error for a column that is not there. */
    public static boolean hasNaN(MatrixBlock block, int[] by) {
        boolean found = false;
        for (int column : by) {
            if (column < 1 || column > block.getNumColumns() || block.isEmptyBlock(false)) return false;
            found = found || Blocks.hasNaN(Blocks.column(block, column - 1));
        }
        return found;
    }

    public static MatrixBlock sort(MatrixBlock block, MatrixBlock result, int[] by, boolean descends, boolean givesPlaces) {
        double[][] keys = new double[by.length][];
        for (int i = 0; i < by.length; i++) keys[i] = Blocks.column(block, by[i] - 1);
        Object[] places = new Object[block.getNumRows()];
        for (int i = 0; i < places.length; i++) places[i] = Integer.valueOf(i);
        Arrays.sort(places, new Sorting(keys, !descends));
        result.reset(places.length, givesPlaces ? 1 : block.getNumColumns(), !givesPlaces && block.isInSparseFormat());
        for (int i = 0; i < places.length; i++) {
            int place = ((Integer) places[i]).intValue();
            double[] row = givesPlaces ? new double[] {place + 1.0} : Blocks.row(block, place);
            for (int j = 0; j < result.getNumColumns(); j++) result.appendValue(i, j, row[j]);
        }
        result.recomputeNonZeros();
        return result;
    }

    /** The blocks of one column of a wide matrix, numbered as those of a matrix by itself. */
    @SuppressWarnings({"rawtypes", "unchecked"})
    public static JavaPairRDD asFirstColumn(JavaPairRDD blocks) {
        return blocks.mapToPair(new FirstColumn());
    }

    @SuppressWarnings({"rawtypes", "serial", "unchecked"})
    private static final class FirstColumn implements PairFunction {
        public Tuple2 call(Object pair) {
            long row = ((MatrixIndexes) ((Tuple2) pair)._1()).getRowIndex();
            return new Tuple2(new MatrixIndexes(row, 1L), ((Tuple2) pair)._2());
        }
    }
}
