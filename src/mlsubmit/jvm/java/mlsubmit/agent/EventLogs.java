package mlsubmit.agent;

import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import mlsubmit.storage.Connectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;

/** Reads event logs that Python cannot reach or decode, one at a time. */
final class EventLogs {
    private static final int PIECE_BYTES = 1 << 20;

    private final FileSystem files;
    private InputStream open;
    private boolean hasEnded;

    EventLogs(Path location, Configuration hadoop) throws IOException {
        FileSystem found = Connectors.fileSystem(location.toUri(), hadoop);
        // The checksum file of a log in progress lags behind the log.
        files = found instanceof LocalFileSystem ? ((LocalFileSystem) found).getRaw() : found;
    }

    /** The URIs of the files at `location` whose log's name holds `part`. */
    List<Object> list(Path location, String part) throws IOException {
        List<Object> uris = new ArrayList<Object>();
        for (FileStatus entry : files.listStatus(location)) {
            Path path = entry.getPath();
            if (!path.getName().contains(part)) continue;
            if (entry.isFile()) uris.add(path.toUri().toASCIIString());
            else if (path.getName().startsWith("eventlog_v2_")) uris.addAll(list(path, ""));
        }
        return uris;
    }

    void open(Path path) throws Exception {
        Class<?> reader;
        try {
            reader = Class.forName("org.apache.spark.deploy.history.EventLogFileReader");
        } catch (ClassNotFoundException spark2) {
            reader = Class.forName("org.apache.spark.scheduler.EventLoggingListener");
        }
        if (open != null) open.close();
        // Spark takes any suffix for the name of a codec.
        if (path.getName().matches(".*[.](lz4|lzf|snappy|zstd)([.]inprogress|[.]compact)?")) {
            open = (InputStream) reader.getMethod("openEventLog", Path.class, FileSystem.class).invoke(null, path, files);
        } else {
            open = files.open(path);
            if (path.getName().endsWith(".gz")) open = new java.util.zip.GZIPInputStream(open);
        }
        hasEnded = false;
    }

    /** More of the decoded content, in Base64; nothing at its end. */
    String read() {
        byte[] bytes = new byte[PIECE_BYTES];
        int size = 0;
        while (size < bytes.length && !hasEnded) {
            int count;
            try {
                count = open.read(bytes, size, Math.min(1 << 16, bytes.length - size));
            } catch (IOException cutShort) {
                count = -1; // the log then lacks its last event, which the report says
            }
            hasEnded = count < 0;
            size += Math.max(count, 0);
        }
        return Base64.getEncoder().encodeToString(Arrays.copyOf(bytes, size));
    }
}
