package mlsubmit.driver;

import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.sysds.parser.AssignmentStatement;
import org.apache.sysds.parser.DMLProgram;
import org.apache.sysds.parser.DataExpression;
import org.apache.sysds.parser.DataIdentifier;
import org.apache.sysds.parser.Expression;
import org.apache.sysds.parser.IntIdentifier;
import org.apache.sysds.parser.StringIdentifier;

/** Changes to a parsed script's read() calls, for files that are not where or what it says. */
final class Reads {
    private static final List<?> TRUE_OF_BLOCKS = Arrays.asList(new Object[] {"iofilename", "data_type", "rows", "cols"});

    /** The executors have made binary blocks of these inputs, having honoured format= and its like. */
    static void asBinary(DMLProgram program, Collection<?> paths) throws Exception {
        if (paths.isEmpty()) return;
        Set<String> variables = new HashSet<String>();
        for (Object each : Arguments.nodes(program, AssignmentStatement.class)) {
            AssignmentStatement assignment = (AssignmentStatement) each;
            if (assignment.getTarget() != null && isAmong(assignment.getSource(), paths)) variables.add(assignment.getTarget().getName());
        }
        for (Object each : Arguments.nodes(program, DataExpression.class)) {
            DataExpression access = (DataExpression) each;
            if (access.getOpCode() != Expression.DataOp.READ) continue;
            Expression path = access.getVarParam("iofilename");
            boolean isVariable = path instanceof DataIdentifier && variables.contains(((DataIdentifier) path).getName());
            if (isVariable || isAmong(path, paths)) access.getVarParams().keySet().retainAll(TRUE_OF_BLOCKS);
        }
    }

    /** Makes each read() one of a matrix in binary blocks, which need not be there yet. */
    static void asUnseenBlocks(DMLProgram program) throws Exception {
        for (Object each : Arguments.nodes(program, DataExpression.class)) {
            DataExpression read = (DataExpression) each;
            if (read.getOpCode() != Expression.DataOp.READ) continue;
            read.setCheckMetadata(false);
            read.addVarParam("format", new StringIdentifier("binary", read));
            read.addVarParam("rows_in_block", new IntIdentifier(1000L, read));
            read.addVarParam("cols_in_block", new IntIdentifier(1000L, read));
        }
    }

    /** Whether they suit StagedBlocks. Any other matrix needs a plan that knows its number of non-zeros. */
    static boolean areDenseBlocks(String[] paths, Configuration hadoop) throws Exception {
        for (String path : paths) {
            Sidecar sidecar = Sidecar.of(new Path(path), hadoop);
            long cells = sidecar.number("rows", -1L) * sidecar.number("cols", -1L);
            boolean isDense = sidecar.number("cols", -1L) == 1L || 2L * sidecar.number("nnz", 0L) > cells;
            boolean isNarrow = sidecar.number("rows_in_block", 0L) == 1000L && sidecar.number("cols", -1L) <= 1000L && cells < 2e9;
            if (!(sidecar.hasFormat("binary") && isDense && isNarrow)) return false;
        }
        return true;
    }

    private static boolean isAmong(Expression node, Collection<?> paths) {
        return node instanceof StringIdentifier && paths.contains(((StringIdentifier) node).getValue());
    }

    /**
     * Makes read("NAME") find a file given as --files SRC#NAME. Left alone, the runtime would look
     * in the default file system, and executors could not see the driver's copy.
     */
    static void redirectShipped(DMLProgram program, Request[] shipped, Configuration hadoop) throws Exception {
        if (shipped.length == 0) return;
        List<?> accesses = Arguments.nodes(program, DataExpression.class);
        List<?> assignments = Arguments.nodes(program, AssignmentStatement.class);
        Map<?, ?> read = paths(accesses, assignments, Expression.DataOp.READ);
        Map<?, ?> written = paths(accesses, assignments, Expression.DataOp.WRITE);
        for (Request file : shipped) {
            String name = file.text("name");
            // A script that writes a name means its own file when it reads that name.
            if (written.containsKey(name) || !read.containsKey(name)) continue;
            String place = share(file.text("source"), file.text("copy"), hadoop);
            for (Object literal : (List<?>) read.get(name)) Members.LITERAL_TEXT.set(literal, place);
        }
    }

    private static String share(String source, String copy, Configuration hadoop) throws Exception {
        if (copy.isEmpty()) return source;
        Transfers.upload(new File(source), new Path(copy), hadoop);
        if (new File(source + ".mtd").exists()) Transfers.upload(new File(source + ".mtd"), new Path(copy + ".mtd"), hadoop);
        return copy;
    }

    /** By their text, the literals that are such an access's path: at once or through a variable. */
    private static Map<?, ?> paths(List<?> accesses, List<?> assignments, Expression.DataOp operation) {
        Map<String, Object> found = new HashMap<String, Object>();
        Set<String> variables = new HashSet<String>();
        for (Object each : accesses) {
            DataExpression access = (DataExpression) each;
            if (access.getOpCode() != operation) continue;
            Expression path = access.getVarParam("iofilename");
            if (path instanceof DataIdentifier) variables.add(((DataIdentifier) path).getName());
            addLiteral(path, found);
        }
        for (Object each : assignments) {
            AssignmentStatement assignment = (AssignmentStatement) each;
            DataIdentifier target = assignment.getTarget();
            if (target != null && variables.contains(target.getName())) addLiteral(assignment.getSource(), found);
        }
        return found;
    }

    private static void addLiteral(Expression node, Map<String, Object> found) {
        if (!(node instanceof StringIdentifier)) return;
        String text = ((StringIdentifier) node).getValue();
        List<Object> literals = new ArrayList<Object>();
        if (found.containsKey(text)) literals.addAll((Collection<?>) found.get(text));
        literals.add(node);
        found.put(text, literals);
    }
}
