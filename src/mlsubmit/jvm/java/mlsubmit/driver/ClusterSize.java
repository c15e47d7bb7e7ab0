package mlsubmit.driver;

import mlsubmit.sysds.Adapter;
import org.apache.sysds.runtime.controlprogram.context.SparkExecutionContext;

/** The optimiser starts a SparkContext just to count cores; on a local master we know them. */
final class ClusterSize {
    /** 0 threads means one to a core. */
    static void preset(int threads) throws Throwable {
        Members.CLUSTER_SIZE.set(null, of(1, threads > 0 ? threads : Runtime.getRuntime().availableProcessors()));
    }

    /** For the probe. Given these properties, the runtime works its own out without a context. */
    static boolean equalsTheRuntimes() throws Throwable {
        System.setProperty("spark.executor.instances", "2");
        System.setProperty("spark.default.parallelism", "7");
        Object real = Members.values(SparkExecutionContext.getSparkClusterConfig());
        return real.equals(Members.values(of(2, 7)));
    }

    /** With Spark's default memory settings. Only the probe lowers the room for broadcasts. */
    private static Object of(int executors, int threads) throws Throwable {
        Object size = Members.ALLOCATE.call(Members.UNSAFE.get(null), SparkExecutionContext.SparkClusterConfig.class);
        Members.SIZE_IS_FINAL.set(size, Boolean.TRUE);
        Members.SIZE_THREADS.set(size, Integer.valueOf(threads));
        Members.SIZE_EXECUTORS.set(size, Integer.valueOf(executors));
        Members.SIZE_MEMORY.set(size, Long.valueOf((1024L - 300L) << 20));
        Members.SIZE_LEAST_DATA.set(size, Double.valueOf(Adapter.LEAST_DATA_FRACTION));
        Members.SIZE_MOST_DATA.set(size, Double.valueOf(0.6));
        double storage = Double.parseDouble(System.getProperty("spark.memory.storageFraction", "0.5"));
        Members.SIZE_BROADCASTS.set(size, Double.valueOf(0.6 * 0.35 * (storage / 0.5)));
        return size;
    }
}
