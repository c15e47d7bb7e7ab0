package mlsubmit.tables;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.hadoop.io.LongWritable;
import org.apache.spark.api.java.function.PairFlatMapFunction;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.sysds.runtime.frame.data.FrameBlock;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.matrix.data.MatrixIndexes;
import org.apache.sysds.runtime.util.DataConverter;
import scala.Tuple2;

/** A rectangle of an output that lies within one band of rows. Each travels under its band's number. */
@SuppressWarnings({"rawtypes", "unchecked", "serial"})
final class Piece implements Serializable {
    private final long top;
    private final int left;
    private final int width;
    /** One of the three. */
    private MatrixBlock block;
    private double[] numbers;
    private final List<Object> values = new ArrayList<Object>();

    private Piece(long top, int left, int width) {
        this.top = top;
        this.left = left;
        this.width = width;
    }

    /** Puts its cells of that row of the output, if it has any, in their places. */
    void fill(long row, Object[] cells, boolean hasNaN) {
        int start = (int) (row - top) * width;
        if (block == null) {
            for (int i = 0; start >= 0 && start < values.size() && i < width; i++) cells[left + i] = values.get(start + i);
            return;
        }
        if (numbers == null) numbers = DataConverter.convertToDoubleVector(block);
        for (int i = 0; i < width; i++) {
            double number = numbers[start + i];
            cells[left + i] = hasNaN || number == number ? Double.valueOf(number) : null;
        }
    }

    private Tuple2 inBand(int bandRows) {
        return new Tuple2(Long.valueOf(top / bandRows), this);
    }

    /** `bandRows` is the size of the blocks, and `left` the number of keys. */
    static final class OfMatrix implements PairFlatMapFunction {
        private final int bandRows;
        private final int left;

        OfMatrix(int bandRows, int left) {
            this.bandRows = bandRows;
            this.left = left;
        }

        public Iterator call(Object numbered) {
            MatrixIndexes place = (MatrixIndexes) ((Tuple2) numbered)._1();
            MatrixBlock block = (MatrixBlock) ((Tuple2) numbered)._2();
            Piece piece = new Piece((place.getRowIndex() - 1) * bandRows, left + (int) (place.getColumnIndex() - 1) * bandRows, block.getNumColumns());
            piece.block = new MatrixBlock(block); // Hadoop fills the same object again
            return java.util.Collections.singleton(piece.inBand(bandRows)).iterator();
        }
    }

    static final class OfFrame implements PairFlatMapFunction {
        private final int bandRows;
        private final int left;
        private final DataType[] types;

        OfFrame(int bandRows, int left, DataType[] types) {
            this.bandRows = bandRows;
            this.left = left;
            this.types = types;
        }

        public Iterator call(Object numbered) {
            long top = ((LongWritable) ((Tuple2) numbered)._1()).get() - 1;
            FrameBlock block = (FrameBlock) ((Tuple2) numbered)._2();
            List<Object> pieces = new ArrayList<Object>();
            Piece piece = null;
            for (int row = 0; row < block.getNumRows(); row++) {
                if (piece == null || (top + row) % bandRows == 0) {
                    piece = new Piece(top + row, left, types.length);
                    pieces.add(piece.inBand(bandRows));
                }
                for (int i = 0; i < types.length; i++) piece.values.add(typed(block.get(row, i), types[i]));
            }
            return pieces.iterator();
        }

        /** In a frame, NaN is how a null has travelled. */
        private static Object typed(Object value, Object type) {
            if (value == null || value instanceof Number && Double.isNaN(((Number) value).doubleValue())) return null;
            if (type.equals(DataTypes.StringType)) return FrameText.fromRuntime(value.toString());
            if (type.equals(DataTypes.BooleanType)) return value;
            Number number = value instanceof Boolean ? Integer.valueOf(value.equals(Boolean.TRUE) ? 1 : 0) : (Number) value;
            if (type.equals(DataTypes.LongType)) return Long.valueOf(number.longValue());
            return Double.valueOf(number.doubleValue());
        }
    }

    /** Takes a whole partition of KeyRows. */
    static final class OfKeys implements PairFlatMapFunction {
        private final int bandRows;
        private final int column;

        OfKeys(int bandRows, int column) {
            this.bandRows = bandRows;
            this.column = column;
        }

        public Iterator call(Object rows) {
            return new Runs((Iterator) rows, bandRows, column);
        }
    }

    private static final class Runs extends Pull {
        private final Iterator rows;
        private final int bandRows;
        private final int column;
        private Piece piece;

        Runs(Iterator rows, int bandRows, int column) {
            this.rows = rows;
            this.bandRows = bandRows;
            this.column = column;
        }

        boolean advance() {
            Row row = rows.hasNext() ? (Row) rows.next() : null;
            long number = row == null ? 0L : row.getLong(0);
            if (piece != null && (number % bandRows == 0 || number != piece.top + piece.values.size())) {
                ready.add(piece.inBand(bandRows));
                piece = null;
            }
            if (row == null) return false;
            if (piece == null) piece = new Piece(number, column, 1);
            piece.values.add(row.get(1));
            return true;
        }
    }
}
