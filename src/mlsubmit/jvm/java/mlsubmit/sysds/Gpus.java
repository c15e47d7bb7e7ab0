package mlsubmit.sysds;

import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import mlsubmit.driver.Members;
import org.apache.spark.resource.ResourceInformation;
import org.apache.sysds.conf.DMLConfig;
import org.apache.sysds.runtime.controlprogram.context.SparkExecutionContext;

/**
 * In cluster mode, keeps the runtime to the GPUs that the cluster manager gave this driver. Left
 * alone, or given a number that it does not know, the runtime takes every device of the node.
 */
final class Gpus {
    /** The runtime's setting, or none if no GPU was requested. */
    static Map<String, String> settings() throws Throwable {
        Map<String, String> settings = new HashMap<String, String>();
        int wanted = Integer.getInteger("spark.mlsubmit.gpus", 0).intValue();
        if (wanted == 0) return settings;
        // Kubernetes delivers files without their mode.
        new File("mlsubmit-find-gpus.sh").setExecutable(true);
        Object given = SparkExecutionContext.getSparkContextStatic().resources().get("gpu");
        String[] addresses = ((ResourceInformation) given).addresses();
        List<?> known = cudaDevices();
        List<String> numbers = new ArrayList<String>();
        for (int i = 0; i < wanted; i++) {
            if (!known.contains(addresses[i])) {
                throw new IllegalStateException("the cluster gave the driver GPU " + addresses[i]
                    + ", but CUDA offers it " + known + "; declare GPUs by number, and unset CUDA_VISIBLE_DEVICES");
            }
            numbers.add(String.valueOf(known.indexOf(addresses[i])));
        }
        settings.put(DMLConfig.AVAILABLE_GPUS, String.join(",", numbers));
        return settings;
    }

    /** A parfor starts a worker for each device that CUDA counts, and only ours have a context. Call once the runtime has its settings. */
    static void hideOthers() throws Throwable {
        Integer wanted = Integer.getInteger("spark.mlsubmit.gpus");
        if (wanted == null) return;
        Members.COUNT_GPUS.call(null);
        Members.GPU_COUNT.set(null, wanted);
    }

    /** The address of each device, in the order in which CUDA counts them. */
    private static List<?> cudaDevices() throws Throwable {
        int[] count = new int[1];
        Members.CUDA_THROW.call(null, Boolean.TRUE);
        Members.CUDA_INIT.call(null, Integer.valueOf(0));
        Members.CUDA_COUNT.call(null, new Object[] {count});
        String visible = System.getenv("CUDA_VISIBLE_DEVICES");
        if (visible != null) return Arrays.asList(visible.trim().split(" *, *")).subList(0, count[0]);
        List<String> all = new ArrayList<String>();
        for (int i = 0; i < count[0]; i++) all.add(String.valueOf(i));
        return all;
    }
}
