package mlsubmit.sysds;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Where a script has failed. Site in backends/events.py describes the fields. */
final class Site {
    /** Null if that is not known. `recompile` is run once, to find the variables. */
    static Map<Object, Object> of(Throwable thrown, Collection<?> ownFiles, Runnable recompile) {
        List<Object> steps = new ArrayList<Object>();
        Failures.Frame frame = null;
        Failures.Frame ownFrame = null;
        List<?> ownSteps = null;
        for (Object each : Failures.frames(thrown)) {
            frame = (Failures.Frame) each;
            List<?> ofFrame = Places.steps(frame.trail, frame.line, frame.column);
            steps.addAll(ofFrame);
            if (Places.upToOwn(ofFrame, ownFiles).isEmpty()) continue;
            ownFrame = frame;
            ownSteps = Places.upToOwn(ofFrame, ownFiles);
        }
        if (frame == null) return null;
        Map<Object, Object> site = new LinkedHashMap<Object, Object>();
        site.put("places", steps);
        site.put("operands", frame.operands);
        if (ownFrame != null) site.put("variables", variables(ownFrame, ownSteps, recompile));
        return site;
    }

    private static Object variables(Failures.Frame frame, List<?> steps, Runnable recompile) {
        StringBuilder trail = new StringBuilder();
        for (Object each : steps.subList(0, steps.size() - 1)) {
            List<?> call = (List<?>) each;
            trail.append(call.get(0) + ":" + call.get(1) + ":" + call.get(2) + Places.CALLS);
        }
        List<?> last = (List<?>) steps.get(steps.size() - 1);
        Variables variables = Variables.watch(trail.toString() + last.get(0), ((Integer) last.get(1)).intValue(), ((Integer) last.get(2)).intValue());
        recompile.run();
        return variables.values(frame);
    }
}
