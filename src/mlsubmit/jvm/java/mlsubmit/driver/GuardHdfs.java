package mlsubmit.driver;

import java.io.IOException;
import java.net.URI;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FilterFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/** A thin view of the real, shared HDFS client. Only the runtime's configuration names it. */
public class GuardHdfs extends FilterFileSystem {
    private static final Map<String, Object> REAL_CONFS = new ConcurrentHashMap<String, Object>();

    static void replace(Configuration jobConf, String scheme) {
        REAL_CONFS.put(scheme, new Configuration(jobConf));
        jobConf.set("fs." + scheme + ".impl", "mlsubmit.driver.GuardHdfs");
        jobConf.setBoolean("fs." + scheme + ".impl.disable.cache", true);
    }

    public void initialize(URI uri, Configuration conf) throws IOException {
        fs = FileSystem.get(uri, (Configuration) REAL_CONFS.get(uri.getScheme()));
    }

    public String getScheme() {
        return fs.getScheme();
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
        return fs.create(path, permission, overwrite, bufferSize, replication, blockSize, progress);
    }

    private void check(Path path) throws IOException {
        Path full = fs.makeQualified(path);
        if (WriteGuard.protects(full.toUri().getPath())) {
            WriteGuard.checkFolder(fs, full);
        }
    }
}
