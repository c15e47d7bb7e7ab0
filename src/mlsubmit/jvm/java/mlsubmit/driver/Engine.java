package mlsubmit.driver;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import mlsubmit.sysds.Adapter;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.sysds.api.DMLOptions;
import org.apache.sysds.api.DMLScript;
import org.apache.sysds.api.ScriptExecutorUtils;
import org.apache.sysds.conf.CompilerConfig;
import org.apache.sysds.conf.ConfigurationManager;
import org.apache.sysds.conf.DMLConfig;
import org.apache.sysds.hops.OptimizerUtils;
import org.apache.sysds.parser.DMLProgram;
import org.apache.sysds.parser.DMLTranslator;
import org.apache.sysds.parser.ParserWrapper;
import org.apache.sysds.runtime.controlprogram.Program;
import org.apache.sysds.runtime.controlprogram.context.ExecutionContextFactory;
import org.apache.sysds.utils.Explain;
import org.apache.sysds.utils.GPUStatistics;
import org.apache.sysds.utils.Statistics;

/**
 * Compiles and runs scripts through the runtime's own stages. DMLScript.executeScript would do
 * it in one call, but it rewrites arguments, looks for sources in the working directory only,
 * and stops the SparkContext that a warm JVM wants to keep.
 */
final class Engine {
    static final String PACKAGE = Adapter.PACKAGE;
    private static final String HADOOP_PREFIX = "spark.hadoop.";

    final Configuration hadoop = ConfigurationManager.getCachedJobConf();
    private final Request request;
    private final Map<String, String> gpuSettings;
    private DMLConfig config;
    /** The request's script, from `prepare` until `execute`. */
    private DMLProgram parsed;
    private Program compiledAhead;

    Engine(Request request) throws Throwable {
        this.request = request;
        gpuSettings = Adapter.gpuSettings();
        // The runtime has a Hadoop configuration of its own, which Spark's properties do not reach.
        for (Object key : GuardRemote.unguarded == null ? System.getProperties().keySet().toArray() : new Object[0]) {
            String name = key.toString();
            if (name.startsWith(HADOOP_PREFIX)) hadoop.set(name.substring(HADOOP_PREFIX.length()), System.getProperty(name));
        }
        WriteGuard.install(hadoop, request.texts("schemes"));
    }

    void configure() throws Throwable {
        applyFlags(request.texts("flags"));
        if (request.text("config") != null) {
            config = readConfig(new Path(request.text("config")));
        } else {
            config = new DMLConfig();
            // The first value is pasted into XML unescaped, so it must not be a user's.
            config.setTextValue("launcher", "mlsubmit");
        }
        putSettings(request.map("settings"));
        putSettings(gpuSettings);
        ConfigurationManager.setGlobalConfig(config);
        ConfigurationManager.setGlobalConfig(OptimizerUtils.constructCompilerConfig(config));
        Adapter.configure(config, request);
        String threads = request.text("local_threads");
        if (threads != null) ClusterSize.preset(Integer.parseInt(threads));
        GPUStatistics.setNoOfExecutedGPUInst(0);
    }

    /** The runtime itself knows only some file systems, and closes the one that Spark shares. */
    private DMLConfig readConfig(Path remote) throws Exception {
        File copy = File.createTempFile("config", ".xml");
        try {
            IOUtils.copyBytes(remote.getFileSystem(hadoop).open(remote), new FileOutputStream(copy), 65536, true);
            return DMLConfig.readConfigurationFile(copy.getPath());
        } finally {
            copy.delete();
        }
    }

    /** Runs a script of ours quietly, and if it `isLocal` without Spark. */
    void executeOwn(String text, Map<?, ?> arguments, boolean isLocal) throws Throwable {
        String[] flags = request.texts("flags");
        applyFlags(new String[] {"-exec", isLocal ? "singlenode" : flags[Arrays.asList(flags).indexOf("-exec") + 1]});
        Sources none = new Sources(new HashMap<String, String>(), null, hadoop);
        execute("mlsubmit.dml", text, new Arguments(arguments), none, Collections.emptyList());
    }

    /** The runtime copies its flags to static fields and then reads the script: give it none. */
    private static void applyFlags(String[] flags) throws Throwable {
        String[] args = new String[flags.length + 2];
        System.arraycopy(flags, 0, args, 0, flags.length);
        args[flags.length] = "-s";
        args[flags.length + 1] = "";
        DMLOptions options = DMLOptions.parseCLArguments(args);
        Adapter.applyFlags(args, options);
        DMLScript.EXPLAIN = options.explainType;
    }

    private void putSettings(Map<?, ?> values) {
        for (Object key : values.keySet()) config.setTextValue((String) key, (String) values.get(key));
    }

    /** Puts to use the time for which the launcher holds the driver. */
    void prepare() throws Throwable {
        Sources sources = new Sources(request.map("sourced"), null, hadoop);
        parsed = parse(request.text("name"), request.text("script"), new Arguments(request.map("arguments")), sources);
        if (request.texts("likely_blocks").length == 0) return;
        // Recompilation will read their sizes from the sidecars.
        Reads.asUnseenBlocks(parsed);
        CompilerConfig compiler = ConfigurationManager.getCompilerConfig();
        compiler.set(CompilerConfig.ConfigType.REJECT_READ_WRITE_UNKNOWNS, false);
        try {
            compiledAhead = runtimeProgram(redirected(parsed, Collections.emptyList()));
        } finally {
            compiler.set(CompilerConfig.ConfigType.REJECT_READ_WRITE_UNKNOWNS, true);
        }
    }

    /** `imported`: the paths that hold binary blocks, whatever their read() says. */
    void execute(String name, String text, Arguments arguments, Sources sources, Collection<?> imported) throws Throwable {
        Statistics.startCompileTimer();
        DMLProgram program = parsed;
        Program compiled = compiledAhead;
        parsed = null;
        compiledAhead = null;
        if (program == null || compiled != null && !Reads.areDenseBlocks(request.texts("likely_blocks"), hadoop)) {
            program = parse(name, text, arguments, sources);
            compiled = null;
        }
        DMLScript.initHadoopExecution(config);
        try {
            if (compiled == null) compiled = runtimeProgram(redirected(program, imported));
            Explain.ExplainCounts counts = Explain.countDistributedOperations(compiled);
            Statistics.resetNoOfCompiledJobs(counts.numJobs);
            if (DMLScript.EXPLAIN != Explain.ExplainType.NONE) {
                System.out.println(Explain.display(program, compiled, DMLScript.EXPLAIN, counts));
            }
            Statistics.stopCompileTimer();
            ScriptExecutorUtils.executeRuntimeProgram(compiled, ExecutionContextFactory.createContext(compiled), config, 0, null);
        } finally {
            DMLScript.cleanupHadoopExecution(config);
            Adapter.cleanUp();
        }
    }

    /** As `execute` would with a heap of that many bytes, but it runs nothing, and returns the operations. */
    Object compile(String name, String text, Arguments arguments, Sources sources, Collection<?> imported, long heap) throws Throwable {
        DMLProgram program = redirected(parse(name, text, arguments, sources), imported);
        DMLTranslator translator = new DMLTranslator(program);
        double share = OptimizerUtils.MEM_UTIL_FACTOR;
        OptimizerUtils.MEM_UTIL_FACTOR = share * heap / Runtime.getRuntime().maxMemory();
        OptimizerUtils.DEFAULT_SIZE = Operations.UNKNOWN_BYTES;
        try {
            validate(translator, program);
            translator.rewriteHopsDAG(program);
            Adapter.constructLops(translator, program);
            if (DMLScript.EXPLAIN != Explain.ExplainType.NONE) {
                Program compiled = translator.getRuntimeProgram(program, config);
                System.out.println(Explain.display(program, compiled, DMLScript.EXPLAIN, Explain.countDistributedOperations(compiled)));
            }
            return Operations.of(program);
        } finally {
            OptimizerUtils.MEM_UTIL_FACTOR = share;
            OptimizerUtils.resetDefaultSize();
        }
    }

    /** Rewrites take a program apart, so what is asked about a failure needs a fresh one. */
    Runnable recompiling(final String name, final String text, final Arguments arguments, final Sources sources, final Collection<?> imported) {
        return new Runnable() {
            public void run() {
                try {
                    DMLProgram program = parse(name, text, arguments, sources);
                    Reads.asBinary(program, imported);
                    DMLTranslator translator = new DMLTranslator(program);
                    validate(translator, program);
                    translator.rewriteHopsDAG(program);
                } catch (Throwable asBefore) {
                    return;
                }
            }
        };
    }

    private Program runtimeProgram(DMLProgram program) throws Throwable {
        DMLTranslator translator = new DMLTranslator(program);
        validate(translator, program);
        // Our own scripts leave their sizes to recompilation, so more rounds of analysis would only cost time.
        int rounds = OptimizerUtils.IPA_NUM_REPETITIONS;
        if (request.is("is_own_script")) OptimizerUtils.IPA_NUM_REPETITIONS = 1;
        try {
            translator.rewriteHopsDAG(program);
        } finally {
            OptimizerUtils.IPA_NUM_REPETITIONS = rounds;
        }
        Adapter.constructLops(translator, program);
        return translator.getRuntimeProgram(program, config);
    }

    private static void validate(DMLTranslator translator, DMLProgram program) throws Throwable {
        translator.liveVariableAnalysis(program);
        translator.validateParseTree(program);
        translator.constructHops(program);
    }

    @SuppressWarnings("unchecked")
    private DMLProgram parse(String name, String text, Arguments arguments, Sources sources) throws Throwable {
        DMLScript.DML_FILE_PATH_ANTLR_PARSER = name;
        ParserWrapper parser = Adapter.parser(); // which forgets the known sources
        ((ThreadLocal<Object>) Members.KNOWN_SOURCES.get(null)).set(sources.clone());
        DMLProgram program = parser.parse(name, text, arguments.byName);
        arguments.restore(program);
        return program;
    }

    private DMLProgram redirected(DMLProgram program, Collection<?> imported) throws Exception {
        Reads.redirectShipped(program, request.objects("shipped"), hadoop);
        Outputs.prepareWrites(program, request, hadoop);
        Reads.asBinary(program, imported);
        return program;
    }

    /** The runtime's context, or null if it has not needed one. */
    static JavaSparkContext sparkContext() throws ReflectiveOperationException {
        return (JavaSparkContext) Members.SPARK_CONTEXT.get(null);
    }
}
