package mlsubmit.tables;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import mlsubmit.driver.Request;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** A column for --keep as rows of a row number and a value, the form in which keys.py has them too. */
@SuppressWarnings({"rawtypes", "serial"})
final class KeyRows implements FlatMapFunction {
    final StructType schema;
    private final Map<Object, Object> extents;
    private final int projection;
    /** What the keys of a text file become, or 0 to leave them as they are. */
    private final int kind;

    KeyRows(Scan scan, int projection, int seen) {
        Request wanted = scan.source.objects("projections")[projection];
        extents = scan.extents();
        this.projection = projection;
        int kinds = seen & ~Cells.NULL;
        DataType type = DataTypes.StringType;
        if (seen == 0) {
            kind = 0;
            type = scan.schema.fields()[wanted.integers("fields")[0]].dataType();
        } else if ((kinds & ~(Cells.CODE | Cells.ROUNDED)) == Cells.INTEGER) {
            kind = Cells.INTEGER;
            type = DataTypes.LongType;
        } else if (kinds == Cells.DOUBLE || kinds == (Cells.DOUBLE | Cells.INTEGER) && !scan.source.text("format").equals("csv")) {
            kind = Cells.DOUBLE;
            type = DataTypes.DoubleType;
        } else {
            kind = kinds == Cells.BOOLEAN ? Cells.BOOLEAN : 0;
            if (kind != 0) type = DataTypes.BooleanType;
        }
        schema = new StructType().add("__row", DataTypes.LongType).add(wanted.texts("names")[0], type);
    }

    public Iterator call(Object item) {
        List<Object> rows = new ArrayList<Object>();
        if (!(item instanceof Chunk)) return rows.iterator();
        Chunk chunk = (Chunk) item;
        long top = ((long[]) extents.get(Long.valueOf(chunk.split)))[0] + chunk.first;
        for (int row = 0; row < chunk.rows; row++) rows.add(RowFactory.create(new Object[] {Long.valueOf(top + row), typed(chunk.objects[projection][row])}));
        return rows.iterator();
    }

    private Object typed(Object key) {
        if (key == null || kind == 0) return key;
        if (kind == Cells.INTEGER) return Long.valueOf((String) key);
        if (kind == Cells.DOUBLE) return Double.valueOf((String) key);
        return Boolean.valueOf((String) key);
    }
}
