package mlsubmit.driver;

import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * In cluster mode, keeps the runtime to the GPUs that the cluster manager gave this driver. Left
 * alone, or given a number that it does not know, the runtime takes every device of the node.
 */
final class Gpus {
    /** The runtime's setting as a name and a value, or nothing if no GPU was requested. */
    static String[] setting() throws Throwable {
        int wanted = Integer.getInteger("spark.mlsubmit.gpus", 0).intValue();
        if (wanted == 0) return new String[0];
        // Kubernetes delivers files without their mode.
        new File("mlsubmit-find-gpus.sh").setExecutable(true);
        Object context = Reflect.call(Engine.sparkContexts(), "getSparkContextStatic");
        Object given = ((Map) Reflect.call(context, "resources")).get("gpu");
        String[] addresses = (String[]) Reflect.call(given, "addresses");
        List known = cudaDevices();
        List numbers = new ArrayList();
        for (int i = 0; i < wanted; i++) {
            if (!known.contains(addresses[i])) {
                throw new IllegalStateException("the cluster gave the driver GPU " + addresses[i]
                    + ", but CUDA offers it " + known + "; declare GPUs by number, and unset CUDA_VISIBLE_DEVICES");
            }
            numbers.add(String.valueOf(known.indexOf(addresses[i])));
        }
        String prefix = Reflect.runtimePackage.substring(Reflect.runtimePackage.lastIndexOf('.') + 1);
        return new String[] {prefix + ".gpu.availableGPUs", String.join(",", numbers)};
    }

    /** The address of each device, in the order in which CUDA counts them. */
    private static List cudaDevices() throws Throwable {
        Class driver = Class.forName("jcuda.driver.JCudaDriver", true, Thread.currentThread().getContextClassLoader());
        int[] count = new int[1];
        Reflect.call(driver, "setExceptionsEnabled", Boolean.TRUE);
        Reflect.call(driver, "cuInit", Integer.valueOf(0));
        Reflect.call(driver, "cuDeviceGetCount", new Object[] {count});
        String visible = System.getenv("CUDA_VISIBLE_DEVICES");
        if (visible != null) return Arrays.asList(visible.trim().split(" *, *")).subList(0, count[0]);
        List all = new ArrayList();
        for (int i = 0; i < count[0]; i++) all.add(String.valueOf(i));
        return all;
    }
}
