package jcuda.jcudnn;

public class JCudnn {
    public static void setExceptionsEnabled(boolean enabled) {}
}
