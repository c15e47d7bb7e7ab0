package mlsubmit.sysds;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.sysds.parser.StatementBlock;
import org.apache.sysds.runtime.controlprogram.ProgramBlock;
import org.apache.sysds.runtime.controlprogram.caching.CacheableData;
import org.apache.sysds.runtime.controlprogram.context.ExecutionContext;
import org.apache.sysds.runtime.instructions.Instruction;

/**
 * The first instruction of a job that threw. A parfor tries again, and then fails for another reason.
 * This class is copied into the corrected runtime, which calls `note`, so it can use no other class of ours.
 */
public final class Failures {
    /** The instruction, and then each call of a function that its exception has left. */
    private static final List<Object> instructions = new ArrayList<Object>();
    private static final List<Object> operands = new ArrayList<Object>();
    private static boolean isWatching;
    private static Throwable first;
    private static StatementBlock block;

    public static synchronized void begin(boolean watches) {
        isWatching = watches;
        first = null;
        block = null;
        instructions.clear();
        operands.clear();
    }

    public static synchronized void note(Throwable thrown, Object running, Instruction instruction, ExecutionContext context) {
        if (!isWatching) return;
        if (first == null) {
            first = thrown;
            block = ((ProgramBlock) running).getStatementBlock();
            addOperands(instruction, context);
        }
        for (Throwable cause = thrown; cause != null; cause = cause.getCause()) {
            if (cause == first) instructions.add(instruction);
        }
    }

    public static synchronized Throwable first() {
        return first;
    }

    public static synchronized Object[] instructions() {
        return instructions.toArray();
    }

    /** Site in backends/events.py describes the fields. */
    public static synchronized Object site(Object places) {
        Map<Object, Object> site = new LinkedHashMap<Object, Object>();
        site.put("places", places);
        site.put("operator", ((Instruction) instructions.get(0)).getOpcode());
        site.put("block", block == null ? null : Arrays.asList(new Object[] {block.getFilename(), Integer.valueOf(block.getBeginLine()), Integer.valueOf(block.getEndLine())}));
        site.put("operands", operands);
        return site;
    }

    /** An instruction is text. Each operand is a name, a kind and a type, and the result comes last. */
    private static void addOperands(Instruction instruction, ExecutionContext context) {
        Object pending = null;
        for (String part : instruction.toString().split(Instruction.OPERAND_DELIM)) {
            String[] fields = part.split(Instruction.VALUETYPE_PREFIX);
            if (fields.length < 3) continue;
            if (pending != null) operands.add(pending);
            Object value = fields[1].equals("SCALAR") ? null : context.getVariable(fields[0]);
            pending = null;
            if (!(value instanceof CacheableData)) continue;
            CacheableData<?> data = (CacheableData<?>) value;
            pending = Arrays.asList(new Object[] {fields[0], Long.valueOf(data.getNumRows()), Long.valueOf(data.getNumColumns())});
        }
    }
}
