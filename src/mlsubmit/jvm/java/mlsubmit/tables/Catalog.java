package mlsubmit.tables;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The site's tables. The agent has this class too, so it must not use the runtime. */
@SuppressWarnings({"rawtypes", "unchecked"})
public final class Catalog {
    private static final String DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension";
    private static final String SESSION_CATALOG = "spark.sql.catalog.spark_catalog";
    private static final Pattern NO_LIBRARY = Pattern.compile("(?i)(ClassNotFound|catalog plugin class|find (the )?data source).*\\b(delta|iceberg)");

    /** A session of its own knows nothing of the tables as an earlier job saw them. */
    static SparkSession session() {
        // Hive's embedded metastore would leave its log in the user's folder.
        String log = "derby.stream.error.file";
        System.setProperty(log, System.getProperty(log, System.getProperty("java.io.tmpdir") + "/derby.log"));
        SparkSession.Builder builder = SparkSession.builder();
        // Delta Lake's library is enough, without the two settings that its manual asks for.
        scala.Function1 delta = deltaExtension();
        if (delta != null && !System.getProperty("spark.sql.extensions", "").contains(DELTA_EXTENSION)) builder.withExtensions(delta);
        SparkSession session = builder.getOrCreate().newSession();
        if (delta != null && System.getProperty(SESSION_CATALOG) == null) session.conf().set(SESSION_CATALOG, "org.apache.spark.sql.delta.catalog.DeltaCatalog");
        // Keys cross the executors as Java's own values, and keep their dates and zones in Parquet.
        String newTimes = "spark.sql.datetime.java8API.enabled";
        session.conf().set(newTimes, "true");
        session.sparkContext().setLocalProperty(newTimes, "true"); // for tasks that no query starts
        session.conf().set("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED");
        session.conf().set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS");
        SparkSession.setActiveSession(session);
        return session;
    }

    private static scala.Function1 deltaExtension() {
        try {
            return (scala.Function1) Class.forName(DELTA_EXTENSION, true, Thread.currentThread().getContextClassLoader()).getConstructors()[0].newInstance(new Object[0]);
        } catch (ReflectiveOperationException absent) {
            return null;
        }
    }

    /**
     * For the "query": the name and type of its "columns", the "versions" of its Delta and Iceberg tables, and the
     * "query" that reads just those. The question's own "versions" are kept to. It runs nothing, and takes no command.
     */
    public static Object describe(Map<?, ?> question) throws Exception {
        SparkSession session = session();
        String query = (String) question.get("query");
        Map<Object, Object> answer = new LinkedHashMap<Object, Object>();
        try {
            Snapshots snapshots = new Snapshots(session, query, (Map) question.get("versions"));
            if (snapshots.isUpToDate) {
                // Iceberg shows a snapshot with the columns that it had then, whatever has been renamed or dropped since.
                Object current = columns(session, query);
                answer.put("columns", current);
                answer.put("query", query.equals(snapshots.query) || current.equals(columnsIfAny(session, snapshots.query)) ? snapshots.query : query);
            } else {
                answer.put("columns", columns(session, snapshots.query));
                answer.put("query", snapshots.query);
            }
            answer.put("versions", snapshots.versions);
        } catch (Exception e) {
            throw explained(e);
        }
        return answer;
    }

    private static Object columns(SparkSession session, String query) {
        List<Object> columns = new ArrayList<Object>();
        List<?> rows = session.sql("DESCRIBE QUERY " + query).collectAsList();
        for (Object row : rows) columns.add(Arrays.asList(new Object[] {((Row) row).getString(0), ((Row) row).getString(1)}));
        return columns;
    }

    private static Object columnsIfAny(SparkSession session, String query) {
        try {
            return columns(session, query);
        } catch (Exception invalid) {
            return null;
        }
    }

    /** The value in a row of DESCRIBE's part about the table itself, such as "Provider", or "". */
    static String detail(List<?> described, String title) {
        String value = "";
        boolean isAboutTable = false;
        for (Object each : described) {
            Row row = (Row) each;
            isAboutTable |= row.getString(0).startsWith("# Detailed");
            if (isAboutTable && row.getString(0).equals(title)) value = row.getString(1);
        }
        return value;
    }

    static List<?> details(SparkSession session, String table) {
        return session.sql("DESCRIBE TABLE EXTENDED " + table).collectAsList();
    }

    /** Whether this is delta.`PATH`, which needs no catalog. It throws if the library for that is missing. */
    static boolean isDeltaPath(String table) throws ClassNotFoundException {
        boolean isPath = table.matches("(?is)`?delta`?\\s*\\.\\s*`.*/.*`");
        if (isPath && deltaExtension() == null) throw new ClassNotFoundException(DELTA_EXTENSION);
        return isPath;
    }

    /** connectors.py tells from this message which package to add. */
    static Exception explained(Exception failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            Matcher found = NO_LIBRARY.matcher(cause.toString());
            if (!found.find()) continue;
            String format = found.group(3).equalsIgnoreCase("delta") ? "Delta Lake" : "Iceberg";
            String scalaVersion = scala.util.Properties$.MODULE$.versionNumberString().replaceFirst("\\.\\d+$", "");
            return new IllegalStateException("Spark " + org.apache.spark.package$.MODULE$.SPARK_VERSION() + " with Scala " + scalaVersion + " has no library for " + format);
        }
        return failure;
    }
}
