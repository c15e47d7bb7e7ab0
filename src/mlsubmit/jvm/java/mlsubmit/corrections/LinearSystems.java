package mlsubmit.corrections;

import org.apache.commons.math3.linear.BlockRealMatrix;
import org.apache.commons.math3.linear.EigenDecomposition;
import org.apache.commons.math3.linear.QRDecomposition;
import org.apache.commons.math3.linear.RRQRDecomposition;
import org.apache.commons.math3.linear.RealMatrix;
import org.apache.sysds.runtime.DMLRuntimeException;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.util.DataConverter;

/**
 * solve() and inv() by the runtime's own method, QR, but with an error for a singular matrix.
 *
 * The runtime's builtins and our own least squares solve normal equations that collinear columns
 * make singular. Any of their many solutions will do there, so their calls are not checked.
 */
public final class LinearSystems {
    private static final String LIBRARIES = "(.*/)?scripts/builtin/\\w+\\.dml|(\\./)*mlsubmit/linear\\.dml";
    /** A column that is this close to those before it has the matrix looked at more closely. */
    private static final double SUSPECT = 1e-8;
    private static final double MOST_RESIDUAL = 1e-4;
    private static final int BALANCING_ROUNDS = 10;

    /** `file` holds the call, and may be null. Places.java puts the inlined calls that lead there in front of it. */
    public static boolean isChecked(String file) {
        return file == null || !file.substring(file.lastIndexOf(0xbb) + 1).matches(LIBRARIES);
    }

    /** A call from an unknown file may be a builtin's, so it fails only if there is no solution. */
    public static MatrixBlock solve(MatrixBlock left, MatrixBlock right, String file) {
        RealMatrix a = real(left);
        RealMatrix b = real(right);
        QRDecomposition qr = new QRDecomposition(a);
        boolean isSingular = isSingular(a, qr);
        if (isSingular && (file != null || !qr.getSolver().isNonSingular())) throw singular("solve");
        RealMatrix x = qr.getSolver().solve(b);
        if (isSingular && a.multiply(x).subtract(b).getFrobeniusNorm() > MOST_RESIDUAL * b.getFrobeniusNorm()) throw singular("solve");
        return DataConverter.convertToMatrixBlock(x.getData());
    }

    public static MatrixBlock invert(MatrixBlock matrix) {
        RealMatrix a = real(matrix);
        QRDecomposition qr = new QRDecomposition(a);
        if (isSingular(a, qr)) throw singular("inv");
        return DataConverter.convertToMatrixBlock(qr.getSolver().getInverse().getData());
    }

    /** Rounding leaves tiny imaginary parts where a matrix is almost symmetric. */
    public static double[] realEigenvalues(EigenDecomposition decomposition) {
        double[] real = decomposition.getRealEigenvalues();
        double largest = 0;
        for (double value : real) largest = Math.max(largest, Math.abs(value));
        for (double imaginary : decomposition.getImagEigenvalues()) {
            if (Math.abs(imaginary) > SUSPECT * largest) throw new DMLRuntimeException("eigen() was given a matrix with complex eigenvalues, which DML cannot hold");
        }
        return real;
    }

    private static DMLRuntimeException singular(String function) {
        return new DMLRuntimeException(function + "() was given a singular matrix: some of its columns are combinations of others");
    }

    private static RealMatrix real(MatrixBlock block) {
        return new BlockRealMatrix(DataConverter.convertToDoubleMatrix(block));
    }

    /** To working precision, whatever the scales of its rows and columns. */
    private static boolean isSingular(RealMatrix a, QRDecomposition qr) {
        RealMatrix r = qr.getR();
        int size = Math.min(a.getRowDimension(), a.getColumnDimension());
        boolean isSuspect = false;
        for (int i = 0; i < size; i++) isSuspect |= Math.abs(r.getEntry(i, i)) <= SUSPECT * r.getColumnVector(i).getLInfNorm();
        if (!isSuspect) return false;
        r = new RRQRDecomposition(balanced(a)).getR();
        for (int i = 0; i < size; i++) {
            if (Math.abs(r.getEntry(i, i)) <= size * Math.ulp(1.0) * Math.abs(r.getEntry(0, 0))) return true;
        }
        return false;
    }

    /** Scaled by powers of two until each row's and each column's largest cell is about 1. */
    private static RealMatrix balanced(RealMatrix a) {
        for (int round = 0; round < 2 * BALANCING_ROUNDS; round++) {
            a = a.transpose();
            for (int i = 0; i < a.getRowDimension(); i++) {
                double largest = a.getRowVector(i).getLInfNorm();
                if (largest > 0) a.setRowVector(i, a.getRowVector(i).mapMultiply(Math.scalb(1.0, -Math.getExponent(largest) / 2)));
            }
        }
        return a;
    }
}
