package mlsubmit.tables;

import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import mlsubmit.driver.Driver;
import mlsubmit.driver.Frames;
import mlsubmit.driver.Refusal;
import mlsubmit.driver.Request;
import mlsubmit.driver.Target;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructField;
import org.apache.sysds.runtime.controlprogram.context.SparkExecutionContext;

/** A table that an output goes to. One that exists gets new rows in one write, and keeps all else. */
@SuppressWarnings({"rawtypes", "unchecked", "serial"})
public final class TargetTable implements Target {
    private static final String FRACTIONAL = "float|double|decimal\\(\\d+,[1-9]\\d*\\)";

    private final SparkSession session;
    private final Request export;
    private final String[] parts;
    private final String name;
    private final String subject;
    private Path deltaPath;
    private boolean inOwnCatalog;
    private boolean exists;
    private Dataset rows;
    /** For each column of a table that exists, its value in SQL. */
    private String[] fitted;

    private TargetTable(Request export, String[] parts) {
        SparkExecutionContext.getSparkContextStatic();
        session = Catalog.session();
        this.export = export;
        this.parts = parts;
        name = String.join(".", parts);
        subject = "output " + export.text("name") + " cannot go to " + export.text("target") + ": ";
    }

    /** Refuses a table that could not be written, or would be gone with this JVM. `parts` are quoted. */
    public static Target checked(Request export, String[] parts) throws Exception {
        TargetTable table = new TargetTable(export, parts);
        try {
            table.check();
        } catch (Exception e) {
            throw Catalog.explained(e);
        }
        return table;
    }

    private void check() throws Exception {
        Configuration hadoop = new Configuration(session.sparkContext().hadoopConfiguration());
        inOwnCatalog = parts.length > 1 && isCatalog(parts[0].replace("`", "")) || isCatalog(session.conf().get("spark.sql.defaultCatalog"));
        if (Catalog.isDeltaPath(name)) {
            deltaPath = new Path(parts[1].substring(1, parts[1].length() - 1).replace("``", "`"));
            exists = deltaPath.getFileSystem(hadoop).exists(new Path(deltaPath, "_delta_log"));
            if (!exists && deltaPath.getFileSystem(hadoop).exists(deltaPath) && deltaPath.getFileSystem(hadoop).listStatus(deltaPath).length > 0) {
                throw new Refusal(2, subject + "there are files, but no Delta table", "name a new folder");
            }
        } else {
            if (!inOwnCatalog) requireLastingMetastore(hadoop);
            if (parts.length > 1) session.sql("DESCRIBE NAMESPACE " + namespace());
            exists = session.catalog().tableExists(name);
        }
        if (!exists) return;
        if (!export.is("overwrite")) throw new Refusal(2, subject + "that table exists", "name another, or allow it with --overwrite");
        List<?> details = Catalog.details(session, name);
        if (Catalog.detail(details, "Type").equals("VIEW")) throw new Refusal(2, subject + "it is a view", "name a table");
        if (Catalog.detail(details, "Provider").matches("(?i).*jdbc") && !Catalog.detail(details, "Storage Properties").matches("(?is).*truncate=true.*")) {
            throw new Refusal(2, subject + "Spark would drop the database's table, and with it its grants", "define it with OPTIONS (truncate 'true')");
        }
    }

    private boolean isCatalog(String catalog) {
        return !catalog.equals("spark_catalog") && session.conf().contains("spark.sql.catalog." + catalog);
    }

    private void requireLastingMetastore(Configuration hadoop) throws Refusal {
        if (!session.conf().get("spark.sql.catalogImplementation").equals("hive")) {
            throw new Refusal(3, subject + "Spark's catalog is in memory, and ends with the job", "set spark.sql.catalogImplementation=hive, or write to a URI");
        }
        hadoop.addResource("hive-site.xml");
        boolean isEmbedded = hadoop.get("hive.metastore.uris", session.conf().get("spark.hive.metastore.uris", "")).isEmpty()
            && hadoop.get("hive.metastore.client.factory.class") == null
            && hadoop.get("javax.jdo.option.ConnectionURL", "jdbc:derby:x").matches("jdbc:derby:(?!(.*databaseName=)?/).*");
        if (isEmbedded && Driver.isRemote) {
            throw new Refusal(3, subject + "the driver has no metastore but one in its own folder, which is deleted with it",
                "set spark.hadoop.hive.metastore.uris, or use --deploy-mode client");
        }
    }

    /** Some tables lose their old rows before they get the new, so these are computed and checked first. */
    public void prepare(String written, Frames frames) throws Exception {
        rows = new OutputTable(session, export, frames).of(new Path(written)).persist();
        rows.count();
        if (exists) fit();
        requireSharedFolder();
    }

    /** Executors would leave a table's files on their own disks, and Spark would not notice. */
    private void requireSharedFolder() throws Exception {
        if (session.sparkContext().isLocal()) return;
        String location = deltaPath != null ? deltaPath.toString() : exists ? Catalog.detail(Catalog.details(session, name), "Location") : namespaceLocation();
        if (location.isEmpty()) return;
        Path folder = new Path(location);
        if (!folder.getFileSystem(session.sparkContext().hadoopConfiguration()).getUri().getScheme().equals("file")) return;
        File parent = new File(folder.toUri().getPath());
        while (!parent.exists()) parent = parent.getParentFile();
        File marker = File.createTempFile(".mlsubmit-", "", parent);
        marker.setReadable(true, false);
        try {
            if (!rows.javaRDD().mapPartitions(new Sees(marker)).collect().contains(Boolean.FALSE)) return;
        } finally {
            marker.delete();
        }
        throw new Refusal(1, subject + "its files belong in " + location + ", which the executors do not share", "keep the table on HDFS or in an object store, or use a local master");
    }

    private String namespaceLocation() {
        String namespace = parts.length > 1 ? namespace() : quoted(session.catalog().currentDatabase());
        for (Object row : session.sql("DESCRIBE NAMESPACE " + namespace).collectAsList()) {
            if (((Row) row).getString(0).equals("Location")) return ((Row) row).getString(1);
        }
        return "";
    }

    private String namespace() {
        return String.join(".", Arrays.asList(parts).subList(0, parts.length - 1));
    }

    /** Works out the table's columns from the output's, and refuses a value that would change. */
    private void fit() throws Refusal {
        StructField[] wanted = session.table(name).schema().fields();
        StructField[] given = matched(wanted, rows.schema().fields());
        fitted = new String[wanted.length];
        String[] losses = new String[wanted.length];
        for (int i = 0; i < wanted.length; i++) {
            String column = quoted(given[i].name());
            String from = given[i].dataType().sql();
            String to = wanted[i].dataType().sql();
            String cast = "try_cast(" + column + " AS " + to + ")";
            fitted[i] = (from.equals(to) ? column : cast) + " AS " + quoted(wanted[i].name());
            boolean mayDiffer = from.equals("STRING") || wanted[i].dataType().simpleString().matches(FRACTIONAL);
            String isLost = mayDiffer ? cast + " IS NULL AND " + column + " IS NOT NULL" : "NOT (try_cast(" + cast + " AS " + from + ") <=> " + column + ")";
            losses[i] = from.equals(to) ? "NULL" : "min(CASE WHEN " + isLost + " THEN string(" + column + ") END)";
        }
        Row lost = (Row) rows.selectExpr(losses).collectAsList().get(0);
        for (int i = 0; i < wanted.length; i++) {
            if (lost.isNullAt(i)) continue;
            throw new Refusal(1, subject + "its column " + wanted[i].name() + " is " + wanted[i].dataType().simpleString() + ", which cannot hold " + lost.get(i),
                "round the values, change the column's type, or name a new table");
        }
    }

    /** The output's columns in the table's order. Those without a name of their own fill the places that are left. */
    private StructField[] matched(StructField[] wanted, StructField[] given) throws Refusal {
        List<Object> left = new ArrayList<Object>(Arrays.asList(given));
        StructField[] found = new StructField[wanted.length];
        for (int i = 0; i < wanted.length; i++) {
            for (StructField each : given) {
                if (each.name().equalsIgnoreCase(wanted[i].name()) && left.remove(each)) found[i] = each;
            }
        }
        boolean fits = wanted.length == given.length;
        for (int i = 0; fits && i < wanted.length; i++) {
            if (found[i] != null) continue;
            found[i] = (StructField) left.remove(0);
            fits = found[i].name().matches("C\\d+");
        }
        if (fits) return found;
        throw new Refusal(1, subject + "it has the columns " + listed(wanted) + ", and the output " + listed(given), "write the table's own columns, drop the table, or name a new one");
    }

    public void commit() throws Exception {
        if (exists) overwrite();
        else if (deltaPath != null) rows.write().format("delta").save(deltaPath.toString());
        else if (inOwnCatalog) rows.writeTo(name).create();
        else rows.write().saveAsTable(name);
    }

    private void overwrite() throws Exception {
        session.conf().set("spark.sql.sources.partitionOverwriteMode", "static");
        session.conf().set("hive.exec.dynamic.partition.mode", "nonstrict");
        Dataset replacement = rows.selectExpr(fitted);
        replacement.write().mode("overwrite").insertInto(name);
        if (deltaPath == null && Catalog.detail(Catalog.details(session, name), "Provider").equals("hive")) dropOtherPartitions(replacement);
    }

    /** Hive replaces only the partitions that get rows. */
    private void dropOtherPartitions(Dataset replacement) throws Exception {
        List<String> keys = new ArrayList<String>();
        List<String> values = new ArrayList<String>();
        for (Object each : session.catalog().listColumns(name).collectAsList()) {
            org.apache.spark.sql.catalog.Column column = (org.apache.spark.sql.catalog.Column) each;
            if (!column.isPartition()) continue;
            keys.add(quoted(column.name()));
            values.add("nullif(string(" + quoted(column.name()) + "), '')");
        }
        if (keys.isEmpty()) return;
        String[] selected = new String[values.size()];
        values.toArray(selected);
        for (Object stale : session.table(name).selectExpr(selected).except(replacement.selectExpr(selected)).collectAsList()) {
            List<String> spec = new ArrayList<String>();
            for (int i = 0; i < selected.length; i++) {
                String value = ((Row) stale).isNullAt(i) ? "__HIVE_DEFAULT_PARTITION__" : ((Row) stale).getString(i);
                spec.add(keys.get(i) + " = '" + value.replace("\\", "\\\\").replace("'", "\\'") + "'");
            }
            session.sql("ALTER TABLE " + name + " DROP PARTITION (" + String.join(", ", spec) + ")");
        }
    }

    public void release() {
        if (rows != null) rows.unpersist();
    }

    private static String listed(StructField[] columns) {
        List<String> names = new ArrayList<String>();
        for (int i = 0; i < columns.length && i < 12; i++) names.add(columns[i].name());
        return String.join(", ", names) + (columns.length > 12 ? " and " + (columns.length - 12) + " more" : "");
    }

    private static String quoted(String name) {
        return "`" + name.replace("`", "``") + "`";
    }

    private static final class Sees implements FlatMapFunction {
        private final File marker;

        Sees(File marker) {
            this.marker = marker;
        }

        public Iterator call(Object partition) {
            return Collections.singleton(Boolean.valueOf(marker.exists())).iterator();
        }
    }
}
