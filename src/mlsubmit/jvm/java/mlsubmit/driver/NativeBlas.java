package mlsubmit.driver;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;

/**
 * Makes the runtime's native BLAS safe to use. In SystemDS 3.2 to 3.4 a native t(X) %*% X fills
 * only the upper triangle, which silently ruins lm, pca and their like, and a product inside a
 * Spark task asks a null for its length. Both calls are in one class, which is loaded with them
 * pointed here.
 */
public final class NativeBlas {
    private static final String CALLER = "org.apache.sysds.runtime.matrix.data.LibMatrixNative";
    private static final int UTF8 = 1, LONG = 5, DOUBLE = 6, CLASS = 7, METHOD = 10, MEMBER = 12;
    private static final int INVOKE_VIRTUAL = 0xb6, INVOKE_STATIC = 0xb8;
    /** The size of each kind of constant in a class file, by its tag. */
    private static final int[] SIZES = {0, 2, 0, 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2};
    private static final int POOL_START = 10;
    private static boolean mended;

    public static long tsmm(double[] in, double[] out, int rows, int columns, boolean left, int threads) throws Exception {
        Method real = Class.forName("org.apache.sysds.utils.NativeHelper").getMethod("tsmm",
            new Class[] {double[].class, double[].class, Integer.TYPE, Integer.TYPE, Boolean.TYPE, Integer.TYPE});
        Object[] args = {in, out, Integer.valueOf(rows), Integer.valueOf(columns), Boolean.valueOf(left), Integer.valueOf(threads)};
        if (((Long) real.invoke(null, args)).longValue() < 0) return -1;
        int size = left ? columns : rows;
        long nonZeros = 0;
        for (int i = 0; i < size; i++) {
            for (int j = 0; j <= i; j++) {
                out[i * size + j] = out[j * size + i];
                if (out[i * size + j] != 0) nonZeros += i == j ? 1 : 2;
            }
        }
        return nonZeros;
    }

    /** With no block for the result, the answer sends the product down the Java path. */
    public static long getLength(Object block) throws Exception {
        if (block == null) return (long) Integer.MAX_VALUE;
        return ((Long) block.getClass().getMethod("getLength", new Class[0]).invoke(block, new Object[0])).longValue();
    }

    /** Must come before the first product. If it throws, native BLAS must not be used. */
    static void mend(ClassLoader runtime) throws Exception {
        if (mended) return;
        // On Spark 4 the runtime's loader cannot see our JAR, so it gets its own copy of this class.
        if (NativeBlas.class.getClassLoader() != runtime) define(runtime, "mlsubmit.driver.NativeBlas", read(NativeBlas.class.getClassLoader(), "mlsubmit.driver.NativeBlas"));
        define(runtime, CALLER, redirected(read(runtime, CALLER)));
        mended = true;
    }

    private static byte[] redirected(byte[] original) throws IOException {
        ByteBuffer file = ByteBuffer.wrap(original);
        int count = file.getChar(POOL_START - 2);
        int[] starts = new int[count];
        int end = POOL_START;
        for (int i = 1; i < count; i++) {
            int tag = original[end];
            starts[i] = end + 1;
            end += 1 + SIZES[tag] + (tag == UTF8 ? (int) file.getChar(end + 1) : 0);
            if (tag == LONG || tag == DOUBLE) i++;
        }
        // Five constants are added: this class's name and itself, getLength's name, type and pair.
        for (int i = 1; i < count; i++) {
            if (starts[i] == 0 || original[starts[i] - 1] != METHOD) continue;
            int member = starts[file.getChar(starts[i] + 2)];
            String method = text(original, starts[file.getChar(member)]) + text(original, starts[file.getChar(member + 2)]);
            if (method.equals("tsmm([D[DIIZI)J")) file.putChar(starts[i], (char) (count + 1));
            if (method.equals("getLength()J")) {
                file.putChar(starts[i], (char) (count + 1));
                file.putChar(starts[i] + 2, (char) (count + 4));
                for (int at = end; at < original.length - 2; at++) {
                    if (original[at] == (byte) INVOKE_VIRTUAL && (int) file.getChar(at + 1) == i) original[at] = (byte) INVOKE_STATIC;
                }
            }
        }
        file.putChar(POOL_START - 2, (char) (count + 5));
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.write(original, 0, end);
        out.writeByte(UTF8);
        out.writeUTF("mlsubmit/driver/NativeBlas");
        out.writeByte(CLASS);
        out.writeShort(count);
        out.writeByte(UTF8);
        out.writeUTF("getLength");
        out.writeByte(UTF8);
        out.writeUTF("(Ljava/lang/Object;)J");
        out.writeByte(MEMBER);
        out.writeShort(count + 2);
        out.writeShort(count + 3);
        out.write(original, end, original.length - end);
        return bytes.toByteArray();
    }

    private static String text(byte[] file, int start) throws IOException {
        return new DataInputStream(new ByteArrayInputStream(file, start, file.length - start)).readUTF();
    }

    private static byte[] read(ClassLoader loader, String name) throws IOException {
        InputStream in = loader.getResourceAsStream(name.replace('.', '/') + ".class");
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        org.apache.hadoop.io.IOUtils.copyBytes(in, bytes, 65536, true);
        return bytes.toByteArray();
    }

    private static void define(ClassLoader loader, String name, byte[] bytes) throws Exception {
        Method define = ClassLoader.class.getDeclaredMethod("defineClass",
            new Class[] {String.class, byte[].class, Integer.TYPE, Integer.TYPE});
        define.setAccessible(true);
        define.invoke(loader, new Object[] {name, bytes, Integer.valueOf(0), Integer.valueOf(bytes.length)});
    }
}
