package mlsubmit.tables;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import mlsubmit.driver.Refusal;
import mlsubmit.driver.Request;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.Function;
import org.apache.spark.sql.DataFrameReader;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.StorageLevel;

/** One source, read once by Spark SQL and held on the executors, with its splits in row order. */
@SuppressWarnings({"rawtypes", "unchecked", "serial"})
final class Scan {
    /** Whatever the site says, no file is passed over and no column is taken for another. */
    private static final String[] FOR_FILES = {
        "spark.sql.caseSensitive", "true",
        "spark.sql.files.ignoreCorruptFiles", "false",
        "spark.sql.files.ignoreMissingFiles", "false",
        "spark.sql.legacy.parquet.nanosAsLong", "true",
        "spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED",
        "spark.sql.sources.parallelPartitionDiscovery.threshold", "256",
        "spark.sql.sources.parallelPartitionDiscovery.parallelism", "32",
    };

    final Request source;
    final SparkSession session = Catalog.session();
    /** Chunks and Splits. */
    JavaRDD held;
    Split[] splits;
    StructType schema;
    long rows;

    Scan(Request source) {
        this.source = source;
    }

    void run() throws Refusal {
        read();
        Split failed = firstFailed();
        if (failed != null && failed.fault.isAtCut) {
            // A line break in quotes, or a footer, lies just where Spark cut a file, so now it cuts none.
            release();
            session.conf().set("spark.sql.files.maxPartitionBytes", source.text("largest_file"));
            session.conf().set("spark.sql.files.openCostInBytes", source.text("largest_file"));
            read();
            failed = firstFailed();
        }
        if (failed != null) {
            Fault fault = failed.fault;
            String[] worded = fault.worded(source);
            String place = place(failed, fault.line) + (fault.column > 0 ? ", column " + fault.column : "");
            throw new Refusal(2, subject(fault.projection) + ", " + place + ": " + worded[0], worded[1]);
        }
        checkRows();
    }

    void release() {
        if (held != null) held.unpersist(false);
    }

    /** For each split's id, its first row and the one after its last. */
    Map<Object, Object> extents() {
        Map<Object, Object> extents = new HashMap<Object, Object>();
        for (Split split : splits) extents.put(Long.valueOf(split.id), new long[] {split.top, split.top + split.rows});
        return extents;
    }

    String subject(int projection) {
        return source.objects("projections")[projection].text("subject");
    }

    String place(Split split, long line) {
        if (source.text("query") != null) return "row " + (split.top + line);
        String file = source.objects("parts").length > 1 ? split.file + ", " : "";
        return file + (isText() ? "line " : "row ") + (split.linesAbove + line);
    }

    private boolean isText() {
        return source.text("format").matches("csv|jsonl");
    }

    private void read() throws Refusal {
        Request[] layouts = source.objects("layouts");
        held = null;
        for (int i = 0; i < (isText() ? 1 : layouts.length); i++) {
            Dataset table = source.text("query") == null ? files(i, layouts[i]) : session.sql(source.text("query"));
            if (!isText()) table = byPosition(table).selectExpr(layouts[i].texts("expressions"));
            schema = table.schema();
            JavaRDD internal = table.queryExecution().toRdd().toJavaRDD();
            JavaRDD chunks = internal.mapPartitionsWithIndex((org.apache.spark.api.java.function.Function2) new Chunker(source, i, schema), false);
            held = held == null ? chunks : held.union(chunks);
        }
        // Files give the same rows again after an executor is lost. A query may not, so the job then fails.
        if (source.text("query") == null) {
            held.persist(StorageLevel.MEMORY_AND_DISK());
        } else {
            held.rdd().localCheckpoint();
            held.count(); // until a job has ended, Spark would still compute a lost partition anew
        }
        List<?> found = held.filter(new IsSplit()).collect();
        splits = new Split[found.size()];
        found.toArray(splits);
        Arrays.sort(splits);
        rows = 0;
        for (int i = 0; i < splits.length; i++) {
            splits[i].top = rows;
            rows += splits[i].rows;
            if (i > 0 && splits[i].rank.equals(splits[i - 1].rank)) splits[i].linesAbove = splits[i - 1].linesAbove + splits[i - 1].lines;
        }
    }

    private Dataset files(int index, Request layout) throws Refusal {
        for (int i = 0; i < FOR_FILES.length; i += 2) session.conf().set(FOR_FILES[i], FOR_FILES[i + 1]);
        // ORC has times of day, which Spark takes to be in the JVM's zone.
        session.conf().set("spark.sql.session.timeZone", source.text("format").equals("orc") ? java.util.TimeZone.getDefault().getID() : "UTC");
        List<Object> uris = new ArrayList<Object>();
        for (Request part : source.objects("parts")) {
            if (isText() || part.number("layout") == index) uris.add(part.text("uri"));
        }
        // The launcher has matched the glob and read the partitions' names.
        DataFrameReader reader = session.read().option("__globPaths__", "false").option("recursiveFileLookup", "true");
        reader = isText() ? reader.format("text") : reader.format(source.text("format")).schema(layout.text("schema"));
        String[] paths = new String[uris.size()];
        uris.toArray(paths);
        Dataset table = reader.load(paths);
        if (table.inputFiles().length != paths.length) {
            throw new Refusal(2, subject(0) + ": Spark passes over a file whose name begins with _ or . or ends in ._COPYING_", "rename it");
        }
        return table;
    }

    /** Names may repeat, and hold anything. */
    private static Dataset byPosition(Dataset table) {
        String[] names = new String[table.columns().length];
        for (int i = 0; i < names.length; i++) names[i] = "c" + i;
        return table.toDF(names);
    }

    private Split firstFailed() {
        for (int i = 0; i < splits.length; i++) {
            Split split = splits[i];
            boolean rowsFollow = false;
            for (int j = i + 1; !rowsFollow && j < splits.length && splits[j].rank.equals(split.rank); j++) rowsFollow = splits[j].rows > 0;
            if (split.needsRowsToFollow && !rowsFollow) split.fault = CsvCells.atCut(new Fault("no_rows"));
            if (split.fault == null) split.fault = rowsFollow ? split.ifRowsFollow : split.ifNoneFollow;
            if (split.fault != null) return split;
        }
        return null;
    }

    private void checkRows() throws Refusal {
        String subject = subject(0);
        if (rows == 0) throw new Refusal(2, subject + ": there are no rows of data", "check the step that made it");
        if (source.text("rows") != null && rows != source.number("rows")) {
            throw new Refusal(2, subject + ": its sidecar is stale: it says " + source.text("rows") + " rows, but the data has " + rows, "correct the sidecar, or delete it");
        }
        for (int i = 0; i < splits.length; i++) {
            Split split = splits[i];
            boolean endsFile = i + 1 == splits.length || !splits[i + 1].rank.equals(split.rank);
            if (endsFile && split.rowsInFile >= 0 && split.rowsInFile != split.linesAbove + split.lines) {
                throw new Refusal(2, subject + ": " + split.file + " changed while it was being read", "submit again when nothing is writing to it");
            }
        }
    }

    private static final class IsSplit implements Function<Object, Object> {
        public Object call(Object item) {
            return Boolean.valueOf(item instanceof Split);
        }
    }
}
