package mlsubmit.driver;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import mlsubmit.storage.Connectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FilterFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/** A thin view of a real, shared file system. Only the runtime's configuration names it. */
public class GuardRemote extends FilterFileSystem {
    /** Hadoop finds some of these with no setting, and listing what it finds would load them all. */
    private static final String[] COMMON = {
        "hdfs", "viewfs", "webhdfs", "swebhdfs", "s3", "s3a", "s3n", "gs", "abfs", "abfss", "wasb", "wasbs", "adl",
        "oss", "obs", "cosn", "o3fs", "ofs", "alluxio", "maprfs", "ftp", "sftp",
    };
    private static final Set<String> SCHEMES = new TreeSet<String>();

    /** The runtime's configuration as it was. */
    static volatile Configuration unguarded;
    /** Why a file system last failed to answer. The runtime takes any such fault for a missing file. */
    static volatile IOException lastFault;

    /** Stands in for these schemes, the common ones, and all that the configuration names. */
    static synchronized void replace(Configuration jobConf, String[] schemes) {
        List<Object> wanted = new ArrayList<Object>(Arrays.asList(schemes));
        if (unguarded == null) {
            unguarded = new Configuration(jobConf);
            wanted.addAll(Arrays.asList(COMMON));
            wanted.add(FileSystem.getDefaultUri(jobConf).getScheme());
            for (Object key : jobConf.getValByRegex("^fs\\.[^.]+\\.impl$").keySet()) wanted.add(((String) key).split("\\.")[1]);
        }
        for (Object scheme : wanted) {
            if (((String) scheme).matches("file|https?") || !SCHEMES.add((String) scheme)) continue;
            // By name, so that no class is loaded before a script uses that file system.
            jobConf.set("fs." + scheme + ".impl", "mlsubmit.driver.GuardRemote");
            jobConf.setBoolean("fs." + scheme + ".impl.disable.cache", true);
        }
    }

    public static synchronized String schemes() {
        return String.join(",", SCHEMES);
    }

    public void initialize(URI uri, Configuration conf) throws IOException {
        try {
            fs = Connectors.fileSystem(uri, unguarded);
        } catch (IOException e) {
            throw lastFault = e;
        }
    }

    public FileStatus getFileStatus(Path path) throws IOException {
        try {
            return fs.getFileStatus(path);
        } catch (FileNotFoundException absent) {
            throw absent;
        } catch (IOException e) {
            throw lastFault = e;
        }
    }

    public String getScheme() {
        return fs.getUri().getScheme();
    }

    public void close() {
        // The real client is shared with Spark.
    }

    public boolean delete(Path path, boolean recursive) throws IOException {
        WriteGuard.checkReadOnly(fs.makeQualified(path), true);
        check(path);
        return fs.delete(path, recursive);
    }

    public boolean mkdirs(Path path, FsPermission permission) throws IOException {
        WriteGuard.checkReadOnly(fs.makeQualified(path), false);
        return fs.mkdirs(path, permission);
    }

    public boolean rename(Path source, Path target) throws IOException {
        WriteGuard.checkReadOnly(fs.makeQualified(source), true);
        WriteGuard.checkReadOnly(fs.makeQualified(target), false);
        return fs.rename(source, target);
    }

    public FSDataOutputStream create(Path path, FsPermission permission, boolean overwrite,
            int bufferSize, short replication, long blockSize, Progressable progress)
            throws IOException {
        WriteGuard.checkReadOnly(fs.makeQualified(path), false);
        String data = WriteGuard.describedBy(path.toString());
        if (data != null) {
            check(new Path(data));
        }
        check(path);
        return fs.create(path, permission, overwrite, bufferSize, replication, blockSize, progress);
    }

    private void check(Path path) throws IOException {
        Path full = fs.makeQualified(path);
        String obstacle = WriteGuard.protects(full.toUri().getPath()) ? WriteGuard.obstacle(fs, full) : null;
        if (obstacle != null) throw WriteGuard.refusal(obstacle);
    }
}
