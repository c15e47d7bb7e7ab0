package mlsubmit.driver;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import mlsubmit.sysds.Adapter;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.sysds.parser.AssignmentStatement;
import org.apache.sysds.parser.DMLProgram;
import org.apache.sysds.parser.DataExpression;
import org.apache.sysds.parser.Expression;
import org.apache.sysds.parser.ForStatement;
import org.apache.sysds.parser.IfStatement;
import org.apache.sysds.parser.OutputStatement;
import org.apache.sysds.parser.PrintStatement;
import org.apache.sysds.parser.StatementBlock;
import org.apache.sysds.parser.StringIdentifier;
import org.apache.sysds.parser.WhileStatement;
import org.apache.sysds.runtime.io.FrameReaderBinaryBlock;

/** Has a script's --out files written in a form that is exact, quick and readable in Python. */
final class Outputs {
    /** Left as they are. The runtime reads libsvm back with a column too many, so Python refuses it. */
    private static final String TEXT = "csv|text|mm|libsvm";
    /** The path in a read(), as the parser prints a statement. */
    private static final Pattern READ = Pattern.compile("iofilename=\"?([^\",)]*)");
    /** The runtime quotes nothing, so the separator is one that text does not hold. */
    private static final String SEPARATOR = String.valueOf((char) 0x1f);
    private static final String TO_CSV = "value = read($from)\n"
        + "write(value, $to, format=\"csv\", header=TRUE, sep=\"" + SEPARATOR + "\")\n";

    /** Call between parsing and validation, to look at each write() whose path is known by then. */
    static void prepareWrites(DMLProgram program, Request request, Configuration hadoop) throws IOException {
        List<Object> statements = new ArrayList<Object>();
        collect(program.getStatementBlocks(), statements);
        Map<?, ?> paths = constants(statements);
        for (Object statement : statements) {
            if (!(statement instanceof OutputStatement)) continue;
            DataExpression write = ((OutputStatement) statement).getSource();
            Object file = write.getVarParam("iofilename");
            if (file instanceof StringIdentifier) WriteGuard.checkAhead(file.toString(), hadoop);
            String path = file instanceof StringIdentifier ? file.toString() : (String) paths.get(String.valueOf(file));
            boolean isConverted = Arrays.asList(request.texts("outputs")).contains(path);
            for (Request export : request.objects("exports")) {
                if (export.text("written").equals(path)) isConverted = !mayStay(write.getVarParam("format"), export);
            }
            if (isConverted) preferBinary(write.getVarParams(), isRead(path, paths, statements));
        }
    }

    /** Whether the script's own format may be the one that the target's suffix promises. */
    private static boolean mayStay(Object format, Request export) {
        if (export.text("format").equals("any")) return true;
        if (format == null || !export.is("takes_own_format")) return false;
        return !(format instanceof StringIdentifier) || format.toString().equalsIgnoreCase(export.text("format").replace("tsv", "csv"));
    }

    private static void collect(List<?> blocks, List<Object> found) {
        for (Object block : blocks) {
            for (Object statement : ((StatementBlock) block).getStatements()) {
                if (statement instanceof ForStatement) collect(((ForStatement) statement).getBody(), found);
                if (statement instanceof WhileStatement) collect(((WhileStatement) statement).getBody(), found);
                if (statement instanceof IfStatement) {
                    collect(((IfStatement) statement).getIfBody(), found);
                    collect(((IfStatement) statement).getElseBody(), found);
                }
                found.add(statement);
            }
        }
    }

    /** The variables that are given a text once, as in `fileB = $B`. Any other has null. */
    private static Map<String, String> constants(List<Object> statements) {
        Map<String, String> found = new HashMap<String, String>();
        for (Object statement : statements) {
            if (!(statement instanceof AssignmentStatement)) continue;
            AssignmentStatement assignment = (AssignmentStatement) statement;
            if (assignment.getTarget() == null) continue;
            String name = assignment.getTarget().getName();
            Object source = assignment.getSource();
            found.put(name, source instanceof StringIdentifier && !found.containsKey(name) ? source.toString() : null);
        }
        return found;
    }

    private static boolean isRead(String path, Map<?, ?> paths, List<Object> statements) {
        for (Object statement : statements) {
            if (!(statement instanceof AssignmentStatement || statement instanceof PrintStatement)) continue;
            Matcher read = READ.matcher(statement.toString());
            while (read.find()) {
                if (read.group(1).equals(path) || path.equals(paths.get(read.group(1)))) return true;
            }
        }
        return false;
    }

    /** The text formats are slow and drop a frame's column names, but a read() may count on one. */
    private static void preferBinary(Map<String, Expression> arguments, boolean isRead) {
        if (SEPARATOR.equals(String.valueOf(arguments.get("sep")))) return; // our own write
        Object format = arguments.get("format");
        boolean foreign = format instanceof StringIdentifier && !format.toString().matches("(?i)csv|text|mm");
        // Spark's writer fails on the header of a frame.
        boolean header = String.valueOf(arguments.get("header")).equalsIgnoreCase("true");
        if (isRead && format != null && !foreign && !header) return;
        Object file = arguments.get("iofilename");
        arguments.keySet().retainAll(Collections.singleton("iofilename"));
        arguments.put("format", new StringIdentifier("binary", (Expression) file));
    }

    /** Rewrites in place each output that Python does not read: without compression, or as CSV. */
    static void makeReadable(String[] outputs, Engine engine) throws Throwable {
        JavaSparkContext spark = Engine.sparkContext();
        boolean siteCompresses = spark != null && spark.hadoopConfiguration().getBoolean("mapreduce.output.fileoutputformat.compress", false);
        for (int i = 0; i < outputs.length; i++) {
            Path data = new Path(outputs[i]);
            FileSystem files = data.getFileSystem(engine.hadoop);
            if (!files.exists(data) || !files.exists(data.suffix(".mtd"))) continue;
            Sidecar sidecar = Sidecar.of(data, engine.hadoop);
            boolean isFolder = files.getFileStatus(data).isDirectory();
            if (isFolder && sidecar.number("rows", 0L) > 0 && PartFiles.of(data, engine.hadoop).length == 0) throw PartFiles.unshared(data);
            boolean isBinary = sidecar.text("format").equals("binary");
            boolean blocks = isBinary && !sidecar.text("data_type").equals("frame");
            if (blocks && siteCompresses) PartFiles.merge(data, engine.hadoop);
            if (blocks ? !Adapter.compressesBlocks() : sidecar.text("format").matches(TEXT) && !(isFolder && siteCompresses)) continue;
            String raw = outputs[i] + ".raw";
            String[] suffixes = {"", ".mtd", ".dict"};
            for (int s = 0; s < suffixes.length; s++) {
                Path part = data.suffix(suffixes[s]);
                if (files.exists(part)) files.rename(part, new Path(raw + suffixes[s]));
            }
            if (isBinary && !blocks) describeFrame(data, raw, sidecar.json, engine.hadoop);
            HashMap<String, String> names = new HashMap<String, String>();
            names.put("from", "\"" + raw + "\"");
            names.put("to", "\"" + outputs[i] + "\"");
            engine.executeOwn(TO_CSV, names, true);
            for (int s = 0; s < suffixes.length; s++) files.delete(new Path(raw + suffixes[s]), true);
        }
    }

    /**
     * Saves from a frame's first block what reading it back would lose: after a Spark write the
     * sidecar may lack the schema, and SystemML's reader drops the column names.
     */
    private static void describeFrame(Path data, String raw, String fields, Configuration hadoop) throws Throwable {
        boolean hasSchema = fields.contains("\"schema\"");
        if (hasSchema && Adapter.READS_COLUMN_NAMES) return;
        Object[] types = new FrameReaderBinaryBlock().readFirstBlock(raw).getSchema();
        if (types == null || types.length == 0) return;
        if (!Adapter.READS_COLUMN_NAMES) {
            List<String> names = Arrays.asList(new FrameReaderBinaryBlock().readFirstBlock(raw).getColumnNames());
            PartFiles.write(data.suffix(".names"), String.join(SEPARATOR, names), hadoop);
        }
        if (hasSchema) return;
        String schema = "\"schema\": \"" + Arrays.toString(types).replaceAll("[^A-Z0-9,]", "") + "\"";
        PartFiles.write(new Path(raw + ".mtd"), fields.replaceFirst("\\{", "{" + schema + ","), hadoop);
    }
}
