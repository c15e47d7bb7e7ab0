package mlsubmit.tables;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The site's tables. The agent has this class too, so it must not use the runtime. */
public final class Catalog {
    /** A session of its own knows nothing of the tables as an earlier job saw them. */
    static SparkSession session() {
        // Hive's embedded metastore would leave its log in the user's folder.
        String log = "derby.stream.error.file";
        System.setProperty(log, System.getProperty(log, System.getProperty("java.io.tmpdir") + "/derby.log"));
        SparkSession session = SparkSession.builder().getOrCreate().newSession();
        // Keys cross the executors as Java's own values, and keep their dates and zones in Parquet.
        String newTimes = "spark.sql.datetime.java8API.enabled";
        session.conf().set(newTimes, "true");
        session.sparkContext().setLocalProperty(newTimes, "true"); // for tasks that no query starts
        session.conf().set("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED");
        session.conf().set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS");
        SparkSession.setActiveSession(session);
        return session;
    }

    /** The name and the type of each column of the "query". It runs nothing, and takes no command. */
    public static Object describe(Map<?, ?> question) {
        List<Object> columns = new ArrayList<Object>();
        List<?> rows = session().sql("DESCRIBE QUERY " + question.get("query")).collectAsList();
        for (Object row : rows) columns.add(Arrays.asList(new Object[] {((Row) row).getString(0), ((Row) row).getString(1)}));
        return columns;
    }
}
