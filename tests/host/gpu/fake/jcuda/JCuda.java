package jcuda.runtime;

import java.io.FileWriter;

/** Notes each device that the runtime opens in the file FAKE_CUDA_OPENED. */
public class JCuda {
    public static void setExceptionsEnabled(boolean enabled) {}

    public static int cudaGetDeviceProperties(cudaDeviceProp properties, int device) throws Exception {
        String visible = System.getenv("CUDA_VISIBLE_DEVICES");
        FileWriter opened = new FileWriter(System.getenv("FAKE_CUDA_OPENED"), true);
        opened.write((visible == null ? String.valueOf(device) : visible.split(",")[device]) + "\n");
        opened.close();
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
