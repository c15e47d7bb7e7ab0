import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;

/**
 * Makes the runtime's native BLAS give right answers. In SystemDS 3.2 to 3.4 a native t(X) %*% X
 * fills only the upper triangle, which silently ruins lm, pca and their like. So the one class
 * that makes that call is loaded with the call pointed here, where the other half is filled in.
 */
public final class NativeBlas {
    private static final String CALLER = "org.apache.sysds.runtime.matrix.data.LibMatrixNative";
    private static final String SIGNATURE = "([D[DIIZI)J";
    private static final int UTF8 = 1, LONG = 5, DOUBLE = 6, CLASS = 7, METHOD = 10;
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

    /** Must come before the first product. If it throws, native BLAS must not be used. */
    static void mend(ClassLoader runtime) throws Exception {
        if (mended) return;
        // On Spark 4 the runtime's loader cannot see our JAR, so it gets its own copy of this class.
        if (NativeBlas.class.getClassLoader() != runtime) define(runtime, "NativeBlas", read(NativeBlas.class.getClassLoader(), "NativeBlas"));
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
        for (int i = 1; i < count; i++) {
            if (starts[i] == 0 || original[starts[i] - 1] != METHOD) continue;
            int member = starts[file.getChar(starts[i] + 2)];
            String name = text(original, starts[file.getChar(member)]);
            if (name.equals("tsmm") && text(original, starts[file.getChar(member + 2)]).equals(SIGNATURE)) {
                file.putChar(starts[i], (char) (count + 1));
            }
        }
        file.putChar(POOL_START - 2, (char) (count + 2));
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.write(original, 0, end);
        out.writeByte(UTF8);
        out.writeUTF("NativeBlas");
        out.writeByte(CLASS);
        out.writeShort(count);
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
