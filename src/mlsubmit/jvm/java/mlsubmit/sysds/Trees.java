package mlsubmit.sysds;

import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.sysds.runtime.DMLRuntimeException;
import org.apache.sysds.runtime.controlprogram.context.ExecutionContext;
import org.apache.sysds.runtime.instructions.cp.ScalarObject;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.util.DataConverter;

/**
 * The body of `grow_in_java` in scripts/mlsubmit/trees.dml, which describes the arguments and the result.
 * Each node finds its split from a histogram of each column that it tries.
 */
public final class Trees {
    private static final int BINS = 128;
    /** A node's row has these, and then its means. */
    private static final int IS_ROOT = 0, COLUMN = 1, CUT = 2, TO_LEFT = 3, GAIN = 4, MEANS = 5;

    static volatile boolean isOwnScript;

    /** By column and row, the number of cuts below the cell. */
    private final byte[][] bins;
    private final double[] y;
    private final double[] weights;
    private final int classes;
    /** How many means a node has: one for each class, or just one for numbers and for two classes. */
    private final int width;
    private final int tried;
    private final int maxDepth;
    private final double minLeaf;
    private final double rate;

    /** A user's function may have any name. The compiler adds to that of a copy. */
    public static boolean replaces(String function) {
        return isOwnScript && function != null && function.startsWith("grow_in_java");
    }

    public static void run(ExecutionContext call) {
        final Trees forest = new Trees(call);
        final double[][] trees = new double[(int) number(call, "count")][];
        final long seed = (long) number(call, "seed");
        final AtomicInteger next = new AtomicInteger();
        final Throwable[] failure = new Throwable[1];
        Thread[] threads = new Thread[(int) Math.min(number(call, "threads"), trees.length)];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread() {
                public void run() {
                    try {
                        for (int tree = next.getAndIncrement(); tree < trees.length; tree = next.getAndIncrement()) {
                            trees[tree] = new Tree(forest, seed + tree).grown();
                        }
                    } catch (Throwable e) {
                        failure[0] = e;
                    }
                }
            };
            threads[i].start();
        }
        try {
            for (Thread thread : threads) thread.join();
        } catch (InterruptedException e) {
            throw new DMLRuntimeException(e);
        }
        if (failure[0] != null) throw new IllegalStateException(failure[0]);
        call.setVariable("nodes", ExecutionContext.createMatrixObject(stacked(trees, MEANS + forest.width)));
    }

    private Trees(ExecutionContext call) {
        bins = binned(matrix(call, "X"), DataConverter.convertToDoubleMatrix(matrix(call, "cuts")));
        y = DataConverter.convertToDoubleVector(matrix(call, "y"));
        weights = DataConverter.convertToDoubleVector(matrix(call, "w"));
        classes = (int) number(call, "classes");
        width = classes > 2 ? classes : 1;
        tried = (int) number(call, "tried");
        maxDepth = (int) number(call, "max_depth");
        minLeaf = number(call, "min_leaf") * (1 - 1e-6);
        rate = number(call, "rate");
    }

    private static MatrixBlock matrix(ExecutionContext call, String name) {
        Object block = call.getMatrixObject(name).acquireReadAndRelease();
        return (MatrixBlock) block;
    }

    private static double number(ExecutionContext call, String name) {
        return ((ScalarObject) call.getVariable(name)).getDoubleValue();
    }

    private static byte[][] binned(MatrixBlock cells, double[][] cuts) {
        byte[][] bins = new byte[cuts.length][cells.getNumRows()];
        for (int row = 0; row < cells.getNumRows(); row++) {
            for (int column = 0; column < cuts.length; column++) {
                double cell = cells.getDouble(row, column);
                int below = 0;
                for (int step = BINS / 2; step > 0; step /= 2) below += cell > cuts[column][below + step - 1] ? step : 0;
                bins[column][row] = (byte) below;
            }
        }
        return bins;
    }

    private static MatrixBlock stacked(double[][] trees, int columns) {
        int rows = 0;
        for (double[] tree : trees) rows += tree.length / columns;
        MatrixBlock all = new MatrixBlock(rows, columns, false);
        all.allocateDenseBlock();
        int row = 0;
        for (double[] tree : trees) {
            for (int at = 0; at < tree.length; at += columns) all.getDenseBlock().set(row++, Arrays.copyOfRange(tree, at, at + columns));
        }
        all.recomputeNonZeros();
        return all;
    }

    private static final class Tree {
        private final Trees forest;
        private final SplittableRandom random;
        private final int[] columns;
        /** Of each drawn row, with a node's rows next to each other: its number, its weight, its mean's place and its weighted value. */
        private final int[] rows;
        private final double[] weights;
        private final int[] slots;
        private final double[] values;
        private final double[] binWeights = new double[BINS];
        private final double[] binSums;
        private double[] nodes = new double[0];
        /** For each node, its first row, the end of its rows, and its depth. */
        private int[] spans = new int[0];
        private int count;
        private int bestColumn;
        private int bestCut;
        private double bestGain;

        Tree(Trees forest, long seed) {
            this.forest = forest;
            random = new SplittableRandom(seed);
            columns = new int[forest.bins.length];
            for (int i = 0; i < columns.length; i++) columns[i] = i;
            binSums = new double[BINS * forest.width];
            byte[] draws = new byte[forest.y.length];
            double none = Math.exp(-forest.rate);
            int drawn = 0;
            for (int row = 0; row < draws.length; row++) {
                for (double product = random.nextDouble(); product > none; product *= random.nextDouble()) draws[row]++;
                if (draws[row] > 0) drawn++;
            }
            if (drawn == 0) draws[drawn++] = 1;
            rows = new int[drawn];
            weights = new double[drawn];
            slots = new int[drawn];
            values = new double[drawn];
            for (int row = 0, at = 0; row < draws.length; row++) {
                if (draws[row] == 0) continue;
                rows[at] = row;
                weights[at] = draws[row] * forest.weights[row];
                slots[at] = forest.classes > 2 ? (int) forest.y[row] - 1 : 0;
                values[at] = weights[at] * (forest.classes > 2 ? 1 : forest.y[row]);
                at++;
            }
        }

        double[] grown() {
            add(0, rows.length, 0);
            nodes[IS_ROOT] = 1;
            for (int node = 0; node < count; node++) settle(node, spans[3 * node], spans[3 * node + 1], spans[3 * node + 2]);
            return Arrays.copyOf(nodes, count * (MEANS + forest.width));
        }

        private void add(int first, int end, int depth) {
            if (3 * count == spans.length) {
                spans = Arrays.copyOf(spans, 3 * (2 * count + 1));
                nodes = Arrays.copyOf(nodes, (MEANS + forest.width) * (2 * count + 1));
            }
            spans[3 * count] = first;
            spans[3 * count + 1] = end;
            spans[3 * count + 2] = depth;
            count++;
        }

        private void settle(int node, int first, int end, int depth) {
            int at = node * (MEANS + forest.width);
            double weight = 0;
            double[] means = new double[forest.width];
            boolean isMixed = false;
            for (int i = first; i < end; i++) {
                weight += weights[i];
                means[slots[i]] += values[i];
                isMixed |= forest.y[rows[i]] != forest.y[rows[first]];
            }
            for (int slot = 0; slot < means.length; slot++) means[slot] /= weight;
            System.arraycopy(means, 0, nodes, at + MEANS, means.length);
            if (!isMixed || depth >= forest.maxDepth || weight < 2 * forest.minLeaf) return;
            bestColumn = -1;
            bestGain = 1e-14;
            // A node whose columns do not help tries others.
            for (int i = 0; i < columns.length && (i < forest.tried || bestColumn < 0); i++) {
                int other = i + random.nextInt(columns.length - i);
                int column = columns[other];
                columns[other] = columns[i];
                columns[i] = column;
                fillHistogram(forest.bins[column], first, end);
                tryCuts(column, weight, means);
            }
            if (bestColumn < 0) return;
            nodes[at + COLUMN] = bestColumn + 1;
            nodes[at + CUT] = bestCut + 1;
            nodes[at + TO_LEFT] = count - node;
            nodes[at + GAIN] = bestGain * weight;
            int middle = partition(forest.bins[bestColumn], first, end);
            add(first, middle, depth + 1);
            add(middle, end, depth + 1);
        }

        private void fillHistogram(byte[] bins, int first, int end) {
            int width = forest.width;
            for (int i = first; i < end; i++) {
                int bin = bins[rows[i]];
                binWeights[bin] += weights[i];
                binSums[bin * width + slots[i]] += values[i];
            }
        }

        /** Empties the histogram as it goes. A cut lies halfway between two bins that have rows. */
        private void tryCuts(int column, double weight, double[] means) {
            double[] deviations = new double[means.length];
            double left = 0;
            double squares = 0;
            for (int bin = 0, last = -1; bin < BINS; bin++) {
                if (binWeights[bin] == 0) continue;
                double right = weight - left;
                if (last >= 0 && Math.min(left, right) >= forest.minLeaf && squares > bestGain * left * right) {
                    bestGain = squares / (left * right);
                    bestColumn = column;
                    bestCut = (last + bin - 1) / 2;
                }
                squares = 0;
                for (int slot = 0; slot < means.length; slot++) {
                    deviations[slot] += binSums[bin * means.length + slot] - binWeights[bin] * means[slot];
                    squares += deviations[slot] * deviations[slot];
                    binSums[bin * means.length + slot] = 0;
                }
                left += binWeights[bin];
                binWeights[bin] = 0;
                last = bin;
            }
        }

        /** Moves the left child's rows to the front, and returns where they end. */
        private int partition(byte[] bins, int first, int end) {
            int middle = first;
            for (int i = first; i < end; i++) {
                if (bins[rows[i]] > bestCut) continue;
                swap(rows, i, middle);
                swap(slots, i, middle);
                swap(weights, i, middle);
                swap(values, i, middle++);
            }
            return middle;
        }

        private static void swap(int[] items, int i, int j) {
            int item = items[i];
            items[i] = items[j];
            items[j] = item;
        }

        private static void swap(double[] items, int i, int j) {
            double item = items[i];
            items[i] = items[j];
            items[j] = item;
        }
    }
}
