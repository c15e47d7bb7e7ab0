package mlsubmit.sysds;

import mlsubmit.corrections.Hops;
import org.apache.sysds.hops.Hop;

/**
 * What -exec spark means for a model's script. The table goes to Spark, as it would if it were too large
 * for the driver. What fits one block, such as coefficients, gains nothing there and stays in the driver.
 */
public final class Placement {
    static volatile boolean isByBlocks;

    public static boolean needsSpark(Hop operation) {
        if (!isByBlocks) return false;
        for (int i = 0; Hops.input(operation, i) != null; i++) {
            if (hasSeveralBlocks(Hops.input(operation, i))) return true;
        }
        return hasSeveralBlocks(operation);
    }

    private static boolean hasSeveralBlocks(Hop hop) {
        return Math.max(hop.getDim1(), hop.getDim2()) > 1000;
    }
}
