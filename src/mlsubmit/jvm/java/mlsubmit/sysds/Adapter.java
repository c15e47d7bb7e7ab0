package mlsubmit.sysds;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import mlsubmit.driver.Members;
import mlsubmit.driver.Request;
import org.apache.sysds.api.DMLOptions;
import org.apache.sysds.api.DMLScript;
import org.apache.sysds.common.Builtins;
import org.apache.sysds.common.Types;
import org.apache.sysds.conf.DMLConfig;
import org.apache.sysds.hops.Hop;
import org.apache.sysds.parser.DMLProgram;
import org.apache.sysds.parser.DMLTranslator;
import org.apache.sysds.parser.ParserFactory;
import org.apache.sysds.parser.ParserWrapper;
import org.apache.sysds.runtime.controlprogram.federated.FederatedData;
import org.apache.sysds.runtime.io.IOUtilFunctions;
import org.apache.sysds.runtime.lineage.Lineage;
import org.apache.sysds.runtime.util.CommonThreadPool;
import org.apache.sysds.utils.Statistics;

/** What SystemDS does in its own way. mlsubmit.sysml.Adapter has the same members. */
public final class Adapter {
    public static final String PACKAGE = "org.apache.sysds";
    public static final boolean READS_COLUMN_NAMES = true;
    public static final double LEAST_DATA_FRACTION = 0.6 * 0.5;

    /** Only SystemML needs something done first. */
    public static void prepare() {
    }

    public static Object functionNames() {
        List<Object> names = new ArrayList<Object>();
        for (Builtins builtin : Builtins.values()) {
            names.add(builtin.getName());
            if (builtin.getAlias() != null) names.add(builtin.getAlias());
        }
        return names;
    }

    /** Call before the user's script. `timedFiles` is null unless lines are to be timed. */
    public static void begin(long seed, Collection<?> timedFiles) {
        Failures.begin();
        Seeds.begin(seed);
        LineTimes.begin(timedFiles);
    }

    public static Object lineTimes() {
        return LineTimes.isOn() ? LineTimes.lines() : null;
    }

    public static Object failureSite(Throwable thrown, Collection<?> ownFiles, Runnable recompile) {
        return Site.of(thrown, ownFiles, recompile);
    }

    /** The file, line and column of each inlined call that leads to an operator, and then its own. */
    public static List<Object> places(Hop hop) {
        return Places.steps(hop.getFilename(), hop.getBeginLine(), hop.getBeginColumn());
    }

    public static Map<String, String> gpuSettings() throws Throwable {
        return Gpus.settings();
    }

    public static void applyFlags(String[] args, DMLOptions options) throws Exception {
        try {
            DMLScript.executeScript(args);
            throw new IllegalArgumentException("these runtime options run no script: " + Arrays.asList(args).subList(0, args.length - 2));
        } catch (NoSuchElementException noScript) {
            Statistics.reset();
        }
        DMLScript.setGlobalExecMode(options.execMode);
    }

    public static void configure(DMLConfig config, Request request) throws Throwable {
        Request blas = request.object("blas");
        String name = (blas == null ? config.getTextValue(DMLConfig.NATIVE_BLAS) : blas.text("name")).trim().toLowerCase();
        String folder = blas == null ? null : blas.text("folder");
        if (folder == null) folder = config.getTextValue(DMLConfig.NATIVE_BLAS_DIR).trim();
        boolean required = blas != null && blas.is("required");
        // The runtime's own use of the library stays off, here and on executors: see NativeBlas.
        config.setTextValue(DMLConfig.NATIVE_BLAS, "none");
        boolean wanted = request.is("patches_blas") && !name.equals("none");
        NativeBlas.begin(wanted ? name : "none", folder, blas != null && !required);
        if (required && !blas().equals(name)) throw new UnsatisfiedLinkError("the runtime could not load " + name);
        StagedBlocks.folder = request.text("staged_in");
        Trees.isOwnScript = request.is("is_own_script");
        Placement.isByBlocks = request.is("places_by_blocks");
        if (Placement.isByBlocks) DMLScript.setGlobalExecMode(Types.ExecMode.HYBRID);
        DMLScript.setGlobalFlags(config);
        Gpus.hideOthers();
        Members.CONFIGURE_CODEGEN.call(null);
        Lineage.resetInternalState();
    }

    public static String blas() {
        return NativeBlas.inUse();
    }

    public static ParserWrapper parser() {
        return ParserFactory.createParser();
    }

    public static void constructLops(DMLTranslator translator, DMLProgram program) {
        translator.constructLops(program);
        translator.rewriteLopDAG(program);
    }

    public static void cleanUp() {
        CommonThreadPool.shutdownAsyncPools();
        FederatedData.clearWorkGroup();
    }

    public static boolean compressesBlocks() {
        return IOUtilFunctions.getCompressionCodec() != null;
    }
}
