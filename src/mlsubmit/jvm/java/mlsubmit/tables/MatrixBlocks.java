package mlsubmit.tables;

import java.io.Serializable;
import java.util.Iterator;
import java.util.Map;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.function.Function;
import org.apache.spark.api.java.function.PairFlatMapFunction;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.matrix.data.MatrixIndexes;
import scala.Tuple2;

/** Cuts one projection into the runtime's blocks. Only the bands of rows that span splits are shuffled. */
@SuppressWarnings({"rawtypes", "unchecked", "serial"})
final class MatrixBlocks {
    static final int SIZE = 1000;
    private static final long PARTITION_CELLS = 1L << 23;

    static JavaPairRDD of(Scan scan, int projection, int width) {
        Map<Object, Object> extents = scan.extents();
        JavaPairRDD bands = scan.held.mapPartitionsToPair(new Cutter(extents, scan.rows, projection, width, true));
        long shared = 0;
        for (Split split : scan.splits) shared += split.rows > 0 && split.top % SIZE != 0 ? 1 : 0;
        if (shared > 0) {
            int partitions = (int) (Math.min(shared * SIZE, scan.rows) * width / PARTITION_CELLS + 1);
            JavaPairRDD pieces = scan.held.mapPartitionsToPair(new Cutter(extents, scan.rows, projection, width, false));
            bands = bands.union(pieces.groupByKey(partitions).mapValues(new Joiner(width)));
        }
        return bands.flatMapToPair(new Blocker(width));
    }

    /** Consecutive rows within one row of blocks. */
    private static final class Band implements Serializable {
        final long top;
        final int rows;
        final double[] cells;

        Band(long top, int rows, int width) {
            this.top = top;
            this.rows = rows;
            cells = new double[rows * width];
        }
    }

    /** Gives either the whole bands or the pieces of the others, each under its number. */
    private static final class Cutter implements PairFlatMapFunction {
        final Map<Object, Object> extents;
        final long rows;
        final int projection;
        final int width;
        final boolean wantsWhole;

        Cutter(Map<Object, Object> extents, long rows, int projection, int width, boolean wantsWhole) {
            this.extents = extents;
            this.rows = rows;
            this.projection = projection;
            this.width = width;
            this.wantsWhole = wantsWhole;
        }

        public Iterator call(Object items) {
            return new Cutting(this, (Iterator) items);
        }
    }

    private static final class Cutting extends Pull {
        private final Cutter plan;
        private final Iterator items;
        private Band band;

        Cutting(Cutter plan, Iterator items) {
            this.plan = plan;
            this.items = items;
        }

        boolean advance() {
            if (!items.hasNext()) return false;
            Object item = items.next();
            if (item instanceof Chunk) cut((Chunk) item);
            return true;
        }

        private void cut(Chunk chunk) {
            long[] split = (long[]) plan.extents.get(Long.valueOf(chunk.split));
            long top = split[0] + chunk.first;
            long end = top + chunk.rows;
            int width = plan.width;
            for (long row = top; row < end;) {
                long number = row / MatrixBlocks.SIZE;
                long bandTop = number * MatrixBlocks.SIZE;
                long bandEnd = Math.min(bandTop + MatrixBlocks.SIZE, plan.rows);
                long stop = Math.min(bandEnd, end);
                if (plan.wantsWhole == (split[0] <= bandTop && bandEnd <= split[1])) {
                    if (band == null) band = new Band(row, (int) (Math.min(bandEnd, split[1]) - row), width);
                    System.arraycopy(chunk.numbers[plan.projection], (int) (row - top) * width, band.cells, (int) (row - band.top) * width, (int) (stop - row) * width);
                    if (stop == band.top + band.rows) {
                        ready.add(new Tuple2(Long.valueOf(number), band));
                        band = null;
                    }
                }
                row = stop;
            }
        }
    }

    private static final class Joiner implements Function {
        private final int width;

        Joiner(int width) {
            this.width = width;
        }

        public Object call(Object pieces) {
            long top = Long.MAX_VALUE;
            int rows = 0;
            for (Object piece : (Iterable) pieces) {
                top = Math.min(top, ((Band) piece).top);
                rows += ((Band) piece).rows;
            }
            Band band = new Band(top, rows, width);
            for (Object each : (Iterable) pieces) {
                Band piece = (Band) each;
                System.arraycopy(piece.cells, 0, band.cells, (int) (piece.top - top) * width, piece.cells.length);
            }
            return band;
        }
    }

    private static final class Blocker implements PairFlatMapFunction {
        private final int width;

        Blocker(int width) {
            this.width = width;
        }

        public Iterator call(Object numbered) {
            Band band = (Band) ((Tuple2) numbered)._2();
            java.util.List<Object> blocks = new java.util.ArrayList<Object>();
            for (int left = 0; left < width; left += MatrixBlocks.SIZE) {
                int columns = Math.min(MatrixBlocks.SIZE, width - left);
                MatrixBlock block = new MatrixBlock(band.rows, columns, false);
                block.allocateDenseBlock();
                double[] values = block.getDenseBlockValues();
                for (int row = 0; row < band.rows; row++) System.arraycopy(band.cells, row * width + left, values, row * columns, columns);
                block.recomputeNonZeros();
                block.examSparsity();
                blocks.add(new Tuple2(new MatrixIndexes(band.top / MatrixBlocks.SIZE + 1, (long) (left / MatrixBlocks.SIZE + 1)), block));
            }
            return blocks.iterator();
        }
    }
}
