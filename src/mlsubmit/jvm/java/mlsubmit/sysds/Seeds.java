package mlsubmit.sysds;

import java.util.SplittableRandom;
import org.apache.sysds.runtime.controlprogram.context.ExecutionContext;
import org.apache.sysds.runtime.instructions.cp.IntObject;
import org.apache.sysds.runtime.instructions.cp.ScalarObject;

/**
 * The seeds of rand() and sample() calls that have none. They are drawn in turn from the job's seed.
 * Each iteration of a parfor has a series of its own, so it does not matter which worker runs it.
 */
public final class Seeds {
    private static final ThreadLocal<Object> SERIES = new ThreadLocal<Object>();
    /** With a loop's variable, the name under which the loop's seed reaches its workers. */
    private static final String OF_LOOP = "_seed_";

    public static void begin(long seed) {
        SERIES.set(new SplittableRandom(seed));
    }

    /** Never negative, as -1 means that there is no seed. */
    public static long next() {
        if (SERIES.get() == null) SERIES.set(new SplittableRandom());
        return ((SplittableRandom) SERIES.get()).nextLong() >>> 1;
    }

    public static void beginLoop(ExecutionContext context, String variable) {
        context.setVariable(OF_LOOP + variable, new IntObject(next()));
    }

    public static void beginIteration(ExecutionContext context, String variable) {
        long seed = ((ScalarObject) context.getVariable(OF_LOOP + variable)).getLongValue();
        begin(seed + ((ScalarObject) context.getVariable(variable)).getLongValue());
    }

    public static void endLoop(ExecutionContext context, String variable) {
        begin(~((ScalarObject) context.removeVariable(OF_LOOP + variable)).getLongValue());
    }
}
