package mlsubmit.tables;

import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import mlsubmit.driver.Frames;
import mlsubmit.driver.PartFiles;
import mlsubmit.driver.Refusal;
import mlsubmit.driver.Request;
import mlsubmit.driver.Sidecar;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.mapred.SequenceFileInputFormat;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function;
import org.apache.spark.api.java.function.Function2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.sysds.runtime.controlprogram.context.SparkExecutionContext;
import org.apache.sysds.runtime.frame.data.FrameBlock;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.matrix.data.MatrixIndexes;
import scala.Tuple2;

/** What a script wrote in the runtime's binary format, as a DataFrame with its keys in front. */
@SuppressWarnings({"rawtypes", "unchecked", "serial"})
final class OutputTable {
    /** From the narrowest to the widest. */
    private static final DataType[] TYPES = {DataTypes.BooleanType, DataTypes.LongType, DataTypes.DoubleType, DataTypes.StringType};

    /** Whether the columns have names of their own, and so deserve a header. */
    boolean isNamed;
    private final JavaSparkContext context = SparkExecutionContext.getSparkContextStatic();
    private final SparkSession session;
    private final Request export;
    private final Frames frames;
    private final List<Object> fields = new ArrayList<Object>();
    private final Set<Object> taken = new HashSet<Object>();

    OutputTable(SparkSession session, Request export, Frames frames) {
        this.session = session;
        this.export = export;
        this.frames = frames;
    }

    Dataset of(Path written) throws IOException, Refusal {
        Sidecar sidecar = Sidecar.of(written, context.hadoopConfiguration());
        boolean isScalar = sidecar.text("data_type").equals("scalar");
        long rows = isScalar ? 1L : sidecar.number("rows", 0L);
        int width = (int) sidecar.number("cols", 0L);
        int bandRows = (int) Math.max(1L, sidecar.number("rows_in_block", 1000L));
        List<Object> keys = keys(rows, bandRows);
        isNamed = !keys.isEmpty();
        if (isScalar) {
            if (isNamed) throw new Refusal(1, "--keep " + export.text("name") + ": the output is a scalar", "write a matrix or a frame");
            return scalar(written, sidecar.text("value_type"));
        }
        JavaPairRDD pieces = sidecar.text("data_type").equals("frame")
            ? ofFrame(written, rows, width, bandRows) : ofMatrix(written, sidecar.number("nnz", -1L), width, bandRows);
        for (Object column : keys) pieces = pieces.union((JavaPairRDD) column);
        OutputRows joined = new OutputRows(rows, fields.size(), bandRows, !export.text("format").equals("jsonl"));
        return session.createDataFrame(joined.of(pieces), schema());
    }

    private List<Object> keys(long rows, int bandRows) throws IOException, Refusal {
        List<Object> columns = new ArrayList<Object>();
        if (export.text("keys") == null) return columns;
        FileStatus[] folders = PartFiles.of(new Path(export.text("keys")), context.hadoopConfiguration());
        for (FileStatus folder : folders) {
            Dataset key = session.read().parquet(folder.getPath().toString());
            long count = key.count();
            if (count != rows) {
                throw new Refusal(1, "--keep " + export.text("name") + ": the input has " + count + " rows, but the output " + rows,
                    "keys are matched by position, so the script must keep every row");
            }
            columns.add(key.javaRDD().mapPartitionsToPair(new Piece.OfKeys(bandRows, fields.size())));
            addField(key.schema().fields()[1].name(), key.schema().fields()[1].dataType());
        }
        return columns;
    }

    private JavaPairRDD ofMatrix(Path written, long nonZeros, int width, int bandRows) throws Refusal {
        JavaPairRDD blocks = context.hadoopFile(written.toString(), SequenceFileInputFormat.class, MatrixIndexes.class, MatrixBlock.class);
        if (nonZeros > 0 && shape(blocks).count == 0) throw PartFiles.unshared(written);
        JavaPairRDD pieces = blocks.flatMapToPair(new Piece.OfMatrix(bandRows, fields.size()));
        for (int i = 0; i < width; i++) addField("C" + (i + 1), DataTypes.DoubleType);
        return pieces;
    }

    private JavaPairRDD ofFrame(Path written, long rows, int width, int bandRows) throws Refusal {
        JavaPairRDD blocks = context.hadoopFile(written.toString(), SequenceFileInputFormat.class, LongWritable.class, FrameBlock.class);
        Shape shape = shape(blocks);
        if (shape.count != rows) throw PartFiles.unshared(written);
        if (shape.hasEncoding) {
            frames.send("warning", export.text("target") + " cannot hold all of this frame's encoding; to give it back to transformapply, save it at a URI with no suffix");
        }
        int left = fields.size();
        DataType[] types = new DataType[width];
        for (int i = 0; i < width; i++) {
            types[i] = shape.types == null ? DataTypes.StringType : TYPES[shape.types[i]];
            String name = shape.names == null ? null : FrameText.fromRuntime(shape.names[i]);
            isNamed |= name != null && !name.equals("C" + (i + 1));
            addField(name == null ? "C" + (i + 1) : name, types[i]);
        }
        return blocks.flatMapToPair(new Piece.OfFrame(bandRows, left, types));
    }

    private Dataset scalar(Path written, String type) throws IOException {
        Configuration hadoop = context.hadoopConfiguration();
        String text = PartFiles.text(written, hadoop);
        int kind = kindOf(type);
        addField("C1", TYPES[kind]);
        Object[] value = {text};
        if (kind == 0) value[0] = Boolean.valueOf(text.trim());
        if (kind == 1) value[0] = Long.valueOf(text.trim());
        if (kind == 2) value[0] = Double.valueOf(text.trim());
        return session.createDataFrame((List) Collections.singletonList(RowFactory.create(value)), schema());
    }

    /** Spark takes two names that differ only in case for the same. */
    private void addField(String name, DataType type) {
        String free = name;
        for (int n = 2; !taken.add(free.toLowerCase(Locale.ROOT)); n++) free = name + "_" + n;
        if (!free.equals(name)) frames.send("warning", export.text("target") + " would have two columns '" + name + "', so one is '" + free + "'");
        fields.add(DataTypes.createStructField(free, type, true));
    }

    private StructType schema() {
        StructField[] all = new StructField[fields.size()];
        fields.toArray(all);
        return new StructType(all);
    }

    /** The place in TYPES for one of the runtime's many names. */
    static int kindOf(String type) {
        String name = type.toLowerCase(Locale.ROOT);
        return name.equals("boolean") ? 0 : name.matches("u?int[0-9]*") ? 1 : name.matches("double|fp[0-9]+") ? 2 : 3;
    }

    private static Shape shape(JavaPairRDD blocks) {
        return (Shape) blocks.map(new ShapeOf()).fold(new Shape(), new Merge());
    }

    /** Of some blocks. After Spark has merged a frame's, they need not agree on a column's type. */
    private static final class Shape implements Serializable {
        /** A matrix's non-zeros, or a frame's rows. */
        long count;
        int[] types;
        String[] names;
        boolean hasEncoding;
    }

    private static final class ShapeOf implements Function {
        public Object call(Object numbered) {
            Shape shape = new Shape();
            Object block = ((Tuple2) numbered)._2();
            if (block instanceof MatrixBlock) {
                shape.count = ((MatrixBlock) block).getNonZeros();
                return shape;
            }
            FrameBlock frame = (FrameBlock) block;
            shape.count = frame.getNumRows();
            if (shape.count == 0) return shape;
            Object[] types = frame.getSchema();
            shape.types = new int[types.length];
            for (int i = 0; i < types.length; i++) shape.types[i] = OutputTable.kindOf(types[i].toString());
            if (((LongWritable) ((Tuple2) numbered)._1()).get() != 1) return shape;
            shape.names = (String[]) Arrays.copyOf((Object[]) frame.getColumnNames(), types.length);
            shape.hasEncoding = !frame.isColumnMetadataDefault();
            return shape;
        }
    }

    private static final class Merge implements Function2 {
        public Object call(Object first, Object second) {
            Shape all = (Shape) first;
            Shape more = (Shape) second;
            all.count += more.count;
            all.hasEncoding |= more.hasEncoding;
            if (all.names == null) all.names = more.names;
            if (all.types == null) all.types = more.types;
            for (int i = 0; more.types != null && i < more.types.length; i++) all.types[i] = Math.max(all.types[i], more.types[i]);
            return all;
        }
    }
}
