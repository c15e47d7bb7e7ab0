package jcuda.jcusparse;

public class JCusparse {
    public static void setExceptionsEnabled(boolean enabled) {}
}
