package mlsubmit.sysds;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collection;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import org.apache.sysds.hops.DataOp;
import org.apache.sysds.hops.Hop;
import org.apache.sysds.parser.AssignmentStatement;
import org.apache.sysds.parser.ForStatement;
import org.apache.sysds.parser.IfStatement;
import org.apache.sysds.parser.ParseInfo;
import org.apache.sysds.parser.Statement;
import org.apache.sysds.parser.StatementBlock;
import org.apache.sysds.parser.WhileStatement;
import org.apache.sysds.runtime.instructions.Instruction;

/**
 * Keeps each operation's place in the script, from the parser to the executors. hooks.yaml calls this.
 *
 * The runtime has a file name and a line for each. Where it inlines a function, we put the call in front
 * of the file name: FILE:LINE:COLUMN, the character CALLS, and the function's file. That is a "trail".
 */
public final class Places {
    static final String CALLS = String.valueOf((char) 0xbb);
    /** As an operator's text: its place is only that of an operand. */
    private static final String BORROWED = "borrowed place";
    /** The statement, the condition or the low-level operator that is being compiled. */
    private static final ThreadLocal<Object> IN_HAND = new ThreadLocal<Object>();

    /** The file, the line and the column of each inlined call, outermost first, and then of the place itself. */
    public static List<Object> steps(String trail, int line, int column) {
        List<Object> steps = new ArrayList<Object>();
        if (trail == null || line < 1) return steps;
        for (String step : (trail + ":" + line + ":" + column).split(CALLS)) {
            String[] parts = step.split(":(?=-?\\d+(:-?\\d+)?$)");
            steps.add(Arrays.asList(new Object[] {parts[0], Integer.valueOf(parts[1]), Integer.valueOf(parts[2])}));
        }
        return steps;
    }

    /** Without the steps that follow the last one in these files. */
    static List<?> upToOwn(List<?> steps, Collection<?> files) {
        int end = steps.size();
        while (end > 0 && !files.contains(((List<?>) steps.get(end - 1)).get(0))) end--;
        return steps.subList(0, end);
    }

    public static void take(Object node) {
        // A call that the parser has lifted out of an expression has a statement without a place.
        if (node instanceof AssignmentStatement && ((Statement) node).getBeginLine() < 1) {
            ((Statement) node).setParseInfo(((AssignmentStatement) node).getSource());
        }
        IN_HAND.set(node);
    }

    public static Object inHand() {
        return IN_HAND.get();
    }

    /** The condition of an `if` or a `while`, or the range of a loop. */
    public static ParseInfo head(StatementBlock block) {
        Statement statement = block.getStatement(0);
        if (statement instanceof ForStatement) return ((ForStatement) statement).getIterablePredicate();
        if (statement instanceof IfStatement) return ((IfStatement) statement).getConditionalPredicate().getPredicate();
        return ((WhileStatement) statement).getConditionalPredicate().getPredicate();
    }

    /** Marks the parser's copy of a statement of a function, for `inlined`. */
    public static void copied(Statement original, Statement copy) {
        copy.setParseInfo(original);
        copy.setFilename(CALLS + original.getFilename());
    }

    /** Those statements that are no copies pass the arguments and the results. */
    public static void inlined(Statement call, List<?> statements) {
        for (Object each : statements) {
            Statement statement = (Statement) each;
            String file = statement.getFilename();
            if (file != null && file.startsWith(CALLS)) statement.setFilename(step(call) + file);
            else if (statement != call) statement.setParseInfo(call);
        }
    }

    /** For the optimiser's copy of a function. */
    public static void inlined(Hop call, List<?> roots) {
        Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<Object, Boolean>());
        List<Object> pending = new ArrayList<Object>(roots);
        while (call.getFilename() != null && !pending.isEmpty()) {
            Hop hop = (Hop) pending.remove(pending.size() - 1);
            if (!seen.add(hop)) continue;
            if (hop.getFilename() != null) hop.setFilename(step(call) + CALLS + hop.getFilename());
            pending.addAll(hop.getInput());
        }
    }

    /** Puts a new operator inside the statement that it is made for. */
    public static void settle(Hop hop) {
        Object node = IN_HAND.get();
        if (!(node instanceof ParseInfo) || isVariable(hop)) return;
        ParseInfo statement = (ParseInfo) node;
        if (!contains(statement, hop.getBeginLine(), hop.getBeginColumn())) {
            hop.setBeginLine(statement.getBeginLine());
            hop.setBeginColumn(statement.getBeginColumn());
            hop.setEndLine(statement.getEndLine());
            hop.setEndColumn(statement.getEndColumn());
        }
        hop.setFilename(statement.getFilename());
    }

    public static void borrowed(Hop hop) {
        hop.setText(BORROWED);
    }

    /** What a rewrite has made takes the place of what it replaces. */
    public static void replaced(Hop old, Hop made) {
        if (!BORROWED.equals(made.getText()) || BORROWED.equals(old.getText()) || old.getBeginLine() < 1) return;
        made.setParseInfo(old);
        for (Object input : made.getInput()) replaced(old, (Hop) input);
    }

    /** A remote parfor's instructions travel as text, which must hold none of its delimiters. */
    public static String encoded(Instruction instruction) {
        String file = instruction.getFilename() == null ? "" : instruction.getFilename();
        return "@" + Base64.getEncoder().withoutPadding().encodeToString(file.getBytes(StandardCharsets.UTF_8)) + " " + instruction.getBeginLine()
            + " " + instruction.getEndLine() + " " + instruction.getBeginColumn() + " " + instruction.getEndColumn();
    }

    public static void decode(String encoded, Instruction instruction) {
        String[] fields = encoded.substring(1).split(" ");
        String file = new String(Base64.getDecoder().decode(fields[0]), StandardCharsets.UTF_8);
        instruction.setLocation(file.isEmpty() ? null : file, Integer.parseInt(fields[1]), Integer.parseInt(fields[2]),
            Integer.parseInt(fields[3]), Integer.parseInt(fields[4]));
    }

    /** Unlike Sharing.isVariable, it may be asked of an operator that is still being constructed. */
    static boolean isVariable(Hop hop) {
        return hop instanceof DataOp && String.valueOf(((DataOp) hop).getOp()).equals("TRead");
    }

    /** A node's end is where its last token begins. */
    static boolean contains(ParseInfo node, int line, int column) {
        return (line > node.getBeginLine() || line == node.getBeginLine() && column >= node.getBeginColumn())
            && (line < node.getEndLine() || line == node.getEndLine() && column <= node.getEndColumn());
    }

    static String step(ParseInfo call) {
        return call.getFilename() + ":" + call.getBeginLine() + ":" + call.getBeginColumn();
    }
}
