package mlsubmit.driver;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import mlsubmit.sysds.Adapter;
import org.apache.hadoop.fs.Path;
import org.apache.sysds.api.DMLScript;

/** The Spark application: runs one request and reports a structured outcome. */
public final class Driver {
    private static volatile Frames current;
    private static int runs;
    private static boolean quickExit;
    /** True once an Error, such as running out of memory, has left this JVM unfit for more work. */
    static boolean broken;
    /** True in cluster deploy mode. */
    public static boolean isRemote;

    /** The argument is a folder that holds "request" and the named pipe "frames". */
    public static void main(String[] args) throws Exception {
        new Preloader().start();
        boolean succeeded = run(new File(args[0], "request"), new FileOutputStream(new File(args[0], "frames")));
        exit(succeeded ? 0 : 1, quickExit);
    }

    /** A quick exit skips Spark's shutdown, for when the launcher removes all that it would. */
    static void exit(int code, boolean quick) {
        if (quick) Runtime.getRuntime().halt(code);
        try {
            if (Engine.sparkContext() != null) Engine.sparkContext().stop();
        } catch (Throwable e) {
            e.printStackTrace();
        }
        System.exit(code);
    }

    /** Runs the request and says whether it succeeded. Never exits the JVM. */
    static boolean run(File requestFile, OutputStream sink) throws Exception {
        Frames frames = new Frames(sink);
        current = frames;
        if (runs++ == 0) prepareJvm();
        frames.send("start", Request.VERSION);

        PrintStream stdout = System.out;
        Outcome outcome = new Outcome(runs > 1);
        String stage = "setup";
        Throwable failure = null;
        Request request = null;
        Engine engine = null;
        Replacements replacements = null;
        try {
            request = Request.read(requestFile);
            quickExit = request.is("quick_exit");
            Secrets.begin(request);
            System.setOut(new Console(frames, request.is("separates_prints"), request.is("is_own_script")));
            if (isRemote) requireSpark(request.text("spark_release"));
            if (request.is("needs_corrections")) requireCorrections();
            Adapter.prepare();
            if (request.text("driver_disk") != null) Members.SERVE_DISK.call(null, request.text("tag"), request.text("driver_disk"));
            engine = new Engine(request);
            stage = "options";
            engine.configure();
            stage = "script";
            if (request.is("parses_ahead")) engine.prepare();
            stage = "inputs";
            File questions = new File(requestFile.getParent(), "questions");
            Request inferred = request.is("is_held") ? Hold.answer(questions, frames, engine.hadoop) : request;
            Transfers.upload(request.map("uploads"), engine.hadoop);
            Long checkupSeconds = Long.getLong("spark.mlsubmit.checkupSeconds");
            if (checkupSeconds != null) frames.printLine((String) Members.CHECK_UP.call(null, engine.hadoop, checkupSeconds));
            replacements = new Replacements(request.objects("exports"), engine, frames);
            replacements.check(request.texts("stale_drafts"));
            Map<Object, Object> imported = importTables(inferred, frames, request.text("check_heap") != null);
            stage = "script";
            try {
                WriteGuard.begin(request, engine.hadoop);
                execute(request, imported, engine, frames, outcome);
            } finally {
                WriteGuard.end();
                outcome.measure();
            }
            stage = "outputs";
            System.setOut(System.err);
            if (outcome.operations == null) deliver(request, engine, replacements, frames);
        } catch (Throwable e) {
            failure = e;
            for (Throwable cause = e; cause != null; cause = cause.getCause()) broken |= cause instanceof Error;
            e.printStackTrace();
        }
        if (replacements != null) replacements.discard();
        System.setOut(stdout);
        if (engine != null && request.text("remove") != null) remove(new Path(request.text("remove")), engine);
        frames.send("outcome", outcome.toJson(stage, failure));
        frames.close();
        return failure == null;
    }

    /** Our code was compiled against the launcher's Spark, and a node or an image has its own. */
    private static void requireSpark(String release) throws Refusal {
        String here = org.apache.spark.package$.MODULE$.SPARK_VERSION();
        if (here.startsWith(release + ".")) return;
        throw new Refusal(3, "the cluster has Spark " + here + ", and the launcher " + release, "run `pip install pyspark==" + here + "`, or set SPARK_HOME to that Spark");
    }

    /** A runtime among Spark's own JARs, or on its extra class path, is found before our corrected copy. */
    public static void requireCorrections() throws Refusal {
        try {
            Members.CORRECTED.get(null);
        } catch (ReflectiveOperationException e) {
            Object place = DMLScript.class.getProtectionDomain().getCodeSource().getLocation();
            throw new Refusal(3, place + " is loaded in place of mlsubmit's corrected copy of the runtime",
                "take it off Spark's class path, and name it with --runtime-home");
        }
    }

    private static void deliver(Request request, Engine engine, Replacements replacements, Frames frames) throws Throwable {
        Outputs.makeReadable(request.texts("outputs"), engine);
        replacements.prepare();
        if (request.text("download") != null) Transfers.download(new Path(request.text("download")), ".", engine.hadoop, frames);
        replacements.commit(request.texts("outputs"));
    }

    private static void prepareJvm() {
        // Numbers in the script's output and in the statistics must not follow the site's locale.
        Locale.setDefault(Locale.US);
        if (!isRemote) DriverAddress.choose();
        // Spark exits on its own when a local task runs out of memory.
        Runtime.getRuntime().addShutdownHook(new Thread() {
            public void run() {
                Driver.current.flush();
            }
        });
    }

    /** Returns, by name, the new path of each input that the executors have converted. A check finds only a sidecar there. */
    private static Map<Object, Object> importTables(Request inferred, Frames frames, boolean isCheck) throws Throwable {
        Map<Object, Object> paths = new HashMap<Object, Object>();
        Request[] sources = inferred.objects("sources");
        long[] rows = new long[sources.length];
        for (int i = 0; i < sources.length; i++) {
            Request source = sources[i];
            if (!isCheck) rows[i] = ((Long) Members.IMPORT.call(null, source, frames)).longValue();
            for (Request projection : source.objects("projections")) {
                if (!projection.text("kind").equals("key")) paths.put(projection.text("input"), projection.text("path"));
            }
        }
        for (int i = 0; i < sources.length; i++) {
            if (sources[i].is("is_unordered") && rows[i] > 1) refusePairs(sources, rows, i);
        }
        return paths;
    }

    /** Two sources with as many rows are meant to be paired row by row, which needs an order. */
    private static void refusePairs(Request[] sources, long[] rows, int unordered) throws Refusal {
        Object other = sources[unordered].map("other_inputs").get(Long.toString(rows[unordered]));
        for (int i = 0; i < sources.length; i++) {
            if (i != unordered && rows[i] == rows[unordered]) other = sources[i].objects("projections")[0].text("input");
        }
        if (other == null) return;
        String name = sources[unordered].objects("projections")[0].text("input");
        throw new Refusal(2, "inputs " + name + " and " + other + " both have " + rows[unordered] + " rows, but those of " + name
            + " (" + sources[unordered].text("origin") + ") come in no defined order, so they would pair by chance",
            "give both inputs one query and choose their columns with --columns, or end each query with ORDER BY a key");
    }

    private static void execute(Request request, Map<Object, Object> imported, Engine engine, Frames frames, Outcome outcome) throws Throwable {
        String name = request.text("name");
        String text = request.text("script");
        String remote = text == null ? name : null;
        if (remote != null) {
            Path path = new Path(remote);
            Request limit = request.object("script_limit");
            if (path.getFileSystem(engine.hadoop).getFileStatus(path).getLen() > Long.parseLong(limit.text("bytes"))) {
                throw new IOException(remote + " is larger than " + limit.text("shown") + "; " + limit.text("hint"));
            }
            text = Sources.read(path, engine.hadoop);
            frames.send("script", text);
        }
        Sources sources = new Sources(request.map("sourced"), remote, engine.hadoop);
        Map<Object, Object> arguments = new HashMap<Object, Object>(request.map("arguments"));
        for (Object input : imported.keySet()) arguments.put(input, "\"" + imported.get(input) + "\"");
        List<Object> ownFiles = new ArrayList<Object>(sources.keySet());
        ownFiles.add(name);
        boolean isTraced = request.is("traces_lines");
        Adapter.begin(request.number("seed"), isTraced && DMLScript.STATISTICS ? ownFiles : null);
        try {
            if (request.text("check_heap") == null) engine.execute(name, text, new Arguments(arguments), sources, imported.values());
            else outcome.operations = engine.compile(name, text, new Arguments(arguments), sources, imported.values(), request.number("check_heap"));
        } catch (RuntimeException e) {
            if (isTraced) outcome.site = Adapter.failureSite(e, ownFiles, engine.recompiling(name, text, new Arguments(arguments), sources, imported.values()));
            throw e;
        } finally {
            outcome.lines = Adapter.lineTimes();
        }
    }

    private static void remove(Path folder, Engine engine) {
        try {
            folder.getFileSystem(engine.hadoop).delete(folder, true);
        } catch (Exception e) {
            e.printStackTrace();
        }
    }
}
