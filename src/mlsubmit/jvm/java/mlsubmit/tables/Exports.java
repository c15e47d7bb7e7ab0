package mlsubmit.tables;

import mlsubmit.driver.Frames;
import mlsubmit.driver.Request;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.DataFrameWriter;
import org.apache.sysds.runtime.controlprogram.context.SparkExecutionContext;

/** Has the executors write an output as files, under the name of its draft. */
@SuppressWarnings("rawtypes")
public final class Exports {
    public static void write(Request export, String written, String draft, Frames frames) throws Exception {
        SparkExecutionContext.getSparkContextStatic();
        OutputTable table = new OutputTable(Catalog.session(), export, frames);
        DataFrameWriter writer = table.of(new Path(written)).write();
        String format = export.text("format");
        if (format.matches("csv|tsv|jsonl")) writer.option("compression", export.text("compression"));
        if (format.matches("csv|tsv")) {
            writer.option("sep", format.equals("csv") ? "," : "\t").option("escape", "\"").option("header", table.isNamed);
            writer.option("ignoreLeadingWhiteSpace", false).option("ignoreTrailingWhiteSpace", false);
        }
        if (format.equals("jsonl")) writer.option("ignoreNullFields", false);
        writer.format(format.equals("tsv") ? "csv" : format.equals("jsonl") ? "json" : format).save(draft);
    }
}
