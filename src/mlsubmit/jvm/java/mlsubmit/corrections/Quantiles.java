package mlsubmit.corrections;

import java.util.List;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.function.Function;
import org.apache.sysds.runtime.DMLRuntimeException;
import org.apache.sysds.runtime.controlprogram.context.ExecutionContext;
import org.apache.sysds.runtime.instructions.cp.CPOperand;
import org.apache.sysds.runtime.instructions.cp.DoubleObject;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.matrix.data.MatrixIndexes;
import scala.Tuple2;

/**
 * median(), quantile() and interQuartileMean() of a sorted column, in the driver and on Spark. A
 * second column, if there is one, says how often each value counts. Of the blocks on Spark, only
 * a summary and those that hold a quantile come to the driver.
 */
@SuppressWarnings({"rawtypes", "unchecked"})
public final class Quantiles {
    private static final int PLACE = 0;
    private static final int COUNT = 1;
    private static final int SUM = 2;
    private static final int NANS = 3;

    private final JavaPairRDD blocks;
    private final double[][] summaries;
    private MatrixBlock block;
    private int blockPlace;

    public Quantiles(MatrixBlock sorted) {
        blocks = null;
        block = sorted;
        summaries = new double[][] {summarise(0, sorted, 0, Double.POSITIVE_INFINITY)};
    }

    /** Of a column of zeros, Spark's sort may leave no block at all. */
    public static Quantiles of(JavaPairRDD sorted, boolean hasWeights) {
        Quantiles found = new Quantiles(sorted);
        return found.summaries.length > 0 || hasWeights ? found : new Quantiles(new MatrixBlock(1, 1, true));
    }

    private Quantiles(JavaPairRDD sorted) {
        blocks = sorted;
        List<?> found = sorted.map(new Summary()).collect();
        summaries = new double[found.size()][];
        for (Object each : found) summaries[(int) ((double[]) each)[PLACE]] = (double[]) each;
    }

    /** `kind` is MEDIAN, IQM or VALUEPICK. The last takes `shares`, a scalar or a column. */
    public void pick(String kind, CPOperand shares, String output, ExecutionContext context) {
        if (!kind.equals("VALUEPICK")) {
            context.setScalarOutput(output, new DoubleObject(kind.equals("IQM") ? interQuartileMean() : quantile(0.5)));
        } else if (shares.getDataType().isScalar()) {
            context.setScalarOutput(output, new DoubleObject(quantile(context.getScalarInput(shares).getDoubleValue())));
        } else {
            MatrixBlock given = context.getMatrixInput(shares.getName());
            if (given.getNumColumns() != 1) throw new DMLRuntimeException("quantile() takes its probabilities as a scalar or as one column");
            double[] picked = new double[given.getNumRows()];
            double[] each = Blocks.cells(given);
            for (int i = 0; i < picked.length; i++) picked[i] = quantile(each[i]);
            context.releaseMatrixInput(shares.getName());
            context.setMatrixOutput(output, Blocks.of(picked.length, 1, picked));
        }
    }

    /** The value that this share of the values reaches, or the mean of the two between which it ends. */
    private double quantile(double share) {
        if (!(share >= 0 && share <= 1)) throw new DMLRuntimeException("quantile() needs a probability from 0 to 1, not " + share);
        double count = total(COUNT);
        if (count == 0 || total(NANS) > 0) return Double.NaN;
        double rank = share * count;
        // 0.1 * 30 is a little more than 3.
        if (Math.abs(rank - Math.rint(rank)) <= 4 * Math.ulp(rank)) rank = Math.rint(rank);
        double low = Math.max(Math.ceil(rank), 1.0);
        double high = Math.min(Math.floor(rank) + 1, count);
        return low == high ? sum(low - 1, low) : sum(low - 1, low) / 2 + sum(high - 1, high) / 2;
    }

    private double interQuartileMean() {
        double count = total(COUNT);
        return total(NANS) > 0 ? Double.NaN : sum(count / 4, count * 3 / 4) / (count / 2);
    }

    private double total(int field) {
        double total = 0;
        for (double[] summary : summaries) total += summary[field];
        return total;
    }

    /** Of the values after the first `from`, up to the first `to`. A part of a value counts in part. */
    private double sum(double from, double to) {
        double sum = 0;
        double before = 0;
        for (int i = 0; i < summaries.length && before < to; i++) {
            double after = before + summaries[i][COUNT];
            if (from <= before && after <= to) sum += summaries[i][SUM];
            else if (from < after) sum += summarise(i, fetch(i), from - before, to - before)[SUM];
            before = after;
        }
        return sum;
    }

    private MatrixBlock fetch(int place) {
        if (block == null || blockPlace != place) block = (MatrixBlock) blocks.lookup(new MatrixIndexes(place + 1L, 1L)).get(0);
        blockPlace = place;
        return block;
    }

    static double[] summarise(long place, MatrixBlock sorted, double from, double to) {
        double[] cells = Blocks.cells(sorted);
        int width = sorted.getNumColumns();
        double[] summary = {place, 0, 0, 0};
        for (int i = 0; i < sorted.getNumRows() && summary[COUNT] < to; i++) {
            double weight = width == 1 ? 1 : cells[2 * i + 1];
            if (weight < 0 || weight != Math.rint(weight)) throw new DMLRuntimeException("the weights of a quantile must be counts, and one is " + weight);
            double part = Math.min(summary[COUNT] + weight, to) - Math.max(summary[COUNT], from);
            if (part > 0) summary[SUM] += part * cells[width * i];
            if (Double.isNaN(cells[width * i])) summary[NANS] += weight;
            summary[COUNT] += weight;
        }
        return summary;
    }

    @SuppressWarnings("serial")
    private static final class Summary implements Function {
        public Object call(Object pair) {
            long row = ((MatrixIndexes) ((Tuple2) pair)._1()).getRowIndex();
            return Quantiles.summarise(row - 1, (MatrixBlock) ((Tuple2) pair)._2(), 0, Double.POSITIVE_INFINITY);
        }
    }
}
