package mlsubmit.sysds;

import java.util.concurrent.Semaphore;
import org.apache.sysds.hops.OptimizerUtils;
import org.apache.sysds.runtime.data.DenseBlockFP64;
import org.apache.sysds.runtime.matrix.data.DnnParameters;
import org.apache.sysds.runtime.matrix.data.LibMatrixMult;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.utils.NativeHelper;

/**
 * Gives a native library the operations in which it differs from Java's kernels by rounding
 * alone: those on dense, finite doubles that cannot overflow. The corrected runtime offers it the work.
 *
 * The runtime's own switch stays off. With it on, t(X) %*% X fills one triangle, a sparse
 * convolution crashes, 0 * NaN has another value, and single precision reaches the CPU.
 * This class is copied into that runtime, so it can use no other class of ours.
 */
public final class NativeBlas {
    /** The bindings count cells in an int. */
    private static final long MOST_CELLS = 1L << 28;
    /** OpenBLAS has buffers for only so many callers at once. */
    private static final Semaphore CALLERS = new Semaphore(32);

    private static String loaded;
    private static volatile String wanted = "none";
    private static volatile String used = "java";
    private static volatile Thread onlyThread;
    private static String folder;

    /**
     * Call before each script. A library that the user did not ask for is loaded by the first
     * product, and leaves the many small ones of parfor workers and Spark tasks to Java.
     */
    public static void begin(String name, String libraryFolder, boolean isUnasked) {
        wanted = name;
        folder = libraryFolder;
        used = "java";
        onlyThread = isUnasked ? Thread.currentThread() : null;
        if (!isUnasked) isReady();
    }

    public static String inUse() {
        return used;
    }

    private static boolean isReady() {
        if (wanted.equals("none") || onlyThread != null && onlyThread != Thread.currentThread()) return false;
        if (!used.equals("java")) return true;
        if (load("mkl", "mkl_rt") || load("openblas", "openblas")) used = loaded;
        else wanted = "none";
        return !used.equals("java");
    }

    private static boolean load(String name, String file) {
        if (!wanted.equals(name) && !wanted.equals("auto")) return false;
        if (loaded == null && NativeHelper.loadBLAS(folder, file, "")
                && NativeHelper.loadLibraryHelperFromResource("libsystemds_" + name + "-Linux-x86_64.so")) {
            loaded = name;
        }
        return name.equals(loaded);
    }

    public static MatrixBlock matrixMult(MatrixBlock left, MatrixBlock right, MatrixBlock result, boolean isFixed, int threads) {
        int rows = left.getNumRows();
        int inner = left.getNumColumns();
        int columns = right.getNumColumns();
        // With a vector, checking the operands costs as much as the product.
        if (isFixed || rows == 1 || inner == 1 || columns == 1 || inner != right.getNumRows()) return null;
        if (!isDense(left) || !isDense(right) || !enter((long) rows * columns)) return null;
        try {
            threads = OptimizerUtils.getConstrainedNumThreads(threads);
            if (!isBounded(left, threads) || !isBounded(right, threads)) return null;
            if (result == null) result = new MatrixBlock();
            double[] out = allocate(result, rows, columns);
            return finish(result, NativeHelper.dmmdd(left.getDenseBlockValues(), right.getDenseBlockValues(), out, rows, inner, columns, threads));
        } finally {
            CALLERS.release();
        }
    }

    public static MatrixBlock matrixMultTransposeSelf(MatrixBlock in, MatrixBlock result, boolean isLeft, boolean isWhole) {
        return isWhole ? matrixMultTransposeSelf(in, result, isLeft, 1) : null;
    }

    public static MatrixBlock matrixMultTransposeSelf(MatrixBlock in, MatrixBlock result, boolean isLeft, int threads) {
        int rows = in.getNumRows();
        int columns = in.getNumColumns();
        int size = isLeft ? columns : rows;
        if (rows == 1 || columns == 1 || !isDense(in) || !enter((long) size * size)) return null;
        try {
            threads = OptimizerUtils.getConstrainedNumThreads(threads);
            if (!isBounded(in, threads)) return null;
            long count = NativeHelper.tsmm(in.getDenseBlockValues(), allocate(result, size, size), rows, columns, isLeft, threads);
            return finish(result, count < 0 ? count : LibMatrixMult.copyUpperToLowerTriangle(result));
        } finally {
            CALLERS.release();
        }
    }

    public static MatrixBlock conv2d(MatrixBlock input, MatrixBlock filter, MatrixBlock result, DnnParameters p) {
        return convolve('c', input, filter, result, p);
    }

    public static MatrixBlock conv2dBackwardFilter(MatrixBlock input, MatrixBlock errors, MatrixBlock result, DnnParameters p) {
        return convolve('f', input, errors, result, p);
    }

    public static MatrixBlock conv2dBackwardData(MatrixBlock filter, MatrixBlock errors, MatrixBlock result, DnnParameters p) {
        return convolve('d', filter, errors, result, p);
    }

    private static MatrixBlock convolve(char kind, MatrixBlock first, MatrixBlock second, MatrixBlock result, DnnParameters p) {
        MatrixBlock bias = kind == 'c' ? p.bias : null;
        if (!isDense(first) || !isDense(second) || bias != null && !isDense(bias) || !hasCells(result) || !isConsistent(kind, first, second, result, p)) return null;
        int threads = OptimizerUtils.getConstrainedNumThreads(p.numThreads);
        if (!enter(Math.max(result.getLength(), (long) threads * p.C * p.R * p.S * Math.max(p.K, p.P * p.Q)))) return null;
        try {
            // These run one library thread for each image.
            if (!isBounded(first, 1) || !isBounded(second, 1) || bias != null && !isBounded(bias, 1)) return null;
            double[] a = first.getDenseBlockValues();
            double[] b = second.getDenseBlockValues();
            double[] out = result.getDenseBlockValues();
            long count;
            if (kind == 'f') {
                count = NativeHelper.conv2dBackwardFilterDense(a, b, out,
                    p.N, p.C, p.H, p.W, p.K, p.R, p.S, p.stride_h, p.stride_w, p.pad_h, p.pad_w, p.P, p.Q, threads);
            } else if (kind == 'd') {
                count = NativeHelper.conv2dBackwardDataDense(a, b, out,
                    p.N, p.C, p.H, p.W, p.K, p.R, p.S, p.stride_h, p.stride_w, p.pad_h, p.pad_w, p.P, p.Q, threads);
            } else if (bias == null) {
                count = NativeHelper.conv2dDense(a, b, out,
                    p.N, p.C, p.H, p.W, p.K, p.R, p.S, p.stride_h, p.stride_w, p.pad_h, p.pad_w, p.P, p.Q, threads);
            } else {
                count = NativeHelper.dconv2dBiasAddDense(a, bias.getDenseBlockValues(), b, out,
                    p.N, p.C, p.H, p.W, p.K, p.R, p.S, p.stride_h, p.stride_w, p.pad_h, p.pad_w, p.P, p.Q, threads);
            }
            return finish(result, count);
        } finally {
            CALLERS.release();
        }
    }

    /** The library checks no bounds. Java's kernel will say what is wrong with any other shapes. */
    private static boolean isConsistent(char kind, MatrixBlock first, MatrixBlock second, MatrixBlock result, DnnParameters p) {
        long height = p.H + 2L * p.pad_h - p.R;
        long width = p.W + 2L * p.pad_w - p.S;
        return p.stride_h > 0 && p.stride_w > 0 && p.pad_h >= 0 && p.pad_w >= 0 && height >= 0 && width >= 0
            && p.P == height / p.stride_h + 1 && p.Q == width / p.stride_w + 1
            && hasShape(kind == 'd' ? result : first, p.N, (long) p.C * p.H * p.W)
            && hasShape(kind == 'c' ? second : kind == 'd' ? first : result, p.K, (long) p.C * p.R * p.S)
            && hasShape(kind == 'c' ? result : second, p.N, (long) p.K * p.P * p.Q)
            && (p.bias == null || hasShape(p.bias, p.K, 1L));
    }

    private static boolean hasShape(MatrixBlock block, int rows, long columns) {
        return block.getNumRows() == rows && block.getNumColumns() == columns;
    }

    /** If this is true, the caller must release CALLERS. */
    private static boolean enter(long cells) {
        if (cells >= MOST_CELLS || !isReady()) return false;
        CALLERS.acquireUninterruptibly();
        return true;
    }

    private static boolean isDense(MatrixBlock block) {
        return hasCells(block) && !block.isEmptyBlock(false);
    }

    /** One plain array of doubles: not sparse, compressed, deduplicated or cut into several. */
    private static boolean hasCells(MatrixBlock block) {
        if (((Object) block).getClass() != MatrixBlock.class || block.isInSparseFormat()) return false;
        Object cells = block.getDenseBlock();
        return cells != null && cells.getClass() == DenseBlockFP64.class;
    }

    /**
     * False for a NaN or an infinity. No sum of products exceeds the product of its operands'
     * norms, so with these bounds none overflows, in whatever order it is added up.
     */
    private static boolean isBounded(MatrixBlock block, int threads) {
        double[] cells = block.getDenseBlockValues();
        double[] squares = new double[1];
        return NativeHelper.dmmdd(cells, cells, squares, 1, (int) block.getLength(), 1, threads) >= 0 && squares[0] < 1e300;
    }

    private static double[] allocate(MatrixBlock result, int rows, int columns) {
        result.reset(rows, columns, false);
        result.allocateDenseBlock();
        return result.getDenseBlockValues();
    }

    /** A negative count of non-zeros is the library's failure. */
    private static MatrixBlock finish(MatrixBlock result, long count) {
        if (count < 0) {
            allocate(result, result.getNumRows(), result.getNumColumns());
            return null;
        }
        if (count < result.getLength()) {
            // Java's sums start at +0. A library that starts with the first product can end at -0.
            double[] cells = result.getDenseBlockValues();
            for (int i = 0; i < cells.length; i++) {
                if (cells[i] == 0) cells[i] = 0;
            }
        }
        result.setNonZeros(count);
        result.examSparsity();
        return result;
    }
}
