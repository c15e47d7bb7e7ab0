package mlsubmit.sysml;

import java.net.URL;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import mlsubmit.driver.Request;
import org.apache.log4j.Logger;
import org.apache.log4j.PropertyConfigurator;
import org.apache.sysml.api.DMLOptions;
import org.apache.sysml.api.DMLScript;
import org.apache.sysml.conf.DMLConfig;
import org.apache.sysml.hops.Hop;
import org.apache.sysml.parser.DMLProgram;
import org.apache.sysml.parser.DMLTranslator;
import org.apache.sysml.parser.ParserFactory;
import org.apache.sysml.parser.ParserWrapper;
import org.apache.sysml.utils.NativeHelper;

/** What SystemML does in its own way. mlsubmit.sysds.Adapter has the same members. */
public final class Adapter {
    public static final String PACKAGE = "org.apache.sysml";
    public static final boolean READS_COLUMN_NAMES = false;
    public static final double LEAST_DATA_FRACTION = 0.5;

    /** Spark 2's launcher takes its logging down again, and the runtime logs some errors only. */
    public static void prepare() {
        URL defaults = ClassLoader.getSystemResource("org/apache/spark/log4j-defaults.properties");
        if (defaults != null && !Logger.getRootLogger().getAllAppenders().hasMoreElements()) PropertyConfigurator.configure(defaults);
    }

    /** SystemML has none of our hooks, so no seed and no time by line. */
    public static void begin(long seed, Collection<?> timedFiles) {
    }

    public static Object lineTimes() {
        return null;
    }

    public static Object functionNames() {
        return null;
    }

    /** Its messages are all that there is to know about a failure. */
    public static Object failureSite(Throwable thrown, Collection<?> ownFiles, Runnable recompile) {
        return null;
    }

    public static List<Object> places(Hop hop) {
        List<Object> places = new ArrayList<Object>();
        Object[] place = {hop.getFilename(), Integer.valueOf(hop.getBeginLine()), Integer.valueOf(hop.getBeginColumn())};
        if (hop.getFilename() != null && hop.getBeginLine() > 0) places.add(Arrays.asList(place));
        return places;
    }

    /** Spark 2 hands out no GPUs. */
    public static Map<String, String> gpuSettings() {
        return new HashMap<String, String>();
    }

    public static void applyFlags(String[] args, DMLOptions options) {
        DMLScript.STATISTICS = options.stats;
        DMLScript.STATISTICS_COUNT = options.statsCount;
        DMLScript.JMLC_MEM_STATISTICS = options.memStats;
        DMLScript.USE_ACCELERATOR = options.gpu;
        DMLScript.FORCE_ACCELERATOR = options.forceGPU;
        DMLScript.SCRIPT_TYPE = options.scriptType;
        DMLScript.rtplatform = options.execMode;
    }

    /** A native library is used only if the user names one, and then in the runtime's own way. */
    public static void configure(DMLConfig config, Request request) {
        Request blas = request.object("blas");
        boolean required = blas != null && blas.is("required");
        if (required) config.setTextValue(DMLConfig.NATIVE_BLAS, blas.text("name"));
        if (required && blas.text("folder") != null) config.setTextValue(DMLConfig.NATIVE_BLAS_DIR, blas.text("folder"));
        DMLScript.setGlobalFlags(config);
        if (required && !blas().equals(blas.text("name"))) throw new UnsatisfiedLinkError("the runtime could not load " + blas.text("name"));
    }

    public static String blas() {
        boolean used = NativeHelper.CURRENT_NATIVE_BLAS_STATE == NativeHelper.NativeBlasState.SUCCESSFULLY_LOADED_NATIVE_BLAS_AND_IN_USE;
        return used ? NativeHelper.getCurrentBLAS() : "java";
    }

    public static ParserWrapper parser() {
        return ParserFactory.createParser(DMLScript.SCRIPT_TYPE);
    }

    public static void constructLops(DMLTranslator translator, DMLProgram program) {
        translator.constructLops(program);
    }

    public static void cleanUp() {
    }

    public static boolean compressesBlocks() {
        return false;
    }
}
