package mlsubmit.driver;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.lang.management.MemoryUsage;
import java.util.List;
import java.util.Map;
import mlsubmit.sysds.Adapter;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.sysds.utils.GPUStatistics;
import org.apache.sysds.utils.Statistics;

/** How a run ended and what it cost, as JSON. The launcher decides what that means. */
final class Outcome {
    private static final int MAX_CAUSES = 32;
    private static final int MAX_MESSAGE = 100000;

    private final StringBuilder stats = new StringBuilder();
    private final long started = System.nanoTime();
    private final long gcMillisBefore;
    private String appId;
    /** What a check has found. */
    Object operations;
    Object site;
    Object lines;

    /** A JVM that has run other jobs must not count their collections and peaks. */
    Outcome(boolean usedJvm) {
        gcMillisBefore = usedJvm ? gcMillis() : 0;
        if (!usedJvm) return;
        for (Object pool : ManagementFactory.getMemoryPoolMXBeans()) ((MemoryPoolMXBean) pool).resetPeakUsage();
    }

    void measure() throws Throwable {
        long peak = 0;
        long live = 0;
        List<?> pools = ManagementFactory.getMemoryPoolMXBeans();
        for (int i = 0; i < pools.size(); i++) {
            MemoryPoolMXBean pool = (MemoryPoolMXBean) pools.get(i);
            if (pool.getType() != MemoryType.HEAP) continue;
            peak += pool.getPeakUsage().getUsed();
            MemoryUsage collected = pool.getCollectionUsage();
            if (collected != null) live += collected.getUsed();
        }
        long max = Runtime.getRuntime().maxMemory();
        JavaSparkContext context = Engine.sparkContext();
        if (context != null) appId = context.sc().applicationId();
        stats.append("\"script_seconds\":").append((System.nanoTime() - started) / 1e9)
            .append(",\"gc_seconds\":").append((gcMillis() - gcMillisBefore) / 1e3)
            .append(",\"peak_heap_bytes\":").append(Math.min(peak, max))
            .append(",\"live_heap_bytes\":").append(live)
            .append(",\"max_heap_bytes\":").append(max)
            .append(",\"spark_context\":").append(context != null)
            .append(",\"blas\":").append(quote(Adapter.blas()))
            .append(",\"spark_instructions\":").append(Statistics.getNoOfExecutedSPInst())
            .append(",\"gpu_instructions\":").append(GPUStatistics.getNoOfExecutedGPUInst());
    }

    /** `failure` is null on success; `stage` says how far the run had come. */
    String toJson(String stage, Throwable failure) {
        StringBuilder causes = new StringBuilder();
        Throwable cause = failure;
        for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++) {
            causes.append(depth == 0 ? "" : ",").append(link(cause));
            cause = cause.getCause();
        }
        // To the runtime, a file system that does not answer has no such file.
        boolean isMisread = GuardRemote.lastFault != null && causes.toString().matches("(?s).*(does not exist|[Nn]ot found).*");
        for (cause = isMisread ? GuardRemote.lastFault : null; cause != null; cause = cause.getCause()) causes.append(",").append(link(cause));
        String refusal = failure instanceof Refusal
            ? "[" + ((Refusal) failure).code + "," + quote(failure.getMessage()) + "," + Json.quote(((Refusal) failure).hint) + "]" : "null";
        return "{\"ok\":" + (failure == null) + ",\"stage\":" + quote(stage) + ",\"causes\":[" + causes
            + "],\"refusal\":" + refusal + ",\"app_id\":" + (appId == null ? "null" : quote(appId)) + ",\"stats\":{" + stats
            + "},\"site\":" + Json.write(withoutSecrets(site)) + ",\"lines\":" + Json.write(lines)
            + ",\"functions\":" + Json.write(causes.indexOf("undefined") < 0 ? null : Adapter.functionNames())
            + ",\"operations\":" + Json.write(operations) + ",\"node_files\":" + Json.write(NodeDisks.written()) + "}";
    }

    /** Only variables' values are users' text; the rest are names. */
    @SuppressWarnings("unchecked")
    private static Object withoutSecrets(Object site) {
        Map<?, ?> variables = site == null ? null : (Map<?, ?>) ((Map<?, ?>) site).get("variables");
        for (Object each : variables == null ? new Object[0] : variables.values().toArray()) {
            List<Object> value = (List<Object>) each;
            if (value.get(1) instanceof String) value.set(1, cut(Secrets.hidden((String) value.get(1))));
        }
        return site;
    }

    private static String link(Throwable cause) {
        return "[" + quote(((Object) cause).getClass().getName()) + "," + quote(cause.getMessage() == null ? "" : cause.getMessage()) + "]";
    }

    private static long gcMillis() {
        long total = 0;
        List<?> collectors = ManagementFactory.getGarbageCollectorMXBeans();
        for (int i = 0; i < collectors.size(); i++) {
            total += Math.max(0L, ((GarbageCollectorMXBean) collectors.get(i)).getCollectionTime());
        }
        return total;
    }

    private static String quote(String text) {
        return Json.quote(cut(Secrets.hidden(text)));
    }

    private static String cut(String text) {
        return text.substring(0, Math.min(text.length(), MAX_MESSAGE));
    }
}
