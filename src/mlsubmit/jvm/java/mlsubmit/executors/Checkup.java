package mlsubmit.executors;

import java.net.InetAddress;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import mlsubmit.driver.Json;
import mlsubmit.driver.Refusal;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function;
import org.apache.sysds.conf.ConfigurationManager;
import org.apache.sysds.runtime.controlprogram.context.SparkExecutionContext;

/** What `doctor --master` learns from one executor. */
@SuppressWarnings({"rawtypes", "unchecked", "serial"})
public final class Checkup implements Function<Object, Object> {
    /** As JSON: the driver's address, and the executor's host, Java, Spark and whether it sees the staging folder. */
    public static String run(Configuration hadoop, Long seconds) throws Exception {
        JavaSparkContext spark = SparkExecutionContext.getSparkContextStatic();
        String driver = spark.getConf().get("spark.driver.host") + ":" + spark.getConf().get("spark.driver.port");
        Path marker = new Path(ConfigurationManager.getScratchSpace(), "checkup");
        marker.getFileSystem(hadoop).create(marker).close();
        JavaRDD task = spark.parallelize(Arrays.asList(new Object[] {marker.toString()}), 1).map(new Checkup());
        Future found = task.collectAsync();
        try {
            Object report = ((List) found.get(seconds.longValue(), TimeUnit.SECONDS)).get(0);
            return Json.write(Arrays.asList(new Object[] {driver, report}));
        } catch (TimeoutException e) {
            throw new Refusal(3, "no executor has reached the driver at " + driver + " in " + seconds + " s",
                "the cluster may be full, or its Java too old; or open that port to it, or set spark.driver.host and spark.driver.port");
        }
    }

    public Object call(Object marker) throws Exception {
        Path path = new Path((String) marker);
        Boolean isShared = Boolean.valueOf(path.getFileSystem(ConfigurationManager.getCachedJobConf()).exists(path));
        String spark = org.apache.spark.package$.MODULE$.SPARK_VERSION();
        return Arrays.asList(new Object[] {InetAddress.getLocalHost().getHostName(), System.getProperty("java.version"), spark, isShared});
    }
}
