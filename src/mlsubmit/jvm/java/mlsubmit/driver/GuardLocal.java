package mlsubmit.driver;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/** The local file system, guarded and without .crc files. The runtime expects this base class. */
public class GuardLocal extends LocalFileSystem {
    public GuardLocal() {
        super(new GuardRawLocal());
    }

    public FSDataInputStream open(Path path, int bufferSize) throws IOException {
        return fs.open(path, bufferSize);
    }

    public FSDataOutputStream create(Path path, FsPermission permission, boolean overwrite,
            int bufferSize, short replication, long blockSize, Progressable progress)
            throws IOException {
        File file = pathToFile(path);
        WriteGuard.checkReadOnly(makeQualified(path), false);
        String data = WriteGuard.describedBy(file.getPath());
        if (data != null) {
            check(new File(data));
        }
        check(file);
        if (DriverLink.isExecutor() && org.apache.spark.TaskContext.get() != null) NodeDisks.requireShared(file);
        if (Driver.isRemote && WriteGuard.isResult(file.getCanonicalPath())) NodeDisks.note(file);
        if (overwrite && Files.isSymbolicLink(file.toPath())) {
            file.delete(); // a staged input is a link, and the user's file behind it must stay
        }
        dropChecksum(file);
        return fs.create(path, permission, overwrite, bufferSize, replication, blockSize, progress);
    }

    public boolean delete(Path path, boolean recursive) throws IOException {
        WriteGuard.checkReadOnly(makeQualified(path), true);
        File file = pathToFile(path);
        check(file);
        dropChecksum(file);
        return Files.isSymbolicLink(file.toPath()) ? file.delete() : fs.delete(path, recursive);
    }

    public boolean rename(Path source, Path target) throws IOException {
        WriteGuard.checkReadOnly(makeQualified(source), true);
        WriteGuard.checkReadOnly(makeQualified(target), false);
        File file = pathToFile(target);
        if (Files.isDirectory(file.toPath(), GuardRawLocal.NO_FOLLOW)) {
            return fs.rename(source, target); // moves into the folder
        }
        check(file);
        dropChecksum(file);
        dropChecksum(pathToFile(source));
        return fs.rename(source, target);
    }

    public boolean mkdirs(Path path, FsPermission permission) throws IOException {
        WriteGuard.checkReadOnly(makeQualified(path), false);
        return fs.mkdirs(path, permission);
    }

    public boolean mkdirs(Path path) throws IOException {
        WriteGuard.checkReadOnly(makeQualified(path), false);
        return fs.mkdirs(path);
    }

    /** A dangling link counts, so that the runtime's attempt to replace it is seen. */
    public boolean exists(Path path) throws IOException {
        return Files.exists(pathToFile(path).toPath(), GuardRawLocal.NO_FOLLOW);
    }

    public boolean deleteOnExit(Path path) throws IOException {
        return !isChecksumFile(path) && super.deleteOnExit(path);
    }

    /** One left by another Hadoop program would no longer match. */
    private static void dropChecksum(File file) {
        new File(file.getParentFile(), "." + file.getName() + ".crc").delete();
    }

    private void check(File file) throws IOException {
        boolean link = Files.isSymbolicLink(file.toPath());
        if (!link && !file.exists()) {
            return;
        }
        File parent = file.getParentFile();
        File real = parent == null ? file : new File(parent.getCanonicalFile(), file.getName());
        if (!WriteGuard.protects(real.getPath())) {
            return;
        }
        if (link) {
            throw WriteGuard.refusal("replace the symbolic link " + file);
        }
        if (!file.isDirectory() && !file.isFile()) {
            throw WriteGuard.refusal("replace the device or pipe " + file);
        }
        if (file.isDirectory() && file.list() == null) {
            throw WriteGuard.refusal("delete the folder " + file + ", which cannot be listed");
        }
        String obstacle = WriteGuard.obstacle(fs, new Path("file", null, real.getPath()));
        if (obstacle != null) throw WriteGuard.refusal(obstacle);
    }
}
