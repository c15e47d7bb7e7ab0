package mlsubmit.sysds;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.sysds.parser.ParseInfo;
import org.apache.sysds.parser.StatementBlock;
import org.apache.sysds.runtime.instructions.Instruction;

/** One thread's time on each line of the user's own files. What happens in any other file counts for its call. */
public final class LineTimes {
    /** Null unless the job has -stats. */
    private static volatile Collection<?> ownFiles;
    private static final List<Object> ALL = new ArrayList<Object>();
    private static final ThreadLocal<Object> OF_THREAD = new ThreadLocal<Object>();

    private final Map<Object, Object> tallies = new HashMap<Object, Object>();
    /** For each operation that has begun and not ended, the tally that the time goes to, or null. */
    private final List<Object> running = new ArrayList<Object>();
    private long since;
    /** How many blocks and conditions have begun. */
    private long blocks = 1;

    /** Of one operation. */
    private static final class Tally {
        /** The steps to its last place in an own file; empty if it has none. */
        List<?> steps;
        long nanos;
        long count;
        long block;
    }

    static synchronized void begin(Collection<?> files) {
        ownFiles = files;
        ALL.clear();
        OF_THREAD.remove();
    }

    public static boolean isOn() {
        return ownFiles != null;
    }

    public static void enterBlock() {
        ofThread().blocks++;
    }

    public static void enter(Instruction at) {
        LineTimes times = ofThread();
        Tally tally = times.tally(at.getFilename(), at.getBeginLine(), at.getBeginColumn(), at.getEndColumn(), at.getOpcode());
        // An operation may take several instructions of one kind.
        if (tally.block != times.blocks) tally.count++;
        tally.block = times.blocks;
        times.push(tally.steps.isEmpty() ? times.current() : tally);
    }

    /** Local workers time their own lines, while this thread only waits. Remote ones count for the loop's line. */
    public static void enterParfor(StatementBlock loop, boolean isLocal) {
        LineTimes times = ofThread();
        ParseInfo head = loop == null || loop.getNumStatements() == 0 ? null : Places.head(loop);
        Tally tally = head == null ? null : times.tally(head.getFilename(), head.getBeginLine(), 0, 0, "parfor");
        if (tally != null && tally.steps.isEmpty()) times.push(times.current());
        else times.push(isLocal ? null : tally);
    }

    public static void leave() {
        LineTimes times = ofThread();
        times.charge();
        times.running.remove(times.running.size() - 1);
    }

    /** The file, the line, the nanoseconds and the count; a line comes once for each inlined copy. */
    static synchronized List<Object> lines() {
        Map<Object, Object> operations = new HashMap<Object, Object>();
        Map<Object, Object> lines = new HashMap<Object, Object>();
        for (Object times : ALL) {
            for (Object each : ((LineTimes) times).tallies.entrySet()) {
                Map.Entry<?, ?> entry = (Map.Entry<?, ?>) each;
                Tally tally = (Tally) entry.getValue();
                if (tally.steps.isEmpty()) continue;
                List<?> place = ((List<?>) tally.steps.get(tally.steps.size() - 1)).subList(0, 2);
                Tally operation = found(operations, entry.getKey());
                Tally line = found(lines, Arrays.asList(new Object[] {tally.steps.subList(0, tally.steps.size() - 1), place}));
                operation.count += tally.count;
                line.steps = place;
                line.nanos += tally.nanos;
                line.count = Math.max(line.count, operation.count);
            }
        }
        List<Object> told = new ArrayList<Object>();
        for (Object each : lines.values()) {
            Tally line = (Tally) each;
            told.add(Arrays.asList(new Object[] {line.steps.get(0), line.steps.get(1), Long.valueOf(line.nanos), Long.valueOf(line.count)}));
        }
        return told;
    }

    private static LineTimes ofThread() {
        if (OF_THREAD.get() == null) OF_THREAD.set(added(new LineTimes()));
        return (LineTimes) OF_THREAD.get();
    }

    private static synchronized LineTimes added(LineTimes times) {
        ALL.add(times);
        return times;
    }

    private static Tally found(Map<Object, Object> tallies, Object key) {
        Tally tally = (Tally) tallies.get(key);
        if (tally == null) tallies.put(key, tally = new Tally());
        return tally;
    }

    /** By place, since recompilation makes new instructions each time. */
    private Tally tally(String trail, int line, int column, int endColumn, String opcode) {
        Long span = Long.valueOf(((long) line << 32) + ((long) column << 16) + endColumn);
        Tally tally = found(tallies, Arrays.asList(new Object[] {trail, span, opcode}));
        if (tally.steps == null) tally.steps = Places.upToOwn(Places.steps(trail, line, column), ownFiles);
        return tally;
    }

    private Tally current() {
        return running.isEmpty() ? null : (Tally) running.get(running.size() - 1);
    }

    private void push(Tally tally) {
        charge();
        running.add(tally);
    }

    private void charge() {
        long now = System.nanoTime();
        if (current() != null) current().nanos += now - since;
        since = now;
    }
}
