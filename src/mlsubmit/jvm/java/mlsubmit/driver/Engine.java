package mlsubmit.driver;

import java.util.Map;
import mlsubmit.sysds.Adapter;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.sysds.api.DMLOptions;
import org.apache.sysds.api.DMLScript;
import org.apache.sysds.api.ScriptExecutorUtils;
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

    final Configuration hadoop = ConfigurationManager.getCachedJobConf();
    private final Request request;
    private final Map<String, String> gpuSettings;
    private DMLConfig config;

    Engine(Request request) throws Throwable {
        this.request = request;
        gpuSettings = Adapter.gpuSettings();
    }

    void configure() throws Throwable {
        applyFlags(request.texts("flags"));
        if (request.text("config") != null) {
            config = DMLConfig.readConfigurationFile(request.text("config"));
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

    /** Makes the next script quiet and local, for work that is ours and not the user's. */
    void silence() throws Throwable {
        applyFlags(new String[] {"-exec", "singlenode"});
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

    void execute(String name, String text, Arguments arguments, Sources sources) throws Throwable {
        DMLScript.DML_FILE_PATH_ANTLR_PARSER = name;
        Statistics.startCompileTimer();
        DMLProgram program = parse(name, text, arguments, sources);
        DMLTranslator translator = new DMLTranslator(program);
        translator.liveVariableAnalysis(program);
        translator.validateParseTree(program);
        translator.constructHops(program);
        DMLScript.initHadoopExecution(config);
        try {
            translator.rewriteHopsDAG(program);
            Adapter.constructLops(translator, program);
            Program compiled = translator.getRuntimeProgram(program, config);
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

    @SuppressWarnings("unchecked")
    private DMLProgram parse(String name, String text, Arguments arguments, Sources sources) throws Throwable {
        ParserWrapper parser = Adapter.parser(); // which forgets the known sources
        ((ThreadLocal<Object>) Members.KNOWN_SOURCES.get(null)).set(sources);
        DMLProgram program = parser.parse(name, text, arguments.byName);
        arguments.restore(program);
        ShippedFiles.redirect(program, request.objects("shipped"), hadoop);
        Outputs.prepareWrites(program, request.texts("outputs"), hadoop);
        return program;
    }

    /** The runtime's context, or null if it has not needed one. */
    static JavaSparkContext sparkContext() throws ReflectiveOperationException {
        return (JavaSparkContext) Members.SPARK_CONTEXT.get(null);
    }
}
