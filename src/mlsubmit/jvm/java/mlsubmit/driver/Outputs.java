package mlsubmit.driver;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Has a script's --out files written in a form that is exact, quick and readable in Python. */
final class Outputs {
    /** Left as they are. The runtime reads libsvm back with a column too many, so Python refuses it. */
    private static final Pattern TEXT = Pattern.compile("\"format\"\\s*:\\s*\"(csv|text|mm|libsvm)\"");
    private static final Pattern BINARY = Pattern.compile("\"format\"\\s*:\\s*\"binary\"");
    private static final Pattern FRAME = Pattern.compile("\"data_type\"\\s*:\\s*\"frame\"");
    /** The runtime quotes nothing, so the separator is one that text does not hold. */
    private static final String SEPARATOR = String.valueOf((char) 0x1f);
    private static final String TO_CSV = "value = read($from)\n"
        + "write(value, $to, format=\"csv\", header=TRUE, sep=\"" + SEPARATOR + "\")\n";

    /**
     * Call between parsing and validation. A write() that names no format would write triples,
     * which are slow and drop a frame's column names.
     */
    static void preferBinary(Object program, String[] outputs) throws Throwable {
        if (outputs.length > 0) visit((List) Reflect.call(program, "getStatementBlocks"), Arrays.asList(outputs));
    }

    private static void visit(List blocks, List outputs) throws Throwable {
        String[] bodies = {"getBody", "getIfBody", "getElseBody"};
        for (int b = 0; b < blocks.size(); b++) {
            List statements = (List) Reflect.call(blocks.get(b), "getStatements");
            for (int s = 0; s < statements.size(); s++) {
                Object statement = statements.get(s);
                if (Reflect.type("parser.OutputStatement").isInstance(statement)) setFormat(statement, outputs);
                for (int i = 0; i < bodies.length; i++) {
                    if (Reflect.has(statement, bodies[i])) visit((List) Reflect.call(statement, bodies[i]), outputs);
                }
            }
        }
    }

    private static void setFormat(Object write, List outputs) throws Throwable {
        Class literal = Reflect.type("parser.StringIdentifier");
        Object source = Reflect.call(write, "getSource");
        java.util.Map arguments = (java.util.Map) Reflect.call(source, "getVarParams");
        Object file = arguments.get("iofilename");
        if (!literal.isInstance(file) || !outputs.contains(Reflect.call(file, "getValue"))) return;
        Object format = arguments.get("format");
        boolean foreign = literal.isInstance(format) && !format.toString().matches("(?i)csv|text|mm");
        // Spark's writer fails on the header of a frame.
        boolean header = String.valueOf(arguments.get("header")).equalsIgnoreCase("true")
            && !SEPARATOR.equals(String.valueOf(arguments.get("sep"))); // which is our own write
        if (format == null || foreign || header) {
            arguments.clear();
            arguments.put("iofilename", file);
            arguments.put("format", Reflect.create(literal, "binary", file));
        }
    }

    /** Rewrites as CSV, in place, each output whose format Python does not read. */
    static void makeReadable(String[] outputs, Engine engine) throws Throwable {
        for (int i = 0; i < outputs.length; i++) {
            Path data = new Path(outputs[i]);
            Path sidecar = new Path(outputs[i] + ".mtd");
            FileSystem files = sidecar.getFileSystem(engine.hadoop);
            if (!files.exists(sidecar)) continue;
            String fields = Sources.read(sidecar, engine.hadoop);
            boolean blocks = BINARY.matcher(fields).find() && !FRAME.matcher(fields).find();
            if (TEXT.matcher(fields).find() || (blocks && !compresses())) continue;
            String raw = outputs[i] + ".raw";
            String[] suffixes = {"", ".mtd", ".dict"};
            for (int s = 0; s < suffixes.length; s++) {
                Path part = data.suffix(suffixes[s]);
                if (files.exists(part)) files.rename(part, new Path(raw + suffixes[s]));
            }
            if (BINARY.matcher(fields).find() && !blocks) describeFrame(data, raw, fields, files);
            engine.silence();
            HashMap<String, String> names = new HashMap<String, String>();
            names.put("from", "\"" + raw + "\"");
            names.put("to", "\"" + outputs[i] + "\"");
            engine.execute("to_csv.dml", TO_CSV, new Arguments(names), new HashMap());
            for (int s = 0; s < suffixes.length; s++) files.delete(new Path(raw + suffixes[s]), true);
        }
    }

    /**
     * Saves from a frame's first block what reading it back would lose: after a Spark write the
     * sidecar may lack the schema, and SystemML's reader drops the column names.
     */
    private static void describeFrame(Path data, String raw, String fields, FileSystem files) throws Throwable {
        Object reader = Reflect.create(Reflect.type("runtime.io.FrameReaderBinaryBlock"));
        boolean hasSchema = fields.contains("\"schema\"");
        if (hasSchema && !Reflect.isSystemML() || !Reflect.has(reader, "readFirstBlock")) return;
        Object block = Reflect.call(reader, "readFirstBlock", raw);
        Object[] types = (Object[]) Reflect.call(block, "getSchema");
        if (types == null || types.length == 0) return;
        if (Reflect.isSystemML()) {
            List names = Arrays.asList((Object[]) Reflect.call(block, "getColumnNames"));
            write(files, data.suffix(".names"), String.join(SEPARATOR, names));
        }
        if (hasSchema) return;
        String schema = "\"schema\": \"" + Arrays.toString(types).replaceAll("[^A-Z0-9,]", "") + "\"";
        write(files, new Path(raw + ".mtd"), fields.replaceFirst("\\{", "{" + schema + ","));
    }

    private static void write(FileSystem files, Path path, String text) throws Exception {
        java.io.OutputStream out = files.create(path);
        try {
            out.write(text.getBytes("UTF-8"));
        } finally {
            out.close();
        }
    }

    private static boolean compresses() throws Throwable {
        Class io = Reflect.type("runtime.io.IOUtilFunctions");
        return Reflect.has(io, "getCompressionCodec") && Reflect.call(io, "getCompressionCodec") != null;
    }
}
