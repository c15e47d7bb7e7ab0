package mlsubmit.driver;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermissions;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/** Without its native library, Hadoop forks chmod for each new file and ls for each mode. */
public class GuardRawLocal extends RawLocalFileSystem {
    static final LinkOption[] NO_FOLLOW = {LinkOption.NOFOLLOW_LINKS};
    private static final LinkOption[] FOLLOW = {};

    public void setPermission(Path path, FsPermission permission) throws IOException {
        if (permission.getStickyBit()) {
            super.setPermission(path, permission);
            return;
        }
        File file = pathToFile(path);
        if (file.isFile() || file.isDirectory()) { // a device keeps its mode
            String mode = permission.getUserAction().SYMBOL + permission.getGroupAction().SYMBOL
                + permission.getOtherAction().SYMBOL;
            Files.setPosixFilePermissions(file.toPath(), PosixFilePermissions.fromString(mode));
        }
    }

    /** As on HDFS. Spark numbers the rows of a folder of text parts in the order of this list. */
    public FileStatus[] listStatus(Path path) throws IOException {
        FileStatus[] entries = super.listStatus(path);
        java.util.Arrays.sort(entries);
        return entries;
    }

    public FileStatus getFileStatus(Path path) throws IOException {
        File file = pathToFile(path);
        if (!file.exists()) {
            throw new FileNotFoundException("File " + path + " does not exist");
        }
        Object read;
        try {
            read = Files.readAttributes(file.toPath(), PosixFileAttributes.class, FOLLOW);
        } catch (java.nio.file.NoSuchFileException justDeleted) {
            throw new FileNotFoundException("File " + path + " does not exist");
        }
        PosixFileAttributes found = (PosixFileAttributes) read;
        String mode = "-" + PosixFilePermissions.toString(found.permissions());
        return new FileStatus(found.size(), found.isDirectory(), 1, getDefaultBlockSize(path),
            found.lastModifiedTime().toMillis(), found.lastAccessTime().toMillis(),
            FsPermission.valueOf(mode), found.owner().getName(), found.group().getName(),
            new Path(file.getPath()).makeQualified(getUri(), getWorkingDirectory()));
    }
}
