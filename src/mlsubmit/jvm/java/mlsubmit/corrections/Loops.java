package mlsubmit.corrections;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import org.apache.sysds.hops.FunctionOp;
import org.apache.sysds.hops.Hop;
import org.apache.sysds.hops.recompile.Recompiler;
import org.apache.sysds.parser.DataIdentifier;
import org.apache.sysds.parser.ForStatementBlock;
import org.apache.sysds.parser.IndexedIdentifier;
import org.apache.sysds.parser.StatementBlock;
import org.apache.sysds.parser.VariableSet;
import org.apache.sysds.parser.WhileStatementBlock;
import org.apache.sysds.runtime.controlprogram.LocalVariableMap;
import org.apache.sysds.runtime.controlprogram.caching.MatrixObject;

/**
 * The compiler goes through a loop at most twice to find its sizes, and takes what it has then for
 * the sizes after the loop. These helpers let it go on until nothing changes, and allow for no turn at all.
 */
@SuppressWarnings({"rawtypes", "unchecked"})
public final class Loops {
    private static final ThreadLocal OF_THREAD = new ThreadLocal();

    /** For each loop, the variables with which its last pass began. */
    private final Map assumed = new WeakHashMap();
    private final Map sizesBeforeLoop = new WeakHashMap();
    private final Map sizesAsCompiled = new WeakHashMap();
    private Object repeated;
    private int depth;

    private static Loops own() {
        if (OF_THREAD.get() == null) OF_THREAD.set(new Loops());
        return (Loops) OF_THREAD.get();
    }

    /** False for the one call that follows `sizesBefore`. */
    public static boolean isNewTo(StatementBlock loop) {
        boolean isNew = own().repeated != loop;
        own().repeated = null;
        return isNew;
    }

    public static Map sizesBefore(StatementBlock loop, VariableSet variables) {
        own().repeated = loop;
        Map sizes = new HashMap();
        for (Object name : loop.variablesUpdated().getVariableNames()) {
            DataIdentifier variable = variables.getVariable((String) name);
            if (variable == null || !variable.getDataType().isScalar()) sizes.put(name, variable == null ? null : size(variable));
        }
        return sizes;
    }

    /** Forgets each size that the loop has changed. True if the parser had relied on one of them. */
    public static boolean forgetChanged(Map sizesBefore, VariableSet variables) {
        boolean wasKnown = false;
        for (Object name : sizesBefore.keySet()) {
            long[] before = (long[]) sizesBefore.get(name);
            DataIdentifier variable = variables.getVariable((String) name);
            if (before == null || variable == null || java.util.Arrays.equals(before, size(variable))) continue;
            wasKnown |= before[0] >= 0 || before[1] >= 0;
            variable = new DataIdentifier(variable);
            variable.setDimensions(-1L, -1L);
            variables.addVariable((String) name, variable);
        }
        // The next pass must not find the loop's own variables, or a parfor would take them for shared.
        for (Object name : sizesBefore.keySet()) {
            if (wasKnown && sizesBefore.get(name) == null) variables.getVariables().remove(name);
        }
        return wasKnown;
    }

    private static long[] size(DataIdentifier variable) {
        if (!(variable instanceof IndexedIdentifier)) return new long[] {variable.getDim1(), variable.getDim2()};
        return new long[] {((IndexedIdentifier) variable).getOrigDim1(), ((IndexedIdentifier) variable).getOrigDim2()};
    }

    public static void assume(StatementBlock loop, LocalVariableMap variables) {
        own().assumed.put(loop, variables.clone());
    }

    /** As `forgetChanged`, for the optimiser. False for a block that is no loop. */
    public static boolean needsAnotherPass(StatementBlock loop, LocalVariableMap variables) {
        LocalVariableMap before = (LocalVariableMap) own().assumed.get(loop);
        if (before == null) return false;
        Recompiler.reconcileUpdatedCallVarsLoops(before, variables, loop);
        own().assumed.remove(loop);
        for (Object name : loop.variablesUpdated().getVariableNames()) {
            Object old = before.get((String) name);
            Object now = variables.get((String) name);
            if (old instanceof MatrixObject && now instanceof MatrixObject && !areAlike((MatrixObject) old, (MatrixObject) now)) return true;
        }
        return false;
    }

    private static boolean areAlike(MatrixObject a, MatrixObject b) {
        return a.getNumRows() == b.getNumRows() && a.getNumColumns() == b.getNumColumns() && a.getNnz() == b.getNnz();
    }

    /** The variables that the block's own function calls assign. */
    public static List assignedByCalls(StatementBlock block) {
        List names = new ArrayList();
        for (Object root : roots(block)) {
            if (root instanceof FunctionOp) names.addAll(java.util.Arrays.asList(((FunctionOp) root).getOutputVariableNames()));
        }
        return names;
    }

    private static List roots(StatementBlock block) {
        return block == null || block.getHops() == null ? new ArrayList() : (List) block.getHops();
    }

    public static void beforeAnalysis(StatementBlock block) {
        Loops own = own();
        if (isLoop(block)) own.depth++;
        else if (own.depth > 0) restoreSizes(roots(block), own.sizesBeforeLoop);
    }

    public static void afterAnalysis(StatementBlock block, LocalVariableMap variables) {
        Loops own = own();
        if (own.depth == 0) return;
        if (isLoop(block) && --own.depth == 0) own.sizesBeforeLoop.clear();
        // What `k = ncol(X)` gives in the first pass must not be written into later statements.
        for (Object root : roots(block)) {
            Hop value = Hops.input((Hop) root, 0);
            if (value != null && value.getOpString().matches("u\\(n(row|col)\\)")) variables.remove(((Hop) root).getName());
        }
    }

    /** A loop or a function is compiled again at each entry. A last round, with no variables, uses the sizes of the one before. */
    public static void beforeRecompiling(StatementBlock block, LocalVariableMap variables) {
        if (!variables.keySet().isEmpty()) restoreSizes(roots(block), own().sizesAsCompiled);
    }

    private static boolean isLoop(StatementBlock block) {
        return block instanceof ForStatementBlock || block instanceof WhileStatementBlock;
    }

    /** Some operators keep a size when their inputs no longer tell it. Each gets back the one that it had at first. */
    private static void restoreSizes(List roots, Map sizes) {
        Map seen = new IdentityHashMap();
        List pending = new ArrayList(roots);
        while (!pending.isEmpty()) {
            Hop hop = (Hop) pending.remove(pending.size() - 1);
            if (seen.put(hop, hop) != null) continue;
            pending.addAll(hop.getInput());
            long[] size = (long[]) sizes.get(hop);
            if (size == null) {
                sizes.put(hop, new long[] {hop.getDim1(), hop.getDim2(), hop.getNnz()});
                continue;
            }
            hop.setDim1(size[0]);
            hop.setDim2(size[1]);
            hop.setNnz(size[2]);
        }
    }
}
