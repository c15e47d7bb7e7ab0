package mlsubmit.tables;

import java.math.BigDecimal;
import org.apache.spark.sql.catalyst.CatalystTypeConverters;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.StructType;
import scala.Function1;

/** A row of Parquet, ORC or a query. Its values are doubles, longs, booleans, decimals or text. */
@SuppressWarnings({"rawtypes", "unchecked"})
final class TypedCells extends Cells {
    private static final int MOST_DIGITS = 15;

    private final DataType[] types;
    private final int[] kinds;
    private final Function1[] converters;
    private InternalRow row;

    TypedCells(StructType schema) {
        types = new DataType[schema.fields().length];
        kinds = new int[types.length];
        converters = new Function1[types.length];
        for (int i = 0; i < types.length; i++) {
            Object type = types[i] = schema.fields()[i].dataType();
            if (type.equals(DataTypes.DoubleType)) kinds[i] = DOUBLE;
            else if (type.equals(DataTypes.LongType)) kinds[i] = INTEGER;
            else if (type.equals(DataTypes.BooleanType)) kinds[i] = BOOLEAN;
            else kinds[i] = type instanceof DecimalType ? CODE : TEXT;
        }
    }

    boolean take(InternalRow next) {
        row = next;
        line++;
        return true;
    }

    int lookInFile(int field, Conversion conversion) {
        text = null;
        number = Double.NaN;
        if (row.isNullAt(field)) return NULL;
        int kind = kinds[field];
        if (kind == DOUBLE) {
            number = row.getDouble(field);
            return number == number ? DOUBLE : DOUBLE | NULL;
        }
        if (kind == INTEGER) return ofWhole(row.getLong(field));
        if (kind == CODE) return ofDecimal(field, (DecimalType) types[field]);
        if (kind == BOOLEAN) number = row.getBoolean(field) ? 1 : 0;
        else text = row.getUTF8String(field).toString();
        return kind;
    }

    private int ofDecimal(int field, DecimalType type) {
        BigDecimal exact = row.getDecimal(field, type.precision(), type.scale()).toJavaBigDecimal();
        text = exact.toPlainString();
        number = Double.parseDouble(text);
        if (type.scale() <= 0) return Math.abs(number) < EXACT_INTEGERS ? INTEGER : INTEGER | CODE | ROUNDED;
        boolean isLong = exact.precision() > MOST_DIGITS && exact.stripTrailingZeros().precision() > MOST_DIGITS;
        return isLong ? DOUBLE | CODE : DOUBLE;
    }

    Object keyInFile(int field) {
        keyKind = 0;
        if (converters[field] == null) converters[field] = CatalystTypeConverters.createToScalaConverter(types[field]);
        return row.isNullAt(field) ? null : converters[field].apply(row.get(field, types[field]));
    }
}
