package mlsubmit.corrections;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.sysds.hops.AggBinaryOp;
import org.apache.sysds.hops.DataGenOp;
import org.apache.sysds.hops.DataOp;
import org.apache.sysds.hops.FunctionOp;
import org.apache.sysds.hops.Hop;
import org.apache.sysds.hops.IndexingOp;
import org.apache.sysds.parser.StatementBlock;
import org.apache.sysds.runtime.controlprogram.LocalVariableMap;
import org.apache.sysds.runtime.controlprogram.caching.MatrixObject;

/**
 * A loop may update a matrix in place only if nothing else holds its cells. Many operations return
 * their operand's own cells where they find nothing to change: t() of a vector, replace(), X + zeros.
 */
@SuppressWarnings({"rawtypes", "unchecked"})
public final class Sharing {
    /** Whether one of these blocks may hand the matrix's cells to a function, a list or another variable. */
    public static boolean isShared(List blocks, String name) {
        Set seen = new HashSet();
        Set traced = new HashSet();
        ArrayList pending = new ArrayList();
        for (Object block : blocks) {
            if (((StatementBlock) block).getHops() != null) pending.addAll(((StatementBlock) block).getHops());
        }
        while (!pending.isEmpty()) {
            Hop hop = (Hop) pending.remove(pending.size() - 1);
            if (!seen.add(hop)) continue;
            pending.addAll(hop.getInput());
            boolean isRenamed = hop instanceof DataOp && hop.getOpString().startsWith("TWrite") && !name.equals(hop.getName());
            boolean isCall = hop instanceof FunctionOp || hop.getOpString().equals("m(eval)");
            if ((isRenamed || isCall) && mayGet(hop, name, traced)) return true;
        }
        return false;
    }

    /** Whether a parfor reads one of its results' first values under a name that is not a result. */
    public static boolean hasOtherReader(Object matrix, LocalVariableMap variables, StatementBlock loop, List results) {
        for (Object name : loop.variablesRead().getVariableNames()) {
            boolean isResult = false;
            for (Object result : results) isResult |= name.equals(result.toString());
            if (!isResult && variables.get((String) name) == matrix) return true;
        }
        return false;
    }

    /** The matrix that a result began as may live on under another name. */
    public static void endUpdates(LocalVariableMap variables, List results) {
        for (Object result : results) {
            Object value = variables.get(result.toString());
            if (value instanceof MatrixObject) ((MatrixObject) value).setUpdateType(MatrixObject.UpdateType.COPY);
        }
    }

    public static boolean isVariable(Hop hop) {
        return hop instanceof DataOp && hop.getOpString().startsWith("TRead");
    }

    /** Whether an operand may be that matrix's cells. Those in `traced` are known not to be. */
    private static boolean mayGet(Hop hop, String name, Set traced) {
        for (Object each : hop.getInput()) {
            Hop operand = (Hop) each;
            if (isVariable(operand) && name.equals(operand.getName())) return true;
            if (traced.add(operand) && !isNew(operand) && mayGet(operand, name, traced)) return true;
        }
        return false;
    }

    /** Other operations go over all the cells anyway, so one more copy costs them little. */
    private static boolean isNew(Hop hop) {
        if (Hops.isScalar(hop) || hop instanceof IndexingOp && Hops.isMatrix(hop)) return true;
        return hop instanceof AggBinaryOp && !(Hops.input(hop, 0) instanceof DataGenOp || Hops.input(hop, 1) instanceof DataGenOp);
    }
}
