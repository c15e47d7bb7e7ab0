package mlsubmit.sysds;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.sysds.lops.Lop;
import org.apache.sysds.parser.ParseInfo;
import org.apache.sysds.parser.StatementBlock;
import org.apache.sysds.runtime.DMLRuntimeException;
import org.apache.sysds.runtime.controlprogram.caching.CacheableData;
import org.apache.sysds.runtime.controlprogram.context.ExecutionContext;
import org.apache.sysds.runtime.instructions.Instruction;

/**
 * Gives an exception a stack of the script's own: a frame for the operation that has failed, and one
 * for each call that it leaves. Frames are suppressed exceptions, so they come along from an executor.
 */
public final class Failures {
    /** A parfor's worker only logs its exception, tries again, and may then fail for another reason. */
    private static Throwable ofWorker;

    @SuppressWarnings("serial")
    static final class Frame extends Exception {
        final String trail;
        final int line;
        final int column;
        /** The rest is known only at run time. Variables.java describes the values. */
        final List<Object> operands = new ArrayList<Object>();
        final Map<Object, Object> variables = new HashMap<Object, Object>();
        /** What the operations of this block have made, by their places. */
        final Map<Object, Object> results = new HashMap<Object, Object>();
        final List<Object> assigned = new ArrayList<Object>();
        int blockLine = Integer.MAX_VALUE;
        boolean hasResults;

        Frame(String trail, int line, int column) {
            super(trail + ":" + line, null, false, false);
            this.trail = trail;
            this.line = line;
            this.column = column;
        }
    }

    public static synchronized void begin() {
        ofWorker = null;
    }

    /** For the compiler, whose innermost word counts. */
    public static void locate(Throwable thrown, Object node) {
        if (frames(thrown).isEmpty()) addFrame(thrown, node);
    }

    public static void addFrame(Throwable thrown, Object node) {
        if (node instanceof Lop) {
            Lop lop = (Lop) node;
            thrown.addSuppressed(new Frame(lop.getFilename(), lop.getBeginLine(), lop.getBeginColumn()));
        } else if (node instanceof ParseInfo) {
            ParseInfo at = (ParseInfo) node;
            thrown.addSuppressed(new Frame(at.getFilename(), at.getBeginLine(), at.getBeginColumn()));
        }
    }

    public static void addFrame(Throwable thrown, StatementBlock block, Instruction instruction, ExecutionContext context) {
        Frame frame = new Frame(instruction.getFilename(), instruction.getBeginLine(), instruction.getBeginColumn());
        if (block != null && block.getBeginLine() > 0) frame.blockLine = block.getBeginLine();
        if (block != null && block.variablesUpdated() != null) frame.assigned.addAll(block.variablesUpdated().getVariableNames());
        for (Object name : context.getVariables().keySet()) frame.variables.put(name, Variables.described(context.getVariable((String) name)));
        List<?> names = operands(instruction);
        for (Object name : names.subList(0, Math.max(names.size() - 1, 0))) {
            Object value = context.getVariable((String) name);
            if (!(value instanceof CacheableData)) continue;
            CacheableData<?> data = (CacheableData<?>) value;
            frame.operands.add(Arrays.asList(new Object[] {name, Long.valueOf(data.getNumRows()), Long.valueOf(data.getNumColumns())}));
        }
        thrown.addSuppressed(frame);
    }

    /** Until a block ends, a variable that it assigns has only a temporary name. */
    public static void addResults(Throwable thrown, List<?> instructions) {
        List<?> frames = frames(thrown);
        Frame frame = frames.isEmpty() ? null : (Frame) frames.get(0);
        if (frame == null || frame.hasResults) return;
        frame.hasResults = true;
        for (Object each : instructions) {
            Instruction at = (Instruction) each;
            List<?> names = operands(at);
            if (names.isEmpty() || !((String) names.get(names.size() - 1)).startsWith("_")) continue;
            String place = Variables.place(at.getFilename(), at.getBeginLine(), at.getBeginColumn(), at.getEndLine(), at.getEndColumn());
            frame.results.put(place, frame.variables.get(names.get(names.size() - 1)));
        }
    }

    public static synchronized void keep(Throwable thrownInWorker) {
        if (ofWorker == null) ofWorker = thrownInWorker;
    }

    /** In place of a parfor's complaint that iterations are missing. */
    public static synchronized RuntimeException ofParfor(RuntimeException complaint) {
        Throwable cause = ofWorker;
        ofWorker = null;
        return cause == null ? complaint : new DMLRuntimeException("An iteration of a parfor has failed.", (Exception) cause);
    }

    /** Outermost first. */
    static List<Object> frames(Throwable thrown) {
        List<Object> frames = new ArrayList<Object>();
        for (Throwable cause = thrown; cause != null; cause = cause.getCause()) {
            Throwable[] suppressed = cause.getSuppressed();
            for (int i = suppressed.length - 1; i >= 0; i--) {
                if (suppressed[i] instanceof Frame) frames.add(suppressed[i]);
            }
        }
        return frames;
    }

    /** An instruction is text. Each operand is a name, a kind and a type, and the result comes last. */
    private static List<?> operands(Instruction instruction) {
        List<Object> names = new ArrayList<Object>();
        for (String part : instruction.toString().split(Instruction.OPERAND_DELIM)) {
            String[] fields = part.split(Instruction.VALUETYPE_PREFIX);
            if (fields.length >= 3) names.add(fields.length > 3 && fields[3].equals("true") ? "" : fields[0]);
        }
        return names;
    }
}
