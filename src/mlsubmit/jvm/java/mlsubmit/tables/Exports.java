package mlsubmit.tables;

import mlsubmit.driver.Frames;
import mlsubmit.driver.Refusal;
import mlsubmit.driver.Request;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.DataFrameWriter;
import org.apache.spark.sql.SparkSession;
import org.apache.sysds.runtime.controlprogram.context.SparkExecutionContext;

/** Has the executors write an output as files or as a table, under the name of its draft. */
@SuppressWarnings("rawtypes")
public final class Exports {
    public static void write(Request export, String written, String draft, Frames frames) throws Exception {
        OutputTable table = new OutputTable(export, frames);
        DataFrameWriter writer = table.of(new Path(written)).write();
        String format = export.text("format");
        if (format.equals("table")) {
            writer.saveAsTable(draft);
            return;
        }
        if (format.matches("csv|tsv|jsonl")) writer.option("compression", export.text("compression"));
        if (format.matches("csv|tsv")) {
            writer.option("sep", format.equals("csv") ? "," : "\t").option("escape", "\"").option("header", table.isNamed);
            writer.option("ignoreLeadingWhiteSpace", false).option("ignoreTrailingWhiteSpace", false);
        }
        if (format.equals("jsonl")) writer.option("ignoreNullFields", false);
        writer.format(format.equals("tsv") ? "csv" : format.equals("jsonl") ? "json" : format).save(draft);
    }

    /** Refuses a table that could not be written, or would be gone with this JVM. */
    public static void checkTable(Request export, Boolean isRemoteDriver) throws Refusal {
        Configuration hadoop = new Configuration(SparkExecutionContext.getSparkContextStatic().hadoopConfiguration());
        SparkSession session = Catalog.session();
        String subject = "output " + export.text("name") + " cannot go to " + export.text("target") + ": ";
        String[] name = export.texts("table");
        boolean inOwnCatalog = name.length > 1 && session.conf().contains("spark.sql.catalog." + name[0].replace("`", ""))
            || session.conf().contains("spark.sql.catalog." + session.conf().get("spark.sql.defaultCatalog"));
        if (!inOwnCatalog && !session.conf().get("spark.sql.catalogImplementation").equals("hive")) {
            throw new Refusal(3, subject + "Spark's catalog is in memory, and ends with the job", "set spark.sql.catalogImplementation=hive, or write to a URI");
        }
        hadoop.addResource("hive-site.xml");
        boolean isEmbedded = hadoop.get("hive.metastore.uris", session.conf().get("spark.hive.metastore.uris", "")).isEmpty()
            && hadoop.get("hive.metastore.client.factory.class") == null
            && hadoop.get("javax.jdo.option.ConnectionURL", "jdbc:derby:x").matches("jdbc:derby:(?!(.*databaseName=)?/).*");
        if (!inOwnCatalog && isEmbedded && isRemoteDriver.booleanValue()) {
            throw new Refusal(3, subject + "the driver has no metastore but one in its own folder, which is deleted with it",
                "set spark.hadoop.hive.metastore.uris, or use --deploy-mode client");
        }
        if (name.length > 1) session.sql("DESCRIBE NAMESPACE " + String.join(".", java.util.Arrays.asList(name).subList(0, name.length - 1)));
        if (!export.is("overwrite") && hasTable(String.join(".", name)).booleanValue()) {
            throw new Refusal(2, subject + "that table exists", "name another, or allow it with --overwrite");
        }
    }

    public static Boolean hasTable(String name) {
        return Boolean.valueOf(Catalog.session().catalog().tableExists(name));
    }

    public static void sql(String command) {
        Catalog.session().sql(command);
    }
}
