package jcuda.jcublas;

public class JCublas2 {
    public static void setExceptionsEnabled(boolean enabled) {}

    public static int cublasCreate(cublasHandle handle) { return 0; }
}
