package mlsubmit.tables;

import java.net.URI;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import mlsubmit.driver.Request;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.function.Function2;
import org.apache.spark.rdd.InputFileBlockHolder;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * The one pass over a source. It turns each partition of Spark's rows into Chunks, with a Split
 * after those of each piece of a file. Spark orders files by size, so only the driver, once it
 * has all Splits, can tell where a row belongs.
 */
@SuppressWarnings("serial")
final class Chunker implements Function2<Object, Object, Object> {
    private static final int CHUNK_CELLS = 1 << 19;

    private final Request source;
    private final StructType schema;
    private final int scan;

    Chunker(Request source, int scan, StructType schema) {
        this.source = source;
        this.scan = scan;
        this.schema = schema;
    }

    public Object call(Object partition, Object rows) {
        return new Pass(source, schema, ((long) scan << 48) + (((Integer) partition).longValue() << 24), (Iterator<?>) rows);
    }

    /** Numbers in a name count as numbers, as in sidecar.py. */
    static String rankOf(String file) {
        return file.replaceAll("([0-9]+)", "00000000000000000000$1").replaceAll("0*([0-9]{20,})", "$1").replace('/', '\0') + '\0' + file;
    }

    private static final class Pass extends Pull {
        private final Request source;
        private final StructType schema;
        private final Iterator<?> rows;
        private final boolean followsFiles;
        private final Request[] parts;
        private final Map<Object, Object> partByPath = new HashMap<Object, Object>();
        private final Projection[] projections;
        private final int chunkRows;
        private long nextId;

        private UTF8String file;
        private Split split;
        private Cells cells;
        private int held;

        Pass(Request source, StructType schema, long firstId, Iterator<?> rows) {
            this.source = source;
            this.schema = schema;
            this.rows = rows;
            nextId = firstId;
            followsFiles = !source.text("format").equals("sql");
            parts = source.objects("parts");
            for (int i = 0; i < parts.length; i++) partByPath.put(new Path(parts[i].text("uri")).toUri().getPath(), Integer.valueOf(i));
            Request[] wanted = source.objects("projections");
            int width = 0;
            for (Request projection : wanted) width += projection.integers("fields").length;
            chunkRows = Math.max(1, Math.min(1 << 16, Chunker.CHUNK_CELLS / width));
            projections = new Projection[wanted.length];
            for (int i = 0; i < projections.length; i++) projections[i] = new Projection(source, i, chunkRows);
        }

        boolean advance() {
            while (ready.isEmpty()) {
                if (!rows.hasNext()) {
                    finish();
                    return false;
                }
                InternalRow row = (InternalRow) rows.next();
                if (split == null || followsFiles && hasLeftSplit()) {
                    finish();
                    begin();
                }
                if (split.fault == null) take(row);
            }
            return true;
        }

        private boolean hasLeftSplit() {
            UTF8String now = InputFileBlockHolder.getInputFilePath();
            return now != file && !now.equals(file) || InputFileBlockHolder.getStartOffset() != split.offset;
        }

        private void take(InternalRow row) {
            try {
                for (boolean hasRow = cells.take(row); hasRow; hasRow = cells.takeHeld()) {
                    for (int i = 0; i < projections.length; i++) projections[i].add(cells);
                    split.rows++;
                    if (++held == chunkRows) flush();
                }
            } catch (Fault fault) {
                note(fault);
            }
        }

        private void note(Fault fault) {
            if (fault.line == 0) fault.line = cells.line;
            split.fault = fault;
        }

        private void begin() {
            file = InputFileBlockHolder.getInputFilePath();
            split = new Split();
            split.id = nextId++;
            split.offset = followsFiles ? InputFileBlockHolder.getStartOffset() : 0L;
            split.file = followsFiles ? file.toString() : "";
            split.tallies = new Tally[projections.length];
            for (int i = 0; i < projections.length; i++) split.tallies[i] = projections[i].begin();
            if (parts.length > 0) {
                beginPart();
                return;
            }
            split.rank = Chunker.rankOf(split.file);
            cells = new TypedCells(schema);
            cells.setConstants(schema.fields().length, null, null);
        }

        private void beginPart() {
            Integer index = (Integer) partByPath.get(URI.create(split.file).getPath());
            if (index == null) throw new IllegalStateException("Spark does not say which file it reads: '" + split.file + "'");
            Request part = parts[index.intValue()];
            split.file = part.text("uri");
            split.rank = Chunker.rankOf(index.toString());
            if (part.text("rows") != null) split.rowsInFile = part.number("rows");
            Request layout = source.objects("layouts")[(int) part.number("layout")];
            String format = source.text("format");
            boolean isAtEnd = split.offset + InputFileBlockHolder.getLength() >= part.number("bytes");
            if (format.equals("csv")) cells = new CsvCells(layout, source.object("spelling"), split.offset == 0, isAtEnd);
            else if (format.equals("jsonl")) cells = new JsonCells(layout, split.offset == 0);
            else cells = new TypedCells(schema);
            split.needsRowsToFollow = !isAtEnd && cells instanceof CsvCells && ((CsvCells) cells).trimsEnd;
            cells.setConstants((int) source.number("fields_in_file"), part.texts("constants"), source.integers("constant_kinds"));
        }

        private void flush() {
            Chunk chunk = new Chunk();
            chunk.split = split.id;
            chunk.first = split.rows - held;
            chunk.rows = held;
            chunk.numbers = new double[projections.length][];
            chunk.objects = new Object[projections.length][];
            for (int i = 0; i < projections.length; i++) projections[i].moveTo(chunk, i);
            if (held > 0) ready.add(chunk);
            held = 0;
        }

        private void finish() {
            if (split == null) return;
            try {
                if (split.fault == null) cells.finish(split);
            } catch (Fault fault) {
                note(fault);
            }
            flush();
            split.lines = cells.line;
            ready.add(split);
            split = null;
        }
    }
}
