package mlsubmit.sysds;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.sysds.hops.FunctionOp;
import org.apache.sysds.hops.Hop;
import org.apache.sysds.hops.LiteralOp;
import org.apache.sysds.parser.DataIdentifier;
import org.apache.sysds.parser.IndexedIdentifier;
import org.apache.sysds.parser.ParseInfo;
import org.apache.sysds.parser.Statement;
import org.apache.sysds.parser.StatementBlock;
import org.apache.sysds.parser.VariableSet;
import org.apache.sysds.runtime.controlprogram.caching.CacheableData;
import org.apache.sysds.runtime.instructions.cp.ListObject;
import org.apache.sysds.runtime.instructions.cp.ScalarObject;

/**
 * The variables of the statement that has failed. Many exist only in the compiler, as constants or as
 * parts of larger operations. So the script is compiled again, and we watch that statement go by.
 *
 * A value is a list: a scalar's type and text; or a kind, such as "matrix", with rows and columns.
 */
public final class Variables {
    private static volatile Variables watching;

    private final String trail;
    private final int line;
    private final int column;
    private ParseInfo statement;
    private int closeness = -1;
    private int blockLine;
    private Map<Object, Object> compiled = new HashMap<Object, Object>();
    private Map<Object, Object> operators = new HashMap<Object, Object>();
    /** By parameter, if the optimiser has inlined the statement's function where it failed. */
    private final Map<Object, Object> arguments = new HashMap<Object, Object>();

    private Variables(String trail, int line, int column) {
        this.trail = trail;
        this.line = line;
        this.column = column;
    }

    static Variables watch(String trail, int line, int column) {
        watching = new Variables(trail, line, column);
        return watching;
    }

    public static void validating(Object node, VariableSet known, Map<?, ?> constants) {
        Variables watch = watching;
        if (watch == null || !(node instanceof ParseInfo) || !watch.accepts((ParseInfo) node)) return;
        watch.compiled = new HashMap<Object, Object>();
        for (Object name : known.getVariableNames()) {
            DataIdentifier variable = known.getVariable((String) name);
            IndexedIdentifier whole = variable instanceof IndexedIdentifier ? (IndexedIdentifier) variable : null;
            Object constant = constants.get(name);
            if (variable.getDataType().isScalar() && constant != null) watch.compiled.put(name, scalar(variable.getValueType(), constant.toString()));
            else if (whole != null) watch.compiled.put(name, shape(variable.getDataType(), whole.getOrigDim1(), whole.getOrigDim2()));
            else watch.compiled.put(name, shape(variable.getDataType(), variable.getDim1(), variable.getDim2()));
        }
    }

    public static void translating(Statement statement, StatementBlock block, Map<?, ?> operators) {
        Variables watch = watching;
        if (watch == null || statement != watch.statement) return;
        watch.operators = new HashMap<Object, Object>(operators);
        watch.blockLine = block.getBeginLine();
    }

    public static void inlining(FunctionOp call, StatementBlock body) {
        Variables watch = watching;
        if (watch == null || watch.statement == null) return;
        if (!watch.trail.equals(Places.step(call) + Places.CALLS + watch.statement.getFilename())) return;
        String[] names = call.getInputVariableNames();
        for (int i = 0; i < names.length; i++) {
            if (!body.variablesUpdated().containsVariable(names[i])) watch.arguments.put(names[i], call.getInput().get(i));
        }
    }

    /** Ends the watch. Returns the values by name, for all variables that the statement can see. */
    Map<Object, Object> values(Failures.Frame frame) {
        watching = null;
        Map<Object, Object> values = new LinkedHashMap<Object, Object>();
        if (statement == null) return values;
        String prefix = prefix();
        for (Object each : compiled.keySet()) {
            String name = (String) each;
            boolean isPassed = arguments.containsKey(name);
            Hop hop = (Hop) (isPassed ? arguments : operators).get(name);
            Object value;
            if (hop instanceof LiteralOp) {
                value = scalar(hop.getValueType(), ((LiteralOp) hop).getStringValue());
            } else if (hop == null || Places.isVariable(hop)) {
                // Where the optimiser has inlined the function or joined blocks, the name may stand for another value.
                String stored = hop == null ? name : hop.getName();
                boolean isStale = (isPassed || frame.blockLine < blockLine) && frame.assigned.contains(stored);
                value = (isPassed || statement.getFilename().equals(trail)) && !isStale ? frame.variables.get(stored) : null;
            } else {
                String calls = isPassed ? "" : trail.substring(0, trail.length() - statement.getFilename().length());
                value = frame.results.get(place(calls + hop.getFilename(), hop.getBeginLine(), hop.getBeginColumn(), hop.getEndLine(), hop.getEndColumn()));
            }
            if (value == null && hop != null && hop.getDim1() > 0 && hop.getDim2() > 0) value = shape(hop.getDataType(), hop.getDim1(), hop.getDim2());
            if (value == null) value = compiled.get(name);
            if (value != null && name.startsWith(prefix)) values.put(name.substring(prefix.length()), value);
        }
        return values;
    }

    static String place(String trail, int line, int column, int endLine, int endColumn) {
        return trail + ":" + line + ":" + column + "-" + endLine + ":" + endColumn;
    }

    static Object described(Object value) {
        if (value instanceof ScalarObject) return scalar(((ScalarObject) value).getValueType(), ((ScalarObject) value).getStringValue());
        if (!(value instanceof CacheableData)) return value instanceof ListObject ? shape("list", -1, -1) : null;
        CacheableData<?> data = (CacheableData<?>) value;
        return shape(data.getDataType(), data.getNumRows(), data.getNumColumns());
    }

    /** A statement is closer than the loop around it, and an inlined copy closer than the function itself. */
    private boolean accepts(ParseInfo node) {
        String file = node.getFilename();
        if (file == null || !(Places.CALLS + trail).endsWith(Places.CALLS + file) || !Places.contains(node, line, column)) return false;
        int found = 2 * file.length() + (node instanceof Statement ? 1 : 0);
        if (found > closeness) statement = node;
        closeness = Math.max(found, closeness);
        return node == statement;
    }

    /** The parser puts a number and _ before the variables of a function, each time that it inlines it. */
    private String prefix() {
        int depth = statement.getFilename().split(Places.CALLS).length - 1;
        if (depth == 0) return "";
        List<Object> names = new ArrayList<Object>(((Statement) statement).variablesRead().getVariableNames());
        names.addAll(((Statement) statement).variablesUpdated().getVariableNames());
        return names.isEmpty() ? "" : ((String) names.get(0)).replaceFirst("^((\\d+_){" + depth + "}).*", "$1");
    }

    private static Object scalar(Object type, String text) {
        return Arrays.asList(new Object[] {type.toString(), text});
    }

    private static Object shape(Object kind, long rows, long columns) {
        String name = kind.toString().toLowerCase();
        return name.matches("matrix|frame|list|scalar") ? Arrays.asList(new Object[] {name, Long.valueOf(rows), Long.valueOf(columns)}) : null;
    }
}
