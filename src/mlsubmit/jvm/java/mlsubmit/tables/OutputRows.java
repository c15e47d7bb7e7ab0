package mlsubmit.tables;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.Partitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.Function2;
import org.apache.spark.sql.RowFactory;
import scala.Tuple2;

/** Joins an output's pieces into rows. Each partition, and so each file, has a run of them in order. */
@SuppressWarnings({"rawtypes", "unchecked", "serial"})
final class OutputRows extends Partitioner implements Function2 {
    private static final long PARTITION_CELLS = 1L << 23;

    private final long rows;
    private final int width;
    private final int bandRows;
    private final long partitionBands;
    private final boolean hasNaN;

    /** Unless it `hasNaN`, a matrix's NaN becomes null. */
    OutputRows(long rows, int width, int bandRows, boolean hasNaN) {
        this.rows = rows;
        this.width = width;
        this.bandRows = bandRows;
        this.hasNaN = hasNaN;
        partitionBands = Math.max(1L, PARTITION_CELLS / Math.max(width, 4) / bandRows);
    }

    JavaRDD of(JavaPairRDD pieces) {
        return pieces.repartitionAndSortWithinPartitions(this).mapPartitionsWithIndex(this, false);
    }

    public int numPartitions() {
        return (int) (Math.max(rows - 1, 0L) / bandRows / partitionBands + 1);
    }

    public int getPartition(Object band) {
        return (int) (((Long) band).longValue() / partitionBands);
    }

    public Object call(Object partition, Object pieces) {
        long top = ((Integer) partition).longValue() * partitionBands * bandRows;
        return new Joining(this, (Iterator) pieces, top, Math.min(rows, top + partitionBands * bandRows));
    }

    private static final class Joining extends Pull {
        private final OutputRows shape;
        private final Iterator pieces;
        private final long end;
        private final List<Object> band = new ArrayList<Object>();
        private Tuple2 coming;
        private long row;

        Joining(OutputRows shape, Iterator pieces, long top, long end) {
            this.shape = shape;
            this.pieces = pieces;
            this.end = end;
            row = top;
            coming = pieces.hasNext() ? (Tuple2) pieces.next() : null;
        }

        boolean advance() {
            if (row >= end) return false;
            if (row % shape.bandRows == 0) band.clear();
            while (coming != null && ((Long) coming._1()).longValue() == row / shape.bandRows) {
                band.add(coming._2());
                coming = pieces.hasNext() ? (Tuple2) pieces.next() : null;
            }
            Object[] cells = new Object[shape.width];
            Arrays.fill(cells, Double.valueOf(0.0)); // the runtime may leave out a block of zeros
            for (Object piece : band) ((Piece) piece).fill(row, cells, shape.hasNaN);
            ready.add(RowFactory.create(cells));
            row++;
            return true;
        }
    }
}
