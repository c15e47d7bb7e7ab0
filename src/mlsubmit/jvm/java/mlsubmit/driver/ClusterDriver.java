package mlsubmit.driver;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.SparkHadoopUtil;
import org.apache.sysds.runtime.controlprogram.context.SparkExecutionContext;

/** The Spark application in cluster deploy mode, where the launcher's files and pipes are far. */
public final class ClusterDriver {
    /** The argument is the tag by which the launcher finds this driver; it is not read here. */
    public static void main(String[] args) throws Throwable {
        SparkConf spark = new SparkConf();
        Configuration hadoop = SparkHadoopUtil.get().newConfiguration(spark);
        ClusterStream stream = ClusterStream.open(spark.get("spark.mlsubmit.stream", ""), hadoop);
        String master = spark.get("spark.master");
        boolean succeeded = false;
        Driver.isRemote = true;
        try {
            if (master.startsWith("spark:")) fetchForStandalone(spark, hadoop);
            if (master.startsWith("k8s:")) restoreBlanks();
            unzip(open(spark.get("spark.mlsubmit.bundle"), hadoop));
            Lease.hold(spark.get("spark.mlsubmit.bundle"), hadoop);
            Secrets.begin(Request.read(new File("request")));
            // YARN fails an application that makes no context, however well it did without.
            if (master.equals("yarn")) SparkExecutionContext.getSparkContextStatic();
            succeeded = Driver.run(new File("request"), stream);
        } catch (Throwable e) {
            e.printStackTrace();
            Throwable root = e;
            while (root.getCause() != null) root = root.getCause();
            System.err.println("Error: the driver could not start: " + root);
            if (master.equals("yarn")) throw e;
        } finally {
            stream.finish();
        }
        // YARN takes any System.exit for a failure. Elsewhere, idle threads would keep the JVM.
        if (!master.equals("yarn")) Driver.exit(succeeded ? 0 : 1, false);
        if (!succeeded) throw new RuntimeException("the script failed");
    }

    /** A pod reads its settings from a file, trimmed. Its own variables are whole. */
    private static void restoreBlanks() {
        for (Object name : System.getenv().keySet()) {
            String key = "spark.executorEnv." + name;
            String whole = System.getenv((String) name).replace("$", "$$");
            if (System.getProperty(key) != null && System.getProperty(key).trim().equals(whole.trim())) System.setProperty(key, whole);
        }
    }

    /**
     * A standalone worker hands its driver nothing but JARs. Afterwards executors fetch from
     * this driver, so that the job no longer needs the launcher.
     */
    private static void fetchForStandalone(SparkConf spark, Configuration hadoop) throws Exception {
        URL[] jars = ((URLClassLoader) Thread.currentThread().getContextClassLoader()).getURLs();
        List<String> local = new ArrayList<String>();
        for (int i = 0; i < jars.length; i++) local.add(jars[i].toString());
        System.setProperty("spark.jars", String.join(",", local));
        fetchAll(spark, "spark.files", hadoop);
        fetchAll(spark, "spark.archives", hadoop);
    }

    private static void fetchAll(SparkConf spark, String key, Configuration hadoop) throws Exception {
        if (spark.get(key, "").isEmpty()) return;
        String[] sources = spark.get(key).split(",");
        for (int i = 0; i < sources.length; i++) {
            URI source = new URI(sources[i]);
            String name = new File(source.getPath()).getName();
            String alias = source.getFragment() == null ? name : source.getFragment();
            boolean archive = key.equals("spark.archives");
            File copy = archive ? new File(Files.createTempDirectory(new File(".").toPath(), "archive").toFile(), name) : new File(alias);
            InputStream in = open(sources[i].split("#")[0].replaceFirst("^local:", "file:"), hadoop);
            try {
                Files.copy(in, copy.toPath(), StandardCopyOption.REPLACE_EXISTING);
            } finally {
                in.close();
            }
            sources[i] = copy.getCanonicalFile().toURI().toString();
            if (!archive) continue;
            if (name.endsWith(".zip") || name.endsWith(".jar")) FileUtil.unZip(copy, new File(alias));
            else FileUtil.unTar(copy, new File(alias));
            if (source.getRawFragment() != null) sources[i] = sources[i] + "#" + source.getRawFragment();
        }
        System.setProperty(key, String.join(",", sources));
    }

    private static InputStream open(String location, Configuration hadoop) throws IOException {
        URI uri = URI.create(location);
        if (uri.getScheme() == null) return new FileInputStream(location);
        if (uri.getScheme().matches("https?|ftp")) return uri.toURL().openStream();
        return new Path(uri).getFileSystem(hadoop).open(new Path(uri));
    }

    private static void unzip(InputStream bundle) throws IOException {
        ZipInputStream zip = new ZipInputStream(new java.io.BufferedInputStream(bundle, 1 << 16));
        try {
            for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
                File file = new File(entry.getName()).getAbsoluteFile();
                (entry.isDirectory() ? file : file.getParentFile()).mkdirs();
                if (!entry.isDirectory()) Files.copy(zip, file.toPath(), StandardCopyOption.REPLACE_EXISTING);
            }
        } finally {
            zip.close();
        }
    }
}
