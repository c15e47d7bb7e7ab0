package mlsubmit.sysds;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.util.UtilFunctions;

/**
 * Reads a dense matrix of one column of blocks, as tables/blocks.py stages it, straight into its place.
 * The runtime's reader would copy each block three times, and count its non-zeros twice.
 */
public final class StagedBlocks {
    private static final int BLOCK = 1000;
    private static final int DENSE = 3;
    /** A marker, the record's and the key's lengths, the block's row and column, its shape and its encoding. */
    private static final int HEAD = 20 + 4 + 4 + 16 + 8 + 1;

    /** Where the job's inputs are staged, or null. */
    static volatile String folder;

    /** Null for any other file, which is then for the runtime to read. */
    public static MatrixBlock read(String path, long rows, long columns, int blockSize, long nonZeros) throws IOException {
        File file = new File(path);
        boolean isDense = nonZeros < 0 || !MatrixBlock.evalSparseFormatInMemory(rows, columns, nonZeros);
        boolean fits = blockSize == BLOCK && columns <= BLOCK && rows * columns < Integer.MAX_VALUE - BLOCK;
        // A link leads to a user's own file, which may have a checksum.
        boolean isStaged = folder != null && path.startsWith(folder + "/") && file.isFile() && !Files.isSymbolicLink(file.toPath());
        if (!(isDense && fits && isStaged)) return null;
        // The file's own head ends where the first block's marker would.
        long start = file.length() - (rows + BLOCK - 1) / BLOCK * HEAD - 8 * rows * columns;
        if (start < 0) return null;
        MatrixBlock matrix = new MatrixBlock((int) rows, (int) columns, false);
        matrix.allocateDenseBlock();
        double[] cells = matrix.getDenseBlockValues();
        ByteBuffer record = ByteBuffer.allocateDirect(HEAD + 8 * BLOCK * (int) columns);
        RandomAccessFile opened = new RandomAccessFile(file, "r");
        try {
            opened.seek(start);
            FileChannel channel = opened.getChannel();
            int found = 0;
            for (int top = 0; top < rows; top += BLOCK) {
                int height = (int) Math.min(BLOCK, rows - top);
                record.position(0);
                record.limit(HEAD + 8 * height * (int) columns);
                while (record.hasRemaining()) {
                    if (channel.read(record) < 0) return null;
                }
                boolean isExpected = record.getLong(28) == top / BLOCK + 1 && record.getLong(36) == 1L
                    && record.getInt(44) == height && record.getInt(48) == columns && record.get(52) == DENSE;
                if (!isExpected) return null;
                record.position(HEAD);
                record.asDoubleBuffer().get(cells, top * (int) columns, height * (int) columns);
                found += UtilFunctions.computeNnz(cells, top * (int) columns, height * (int) columns);
            }
            matrix.setNonZeros(found);
            matrix.examSparsity();
        } finally {
            opened.close();
        }
        return matrix;
    }
}
