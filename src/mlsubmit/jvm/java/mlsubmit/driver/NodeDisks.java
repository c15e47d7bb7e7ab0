package mlsubmit.driver;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.UUID;

/** Sees to it that no result stays on the own disk of a cluster's node, where the user would not find it. */
public final class NodeDisks {
    public static final String QUESTION = "is-there";
    private static final String NETWORK = "nfs.*|cifs|smb.*|lustre|ceph|gpfs|beegfs|wekafs|fuse.*";
    private static final String VOLUME = "spark\\.kubernetes\\.driver\\.volumes\\.(persistentVolumeClaim|nfs)\\..*\\.mount\\.path";
    private static final int MOST_FILES = 1000;

    /** What a remote driver's script has written on a disk that may be its node's own. */
    private static final Set<Object> WRITTEN = new TreeSet<Object>();

    /** On an executor, before a task writes a local file. */
    static void requireShared(File file) throws IOException {
        File marker = new File(file.getParentFile(), ".mlsubmit-" + UUID.randomUUID());
        marker.getParentFile().mkdirs();
        marker.createNewFile();
        try {
            if (DriverLink.ask(new Object[] {QUESTION, marker.getPath()}).equals(Boolean.TRUE)) return;
        } finally {
            marker.delete();
        }
        throw new IOException("an executor would write " + file.getPath().replaceFirst("/_temporary/.*", "") + " on its own disk, which the driver does not share");
    }

    /** In a remote driver, before its script writes a local file. */
    static synchronized void note(File file) throws IOException {
        requireLasting(file);
        if (WRITTEN.size() < MOST_FILES && !isShared(file)) WRITTEN.add(file.getAbsolutePath());
    }

    static void requireLasting(File file) throws IOException {
        if (WriteGuard.isWithin(file.getCanonicalPath(), new File("").getCanonicalPath())) {
            throw new IOException("write() would leave " + file.getName().replaceFirst("\\.mtd$", "") + " in the driver's folder on a node of the cluster");
        }
    }

    /** The path, the length and the time in seconds of each, for the launcher to look for on its own machine. */
    static synchronized Object written() {
        List<Object> found = new ArrayList<Object>();
        for (Object path : WRITTEN) {
            File file = new File((String) path);
            if (file.isFile()) found.add(Arrays.asList(new Object[] {path, Long.valueOf(file.length()), Long.valueOf(file.lastModified() / 1000)}));
        }
        return found;
    }

    private static boolean isShared(File file) throws IOException {
        List<Object> folders = new ArrayList<Object>(Arrays.asList(System.getProperty("spark.mlsubmit.sharedFolders", "").split(",")));
        for (Object key : System.getProperties().stringPropertyNames()) {
            if (((String) key).matches(VOLUME)) folders.add(System.getProperty((String) key));
        }
        for (Object folder : folders) {
            String top = ((String) folder).trim();
            if (!top.isEmpty() && WriteGuard.isWithin(file.getCanonicalPath(), new File(top).getCanonicalPath())) return true;
        }
        File existing = file.getAbsoluteFile();
        while (!existing.exists()) existing = existing.getParentFile();
        try {
            return Files.getFileStore(existing.toPath()).type().matches(NETWORK);
        } catch (IOException noMountTable) {
            return false;
        }
    }
}
