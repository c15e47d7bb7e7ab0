package mlsubmit.driver;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import mlsubmit.sysds.Adapter;
import org.apache.sysds.hops.FunctionOp;
import org.apache.sysds.hops.Hop;
import org.apache.sysds.parser.DMLProgram;
import org.apache.sysds.parser.ForStatement;
import org.apache.sysds.parser.ForStatementBlock;
import org.apache.sysds.parser.FunctionStatement;
import org.apache.sysds.parser.IfStatement;
import org.apache.sysds.parser.IfStatementBlock;
import org.apache.sysds.parser.ParForStatementBlock;
import org.apache.sysds.parser.StatementBlock;
import org.apache.sysds.parser.WhileStatement;
import org.apache.sysds.parser.WhileStatementBlock;

/** A compiled script's operations on matrices and frames, with the compiler's estimates. */
final class Operations {
    /** What the compiler is told to assume for a size that it does not know. */
    static final double UNKNOWN_BYTES = 1e18;

    private final DMLProgram program;
    private final List<Object> found = new ArrayList<Object>();
    private final Set<String> seen = new HashSet<String>();
    /** The place of each call that leads to the block in hand. */
    private final List<Object> calls = new ArrayList<Object>();
    private boolean inParfor;

    private Operations(DMLProgram program) {
        this.program = program;
    }

    /** Call once the program has its low-level operators. planning/operations.py reads the fields. */
    static List<Object> of(DMLProgram program) {
        Operations operations = new Operations(program);
        operations.addBlocks(program.getStatementBlocks());
        return operations.found;
    }

    private void addBlocks(List<?> blocks) {
        for (Object each : blocks) {
            StatementBlock block = (StatementBlock) each;
            boolean wasInParfor = inParfor;
            if (block instanceof WhileStatementBlock) {
                add(((WhileStatementBlock) block).getPredicateHops(), null);
                addBlocks(((WhileStatement) block.getStatement(0)).getBody());
            } else if (block instanceof IfStatementBlock) {
                add(((IfStatementBlock) block).getPredicateHops(), null);
                addBlocks(((IfStatement) block.getStatement(0)).getIfBody());
                addBlocks(((IfStatement) block.getStatement(0)).getElseBody());
            } else if (block instanceof ForStatementBlock) {
                add(((ForStatementBlock) block).getToHops(), null);
                inParfor |= block instanceof ParForStatementBlock;
                addBlocks(((ForStatement) block.getStatement(0)).getBody());
            } else if (block.getHops() != null) {
                for (Object root : block.getHops()) add((Hop) root, null);
            }
            inParfor = wasInParfor;
        }
    }

    /** An operation that a rewrite has made gets the place of the one that takes its result. */
    private void add(Hop hop, List<?> usedAt) {
        if (hop == null || !seen.add(hop.getHopID() + " " + inParfor)) return;
        List<?> place = Adapter.places(hop);
        if (place.isEmpty() && usedAt != null) place = usedAt;
        boolean usesData = isData(hop);
        for (Object input : hop.getInput()) {
            add((Hop) input, place);
            usesData |= isData((Hop) input);
        }
        StatementBlock function = hop instanceof FunctionOp ? function((FunctionOp) hop) : null;
        calls.addAll(place);
        if (function != null && seen.add(System.identityHashCode(function) + " called " + inParfor)) {
            addBlocks(((FunctionStatement) function.getStatement(0)).getBody());
        }
        // One without an operator has been fused into another, as t(X) is in t(X) %*% X.
        if (function == null && usesData && hop.getLops() != null) found.add(described(hop));
        calls.subList(calls.size() - place.size(), calls.size()).clear();
    }

    /** Null for one that is built in, such as eigen(). */
    private StatementBlock function(FunctionOp call) {
        if (call.getFunctionType() != FunctionOp.FunctionType.DML) return null;
        return program.getFunctionStatementBlock(call.getFunctionNamespace(), call.getFunctionName());
    }

    private static boolean isData(Hop hop) {
        return String.valueOf(hop.getDataType()).matches("MATRIX|FRAME");
    }

    private Object described(Hop hop) {
        Map<Object, Object> fields = new LinkedHashMap<Object, Object>();
        fields.put("places", new ArrayList<Object>(calls));
        fields.put("operator", hop instanceof FunctionOp ? ((FunctionOp) hop).getFunctionName() : hop.getOpString());
        fields.put("rows", Long.valueOf(isData(hop) ? hop.getDim1() : 1L));
        fields.put("columns", Long.valueOf(isData(hop) ? hop.getDim2() : 1L));
        fields.put("memory_bytes", bytes(hop.getMemEstimate()));
        fields.put("result_bytes", bytes(hop.getOutputMemEstimate()));
        fields.put("runs_on", String.valueOf(hop.getExecType()));
        fields.put("in_parfor", Boolean.valueOf(inParfor));
        return fields;
    }

    private static Long bytes(double estimate) {
        // An estimate may leave out an input that the operation does not copy.
        return estimate >= 0 && estimate < UNKNOWN_BYTES / 100 ? Long.valueOf((long) estimate) : null;
    }
}
