package mlsubmit.driver;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import org.apache.hadoop.conf.Configuration;

/**
 * Compiles and runs scripts through the runtime's own stages. DMLScript.executeScript would do
 * it in one call, but it rewrites arguments, looks for sources in the working directory only,
 * and stops the SparkContext that a warm JVM wants to keep.
 */
final class Engine {
    private final Request request;
    private final Class dml;
    private final Class settings;
    private final Class statistics;
    private final boolean systemml = Reflect.isSystemML();
    final Configuration hadoop;
    private final String[] gpus;
    private Object config;

    Engine(Request request) throws Throwable {
        this.request = request;
        dml = Reflect.type("api.DMLScript");
        settings = Reflect.type("conf.ConfigurationManager");
        statistics = Reflect.type("utils.Statistics");
        hadoop = (Configuration) Reflect.call(settings, "getCachedJobConf");
        gpus = Gpus.setting();
    }

    void configure() throws Throwable {
        applyFlags(request.texts("flags"));
        loadConfig();
        if (request.text("local_threads") != null) presetClusterSize(Integer.parseInt(request.text("local_threads")));
        Reflect.call(Reflect.type("utils.GPUStatistics"), "setNoOfExecutedGPUInst", Integer.valueOf(0));
        if (!systemml) Reflect.call(Reflect.type("runtime.lineage.Lineage"), "resetInternalState");
    }

    /** The runtime copies its flags to static fields and then reads the script: give it none. */
    private void applyFlags(String[] flags) throws Throwable {
        List words = new ArrayList(Arrays.asList(flags));
        words.addAll(Arrays.asList(new String[] {"-s", ""}));
        Object args = words.toArray(new String[0]);
        Object options = Reflect.call(Reflect.type("api.DMLOptions"), "parseCLArguments", new Object[] {args});
        if (systemml) {
            Reflect.set(dml, "STATISTICS", Reflect.get(options, "stats"));
            Reflect.set(dml, "STATISTICS_COUNT", Reflect.get(options, "statsCount"));
            Reflect.set(dml, "JMLC_MEM_STATISTICS", Reflect.get(options, "memStats"));
            Reflect.set(dml, "USE_ACCELERATOR", Reflect.get(options, "gpu"));
            Reflect.set(dml, "FORCE_ACCELERATOR", Reflect.get(options, "forceGPU"));
            Reflect.set(dml, "SCRIPT_TYPE", Reflect.get(options, "scriptType"));
        } else {
            try {
                Reflect.call(dml, "executeScript", new Object[] {args});
                throw new IllegalArgumentException("these runtime options run no script: " + Arrays.toString(flags));
            } catch (NoSuchElementException noScript) {
                Reflect.call(statistics, "reset");
            }
        }
        Reflect.set(dml, systemml ? "rtplatform" : "EXEC_MODE", Reflect.get(options, "execMode"));
        Reflect.set(dml, "EXPLAIN", Reflect.get(options, "explainType"));
    }

    private void loadConfig() throws Throwable {
        Class type = Reflect.type("conf.DMLConfig");
        if (request.text("config") != null) {
            config = Reflect.call(type, "readConfigurationFile", request.text("config"));
        } else {
            config = Reflect.create(type);
            // The first value is pasted into XML unescaped, so it must not be a user's.
            Reflect.call(config, "setTextValue", "launcher", "mlsubmit");
        }
        putSettings(request.map("settings"));
        if (gpus.length > 0) Reflect.call(config, "setTextValue", gpus[0], gpus[1]);
        // In a warm JVM, a library that an earlier job has loaded is switched on or off by the flags.
        if (!request.map("late_settings").isEmpty() && !"".equals(Reflect.call(Reflect.type("utils.NativeHelper"), "getCurrentBLAS"))) putSettings(request.map("late_settings"));
        Reflect.call(settings, "setGlobalConfig", config);
        Object compiler = Reflect.call(Reflect.type("hops.OptimizerUtils"), "constructCompilerConfig", config);
        Reflect.call(settings, "setGlobalConfig", compiler);
        Reflect.call(dml, "setGlobalFlags", config);
        configureBlas();
        if (!systemml) Reflect.callPrivate(dml, "configureCodeGen");
    }

    private void configureBlas() throws Throwable {
        if (request.text("required_blas") != null && !blas().equals(request.text("required_blas"))) {
            throw new UnsatisfiedLinkError("the runtime could not load " + request.text("required_blas"));
        }
        if (systemml) return;
        // Executors get these settings with a remote parfor, and their native BLAS is not mended.
        Reflect.call(config, "setTextValue", "sysds.native.blas", "none");
        if (!request.map("late_settings").isEmpty() || !blas().equals("java")) NativeBlas.mend(dml.getClassLoader());
        // Set after the flags, a native BLAS is loaded by the first product instead of now.
        putSettings(request.map("late_settings"));
    }

    private void putSettings(Map<?, ?> values) throws Throwable {
        for (Object key : values.keySet()) Reflect.call(config, "setTextValue", key, values.get(key));
    }

    /** The optimiser starts a SparkContext just to count cores; on a local master we know them. */
    private void presetClusterSize(int threads) throws Throwable {
        Object unsafe = Reflect.get(Class.forName("sun.misc.Unsafe"), "theUnsafe");
        Class type = Reflect.type("runtime.controlprogram.context.SparkExecutionContext$SparkClusterConfig");
        Object size = Reflect.call(unsafe, "allocateInstance", type);
        Reflect.set(size, "_confOnly", Boolean.TRUE);
        Reflect.set(size, "_defaultPar", Integer.valueOf(threads > 0 ? threads : Runtime.getRuntime().availableProcessors()));
        Reflect.set(size, "_numExecutors", Integer.valueOf(1));
        Reflect.set(size, "_memExecutor", Long.valueOf((1024L - 300L) << 20));
        Reflect.set(size, "_memDataMinFrac", Double.valueOf(0.6 * 0.5));
        Reflect.set(size, "_memDataMaxFrac", Double.valueOf(0.6));
        Reflect.set(size, "_memBroadcastFrac", Double.valueOf(0.6 * 0.5 * 0.7));
        Reflect.set(sparkContexts(), "_sconf", size);
    }

    void execute(String name, String text, Arguments arguments, Map sources) throws Throwable {
        Reflect.set(dml, "DML_FILE_PATH_ANTLR_PARSER", name);
        Reflect.call(statistics, "startCompileTimer");
        Object program = parse(name, text, arguments, sources);
        Outputs.preferBinary(program, request.texts("outputs"));
        Object translator = Reflect.create(Reflect.type("parser.DMLTranslator"), program);
        Reflect.call(translator, "liveVariableAnalysis", program);
        Reflect.call(translator, "validateParseTree", program);
        Reflect.call(translator, "constructHops", program);
        Reflect.call(dml, "initHadoopExecution", config);
        try {
            Reflect.call(translator, "rewriteHopsDAG", program);
            Reflect.call(translator, "constructLops", program);
            if (Reflect.has(translator, "rewriteLopDAG")) Reflect.call(translator, "rewriteLopDAG", program);
            Object compiled = Reflect.call(translator, "getRuntimeProgram", program, config);
            explain(program, compiled);
            Reflect.call(statistics, "stopCompileTimer");
            Object context = Reflect.call(
                Reflect.type("runtime.controlprogram.context.ExecutionContextFactory"), "createContext", compiled);
            Reflect.call(Reflect.type("api.ScriptExecutorUtils"), "executeRuntimeProgram",
                compiled, context, config, Integer.valueOf(0), null);
        } finally {
            cleanUp();
        }
    }

    private Object parse(String name, String text, Arguments arguments, Map sources) throws Throwable {
        Class factory = Reflect.type("parser.ParserFactory");
        Object parser = systemml
            ? Reflect.call(factory, "createParser", Reflect.get(dml, "SCRIPT_TYPE"))
            : Reflect.call(factory, "createParser");
        ThreadLocal known = (ThreadLocal) Reflect.get(Reflect.type("parser.dml.DmlSyntacticValidator"), "_tScripts");
        known.set(sources);
        Object program = Reflect.call(parser, "parse", name, text, arguments.byName);
        arguments.restore(program);
        ShippedFiles.redirect(program, request, hadoop);
        return program;
    }

    private void explain(Object program, Object compiled) throws Throwable {
        Class explain = Reflect.type("utils.Explain");
        Object counts = Reflect.call(explain, "countDistributedOperations", compiled);
        Reflect.call(statistics, "resetNoOfCompiledJobs", Reflect.get(counts, "numJobs"));
        Object level = Reflect.get(dml, "EXPLAIN");
        if (!level.toString().equals("NONE")) {
            System.out.println((String) Reflect.call(explain, "display", program, compiled, level, counts));
        }
    }

    private void cleanUp() throws Throwable {
        Reflect.callPrivate(dml, "cleanupHadoopExecution", config);
        if (systemml) return;
        Reflect.call(Reflect.type("runtime.util.CommonThreadPool"), "shutdownAsyncPools");
        Reflect.call(Reflect.type("runtime.controlprogram.federated.FederatedData"), "clearWorkGroup");
    }

    /** Makes the next script quiet and local, for work that is ours and not the user's. */
    void silence() throws Throwable {
        applyFlags(new String[] {"-exec", "singlenode"});
    }

    static String blas() throws Throwable {
        Class helper = Reflect.type("utils.NativeHelper");
        boolean used = Reflect.get(helper, "CURRENT_NATIVE_BLAS_STATE").toString().endsWith("_AND_IN_USE");
        return used ? (String) Reflect.call(helper, "getCurrentBLAS") : "java";
    }

    /** The runtime's JavaSparkContext, or null if it has not needed one. */
    static Object sparkContext() throws Exception {
        return Reflect.get(sparkContexts(), "_spctx");
    }

    static Class sparkContexts() throws ClassNotFoundException {
        return Reflect.type("runtime.controlprogram.context.SparkExecutionContext");
    }
}
