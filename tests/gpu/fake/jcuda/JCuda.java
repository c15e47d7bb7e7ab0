package jcuda.runtime;

/** Prints each device that the runtime opens, as if the script had. */
public class JCuda {
    public static void setExceptionsEnabled(boolean enabled) {}

    public static int cudaGetDeviceProperties(cudaDeviceProp properties, int device) {
        String visible = System.getenv("CUDA_VISIBLE_DEVICES");
        System.out.println("opened " + (visible == null ? "device " + device : visible.split(",")[device]));
        return 0;
    }

    public static int cudaSetDevice(int device) { return 0; }

    public static int cudaSetDeviceFlags(int flags) { return 0; }

    public static int cudaMemGetInfo(long[] free, long[] total) {
        free[0] = 1L << 28;
        total[0] = 1L << 28;
        return 0;
    }
}
