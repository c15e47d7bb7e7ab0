package mlsubmit.driver;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.regex.Pattern;
import mlsubmit.storage.TableLogs;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Keeps a script's write() from destroying what is not an earlier output.
 *
 * The runtime deletes a write's target first, whatever it is. It does so through Hadoop's
 * FileSystem, so GuardLocal and GuardRemote stand in there and ask this class.
 */
public class WriteGuard {
    private static final String PART =
        "part-([mr]-)?\\d{5,}(-[0-9a-f-]{36}.*|\\.(gz|bz2|deflate|lz4|snappy|zst))?|0-m-\\d{5,}";
    private static final Pattern OUTPUT_FILE =
        Pattern.compile(PART + "|_SUCCESS|\\.(" + PART + "|_SUCCESS)(\\.mtd)?\\.crc");
    /** The folder that the runtime makes for one process in its scratch space. */
    private static final Pattern SCRATCH = Pattern.compile(".*/_p\\d+_[\\d.]+(/.*)?");

    private static boolean installed;
    private static volatile boolean overwrite;
    /** For each place that is read-only, the path as the launcher gave it. */
    private static volatile Map<Object, Object> readOnly = new HashMap<Object, Object>();
    private static volatile String[] ownFolders = new String[0];

    /** Call with the runtime's cached JobConf before each script, and the schemes that it names. */
    public static void install(Configuration jobConf, String[] schemes) throws IOException {
        GuardRemote.replace(jobConf, schemes);
        GuardRemote.lastFault = null;
        if (installed) return;
        installed = true;
        jobConf.setClass("fs.file.impl", GuardLocal.class, FileSystem.class);
        // Hadoop would now load every file system that it knows; it can do so when one is needed.
        boolean loaded = setFileSystemsLoaded(true);
        try {
            FileSystem cached = FileSystem.get(URI.create("file:///"), jobConf);
            if (!(cached instanceof GuardLocal)) {
                cached.close(); // which takes it out of Hadoop's cache
                FileSystem.get(URI.create("file:///"), jobConf);
            }
        } finally {
            setFileSystemsLoaded(loaded);
        }
    }

    /** Call before each script. */
    static void begin(Request request, Configuration hadoop) throws IOException {
        String[] folders = request.texts("own_folders");
        for (int i = 0; i < folders.length; i++) {
            URI uri = new Path(folders[i]).toUri();
            folders[i] = isLocal(uri) ? new File(uri.getPath()).getCanonicalPath() : uri.getPath();
        }
        ownFolders = folders;
        overwrite = request.is("overwrite");
        Map<Object, Object> places = new HashMap<Object, Object>();
        for (String path : request.texts("read_only")) {
            for (String place : places(qualify(new Path(path), hadoop))) places.put(place, path);
        }
        readOnly = places;
    }

    /** Call after each script, so that the staged inputs can be removed. */
    static void end() {
        readOnly = new HashMap<Object, Object>();
    }

    public static Object policy() {
        return new Object[] {Boolean.valueOf(overwrite), readOnly, ownFolders};
    }

    /** On an executor, each time, since a warm driver's executors serve many jobs. */
    @SuppressWarnings("unchecked")
    private static void fetchPolicy() throws IOException {
        Object[] policy = (Object[]) DriverLink.ask(new Object[] {"policy"});
        overwrite = ((Boolean) policy[0]).booleanValue();
        readOnly = (Map<Object, Object>) policy[1];
        ownFolders = (String[]) policy[2];
    }

    /** For a path that is known before the script runs, so that no work is done in vain. */
    static void checkAhead(String target, Configuration hadoop) throws IOException {
        if (readOnly.isEmpty() && !Driver.isRemote) return;
        Path path;
        try {
            path = new Path(target);
        } catch (IllegalArgumentException leftToTheRuntime) {
            return;
        }
        boolean isBare = path.toUri().getScheme() == null;
        path = isBare ? FileSystem.get(hadoop).makeQualified(path) : qualify(path, hadoop);
        checkReadOnly(path, true);
        String place = path.toUri().getPath();
        if (Driver.isRemote && isLocal(path.toUri()) && !isOwn(place)) NodeDisks.requireLasting(new File(place));
    }

    private static Path qualify(Path path, Configuration hadoop) {
        return isLocal(path.toUri()) ? path : path.makeQualified(FileSystem.getDefaultUri(hadoop), new Path("/"));
    }

    /** Refuses a change in or at a read-only path or its sidecar; if it `removes`, also above one. */
    static void checkReadOnly(Path qualified, boolean removes) throws IOException {
        if (Driver.isRemote && isResult(qualified.toUri().getPath())) Lease.confirm();
        if (DriverLink.isExecutor()) {
            if (!calledByRuntime()) return;
            fetchPolicy(); // every change is checked here first
        }
        Map<Object, Object> kept = readOnly;
        if (kept.isEmpty()) return;
        String data = describedBy(qualified.toString());
        if (data != null) checkReadOnly(new Path(data), true);
        for (String place : places(qualified)) {
            for (Object each : kept.keySet()) {
                if (isWithin(place, each) || isWithin(place, each + ".mtd") || removes && isWithin(each, place)) {
                    throw new IOException("write() would change " + kept.get(each) + ", which this job reads; write to another path");
                }
            }
        }
    }

    static boolean isWithin(Object inner, Object outer) {
        return (inner + "/").startsWith(outer + "/");
    }

    /** Names that are equal for equal files. A local path has two: it may be a link. */
    private static String[] places(Path path) throws IOException {
        URI uri = path.toUri();
        if (!isLocal(uri)) {
            // A port may be left out, so it does not count.
            String host = String.valueOf(uri.getAuthority()).replaceFirst(":\\d+$", "");
            return new String[] {uri.getScheme() + "://" + host + uri.getPath().replaceFirst("/$", "")};
        }
        File file = new File(uri.getPath()).getAbsoluteFile();
        File link = file.getParentFile() == null ? file : new File(file.getParentFile().getCanonicalFile(), file.getName());
        return new String[] {link.getPath().replaceFirst("/$", ""), link.getCanonicalPath().replaceFirst("/$", "")};
    }

    private static boolean isLocal(URI uri) {
        return uri.getScheme() == null || uri.getScheme().equals("file");
    }

    /** Returns the earlier value. */
    private static boolean setFileSystemsLoaded(boolean value) {
        try {
            boolean earlier = ((Boolean) Members.FILE_SYSTEMS_LOADED.get(null)).booleanValue();
            Members.FILE_SYSTEMS_LOADED.set(null, Boolean.valueOf(value));
            return earlier;
        } catch (ReflectiveOperationException otherHadoop) {
            return value; // start-up is slower, and nothing else changes
        }
    }

    /** Whether what is at this absolute path is ours to keep safe from the present caller. */
    static boolean protects(String path) {
        return !overwrite && isResult(path);
    }

    /** Whether the script is writing there for the user, and not for the job itself. */
    static boolean isResult(String path) {
        return !isOwn(path) && calledByRuntime();
    }

    private static boolean isOwn(String path) {
        for (String folder : ownFolders) {
            if (isWithin(path, folder)) return true;
        }
        return SCRATCH.matcher(path).matches();
    }

    /** Spark shares the local file system, and must stay free to remove its own folders. */
    private static boolean calledByRuntime() {
        StackTraceElement[] frames = new Throwable().getStackTrace();
        for (int i = 0; i < frames.length; i++) {
            String name = frames[i].getClassName();
            boolean between = name.startsWith("mlsubmit.driver.Guard") || name.startsWith("mlsubmit.driver.WriteGuard")
                || name.startsWith("org.apache.hadoop.fs.")
                || name.startsWith("org.apache.hadoop.io.");
            if (!between) {
                return name.startsWith(Engine.PACKAGE);
            }
        }
        return false;
    }

    /** Why what is at this path is not an earlier output, as the end of "write() would ...". Null if it is one, or if nothing is there. */
    static String obstacle(FileSystem fs, Path path) throws IOException {
        try {
            boolean isFolder = fs.getFileStatus(path).isDirectory();
            String[] table = TableLogs.around(fs, isFolder ? path : path.getParent(), new HashSet<Object>());
            if (table != null) return "replace files of the " + table[0] + " table " + shown(new Path(table[1]));
            for (FileStatus entry : isFolder ? fs.listStatus(path) : new FileStatus[0]) {
                String name = entry.getPath().getName();
                if (!isOutput(name, entry.isDirectory())) return "delete the folder " + shown(path) + ", which holds " + name;
            }
            return null;
        } catch (FileNotFoundException absent) {
            return null;
        }
    }

    private static String shown(Path path) {
        return isLocal(path.toUri()) ? path.toUri().getPath() : path.toString();
    }

    private static boolean isOutput(String name, boolean isFolder) {
        return isFolder ? name.equals("_temporary") : OUTPUT_FILE.matcher(name).matches();
    }

    static IOException refusal(String deed) {
        return new IOException("write() would " + deed
            + "; write to another path, or allow it with --overwrite");
    }

    /** The data that a sidecar describes, or null. The runtime writes the sidecar first. */
    static String describedBy(String path) {
        boolean sidecar = path.endsWith(".mtd") && !path.endsWith("/.mtd");
        return sidecar ? path.substring(0, path.length() - ".mtd".length()) : null;
    }
}
