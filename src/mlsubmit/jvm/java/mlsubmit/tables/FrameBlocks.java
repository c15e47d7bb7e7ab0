package mlsubmit.tables;

import java.util.Collections;
import java.util.Iterator;
import java.util.Map;
import mlsubmit.driver.Request;
import org.apache.hadoop.io.LongWritable;
import org.apache.spark.api.java.function.PairFlatMapFunction;
import org.apache.sysds.runtime.frame.data.FrameBlock;
import org.apache.sysds.runtime.frame.data.columns.Array;
import org.apache.sysds.runtime.frame.data.columns.BooleanArray;
import org.apache.sysds.runtime.frame.data.columns.DoubleArray;
import org.apache.sysds.runtime.frame.data.columns.LongArray;
import org.apache.sysds.runtime.frame.data.columns.OptionalArray;
import org.apache.sysds.runtime.frame.data.columns.StringArray;
import scala.Tuple2;

/** Makes a block of a frame from each chunk. Those may have any number of rows. */
@SuppressWarnings({"rawtypes", "unchecked", "serial"})
final class FrameBlocks implements PairFlatMapFunction {
    /** As the sidecar names them. */
    final String[] types;
    private final Map<Object, Object> extents;
    private final int projection;
    private final int[] seen;
    private final String[] names;
    private final boolean missingAsNull;

    FrameBlocks(Scan scan, int projection, int[] seen) {
        Request wanted = scan.source.objects("projections")[projection];
        extents = scan.extents();
        this.projection = projection;
        this.seen = seen;
        names = wanted.texts("names");
        missingAsNull = wanted.is("missing_as_null");
        types = new String[seen.length];
        for (int i = 0; i < seen.length; i++) types[i] = typeOf(seen[i]);
    }

    /** The narrowest that holds all that was seen, as in frames.py. */
    private String typeOf(int kinds) {
        boolean hasNulls = (kinds & Cells.NULL) != 0;
        if ((kinds & (Cells.TEXT | Cells.CODE)) != 0 || (kinds & Cells.WORD) != 0 && (kinds & ~Cells.NULL) != Cells.WORD) return "STRING";
        if ((kinds & Cells.DOUBLE) != 0 || (kinds & ~Cells.NULL) == 0 || hasNulls && !missingAsNull) return "DOUBLE";
        return (kinds & Cells.INTEGER) != 0 || hasNulls ? "INT" : "BOOLEAN";
    }

    public Iterator call(Object item) {
        if (!(item instanceof Chunk)) return Collections.emptyIterator();
        Chunk chunk = (Chunk) item;
        Array[] columns = new Array[types.length];
        for (int i = 0; i < columns.length; i++) columns[i] = types[i].equals("STRING") ? texts(chunk, i) : numbers(chunk, i);
        long top = ((long[]) extents.get(Long.valueOf(chunk.split)))[0] + chunk.first;
        return Collections.singleton(new Tuple2(new LongWritable(top + 1), new FrameBlock(columns, names))).iterator();
    }

    private Array texts(Chunk chunk, int column) {
        String[] texts = new String[chunk.rows];
        for (int row = 0, at = column; row < chunk.rows; row++, at += types.length) {
            String text = (String) chunk.objects[projection][at];
            texts[row] = text != null ? FrameText.forRuntime(text) : spelled(chunk.numbers[projection][at], seen[column]);
        }
        return new StringArray(texts);
    }

    private static String spelled(double number, int kinds) {
        if (number != number) return null;
        if ((kinds & (Cells.INTEGER | Cells.DOUBLE)) == 0) return String.valueOf(number != 0);
        return number == (long) number ? Long.toString((long) number) : Double.toString(number);
    }

    private Array numbers(Chunk chunk, int column) {
        double[] doubles = new double[chunk.rows];
        long[] wholes = new long[chunk.rows];
        boolean[] flags = new boolean[chunk.rows];
        boolean[] known = new boolean[chunk.rows];
        for (int row = 0, at = column; row < chunk.rows; row++, at += types.length) {
            double number = chunk.numbers[projection][at];
            known[row] = number == number;
            doubles[row] = known[row] || !missingAsNull ? number : 0.0;
            wholes[row] = (long) number;
            flags[row] = number != 0;
        }
        Array values;
        if (types[column].equals("DOUBLE")) values = new DoubleArray(doubles);
        else if (types[column].equals("INT")) values = new LongArray(wholes);
        else values = new BooleanArray(flags);
        if (!missingAsNull || (seen[column] & Cells.NULL) == 0) return values;
        return new OptionalArray(values, new BooleanArray(known));
    }
}
