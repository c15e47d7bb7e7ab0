package mlsubmit.corrections;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.sysds.hops.DataOp;
import org.apache.sysds.lops.Data;
import org.apache.sysds.lops.Lop;
import org.apache.sysds.parser.DataIdentifier;
import org.apache.sysds.parser.FunctionStatement;
import org.apache.sysds.parser.StatementBlock;
import org.apache.sysds.runtime.instructions.cp.VariableCPInstruction;

/**
 * A block ends with its assignments, prints, writes and calls, one after the other, though each means
 * the variables as they were at its start. So a variable that one of them reads is assigned under
 * another name, and gets its own last.
 */
@SuppressWarnings({"rawtypes", "unchecked"})
public final class Assignments {
    private static final String DEFERRED = "_next_";

    public static void defer(List lops) {
        Set readLast = new HashSet();
        for (Object each : lops) {
            Lop lop = (Lop) each;
            if (!isVariable(lop) || !lop.getInputs().isEmpty()) continue;
            for (Object output : lop.getOutputs()) {
                Lop user = (Lop) output;
                if (user.getOutputs().isEmpty() && !(isVariable(user) && name(user).equals(name(lop)))) readLast.add(name(lop));
            }
        }
        for (Object each : lops) {
            Lop lop = (Lop) each;
            if (isAssignment(lop) && readLast.contains(name(lop))) lop.getOutputParameters().setLabel(DEFERRED + name(lop));
        }
    }

    /** Whether a function is one block, which leaves just its results assigned. */
    public static boolean areTheResults(FunctionStatement function) {
        List blocks = function.getBody();
        List roots = blocks.size() == 1 ? ((StatementBlock) blocks.get(0)).getHops() : null;
        if (roots == null) return false;
        Set assigned = new HashSet();
        Set results = new HashSet();
        for (Object root : roots) {
            if (root instanceof DataOp && ((DataOp) root).getOpString().startsWith("TWrite")) assigned.add(((DataOp) root).getName());
        }
        for (Object result : function.getOutputParams()) results.add(((DataIdentifier) result).getName());
        return assigned.containsAll(results) && results.containsAll(assigned);
    }

    public static void complete(List lops, List instructions) {
        for (Object each : lops) {
            Lop lop = (Lop) each;
            if (!isAssignment(lop) || !name(lop).startsWith(DEFERRED)) continue;
            String deferred = name(lop);
            lop.getOutputParameters().setLabel(deferred.substring(DEFERRED.length()));
            instructions.add(VariableCPInstruction.prepareCopyInstruction(deferred, name(lop)));
            instructions.add(VariableCPInstruction.prepareRemoveInstruction(new String[] {deferred}));
        }
    }

    private static boolean isAssignment(Lop lop) {
        return isVariable(lop) && !lop.getInputs().isEmpty();
    }

    private static boolean isVariable(Lop lop) {
        if (!(lop instanceof Data) || name(lop) == null) return false;
        Data data = (Data) lop;
        return !(data.isLiteral() || data.isPersistentRead() || data.isPersistentWrite());
    }

    private static String name(Lop lop) {
        return lop.getOutputParameters().getLabel();
    }
}
