package jcuda.driver;

import jcuda.CudaException;
import jcuda.Pointer;

/** Enough of a driver for the runtime to start. FAKE_CUDA_ERRORS holds UUID=ERROR pairs. */
public class JCudaDriver {
    public static void setExceptionsEnabled(boolean enabled) {}

    public static int cuInit(int flags) {
        String errors = System.getenv("FAKE_CUDA_ERRORS");
        for (String pair : errors == null ? new String[0] : errors.split(",")) {
            if (pair.startsWith(System.getenv("CUDA_VISIBLE_DEVICES") + "=")) {
                throw new CudaException(pair.split("=")[1]);
            }
        }
        return 0;
    }

    public static int cuDeviceGetCount(int[] count) {
        String visible = System.getenv("CUDA_VISIBLE_DEVICES");
        count[0] = visible == null ? 4 : visible.split(",").length;
        return 0;
    }

    public static int cuModuleLoadDataEx(CUmodule module, Pointer image, int n, int[] keys, Pointer values) {
        return 0;
    }
}
