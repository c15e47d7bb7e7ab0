package mlsubmit.tables;

import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import mlsubmit.driver.Frames;
import mlsubmit.driver.PartFiles;
import mlsubmit.driver.Refusal;
import mlsubmit.driver.Request;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.SequenceFileOutputFormat;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.sysds.runtime.controlprogram.context.SparkExecutionContext;
import org.apache.sysds.runtime.frame.data.FrameBlock;
import org.apache.sysds.runtime.matrix.data.MatrixBlock;
import org.apache.sysds.runtime.matrix.data.MatrixIndexes;

/** Has the executors turn a table into the runtime's binary files. remote/schema_inference.py plans it. */
@SuppressWarnings({"rawtypes", "unchecked"})
public final class Imports {
    /** Returns the number of rows. */
    public static long run(Request source, Frames frames) throws Exception {
        Configuration hadoop = SparkExecutionContext.getSparkContextStatic().hadoopConfiguration();
        Scan scan = new Scan(source);
        try {
            scan.run();
            Findings findings = new Findings(scan, frames);
            findings.warnOfEmptyRows();
            Request[] projections = source.objects("projections");
            for (int i = 0; i < projections.length; i++) {
                Path path = new Path(projections[i].text("path"));
                // An earlier attempt may have left it.
                path.getFileSystem(hadoop).delete(path, true);
                save(scan, i, findings, path, hadoop);
            }
            return scan.rows;
        } finally {
            scan.release();
        }
    }

    private static void save(Scan scan, int projection, Findings findings, Path path, Configuration hadoop) throws IOException, Refusal {
        String kind = scan.source.objects("projections")[projection].text("kind");
        int[] seen = findings.seen(projection);
        if (kind.equals("key")) {
            KeyRows keys = new KeyRows(scan, projection, seen[0]);
            JavaRDD rows = scan.held.flatMap(keys);
            scan.session.createDataFrame(rows, keys.schema).write().parquet(path.toString());
            return;
        }
        findings.warnOf(projection);
        Map<Object, Object> sidecar = new LinkedHashMap<Object, Object>();
        sidecar.put("data_type", kind);
        sidecar.put("format", "binary");
        sidecar.put("rows", Long.valueOf(scan.rows));
        sidecar.put("cols", Integer.valueOf(seen.length));
        if (kind.equals("frame")) {
            FrameBlocks blocks = new FrameBlocks(scan, projection, seen);
            write(scan.held.flatMapToPair(blocks), LongWritable.class, FrameBlock.class, path, hadoop);
            sidecar.put("schema", String.join(",", blocks.types));
        } else {
            write(MatrixBlocks.of(scan, projection, seen.length), MatrixIndexes.class, MatrixBlock.class, path, hadoop);
            sidecar.put("value_type", "double");
            sidecar.put("rows_in_block", Integer.valueOf(MatrixBlocks.SIZE));
            sidecar.put("cols_in_block", Integer.valueOf(MatrixBlocks.SIZE));
            sidecar.put("nnz", Long.valueOf(findings.nonZeros(projection)));
        }
        PartFiles.writeSidecar(path, sidecar, hadoop);
    }

    private static void write(JavaPairRDD blocks, Class key, Class value, Path path, Configuration hadoop) throws IOException, Refusal {
        JobConf job = new JobConf(hadoop);
        job.setBoolean("mapreduce.output.fileoutputformat.compress", false);
        // Nothing reads these files unless all were written, and this way each is renamed only once.
        job.setInt("mapreduce.fileoutputcommitter.algorithm.version", 2);
        blocks.saveAsHadoopFile(path.toString(), key, value, SequenceFileOutputFormat.class, job);
        if (PartFiles.of(path, hadoop).length != blocks.getNumPartitions()) throw PartFiles.unshared(path);
    }
}
