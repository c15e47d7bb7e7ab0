package mlsubmit.storage;

import java.io.ByteArrayOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;

/** Shows the launcher the names, heads and tails of a table's files, from which it plans the read. */
public final class Storage {
    private static final int THREADS = 16;

    /**
     * What "location" names or matches. Gives the "root" folder, each file below it as its relative
     * path and size, the newest one's "modified_millis", and the text of a "sidecar". Of a
     * folder or a glob it also says what TableLogs knows.
     * It stops once it has more than "most" files.
     */
    public static Object list(Map<?, ?> question, Configuration hadoop) throws IOException {
        Path given = new Path((String) question.get("location"));
        FileSystem files = Connectors.fileSystem(given.toUri(), hadoop);
        Path path = files.makeQualified(given);
        Listing listing = new Listing(files, number(question, "most"));
        FileStatus exact = status(files, path);
        Path root = exact != null && exact.isFile() ? path.getParent() : path;
        if (exact == null) {
            while (root.toUri().getPath().matches("(?s).*[*?\\[{].*")) root = root.getParent();
        }
        listing.root = root.toUri().getPath().replaceFirst("/?$", "/");
        FileStatus[] tops = exact != null ? new FileStatus[] {exact} : root.equals(path) ? null : files.globStatus(path);
        listing.isOneFile = exact != null && exact.isFile();
        for (int i = 0; tops != null && i < tops.length; i++) listing.add(tops[i]);

        Map<Object, Object> found = new LinkedHashMap<Object, Object>();
        found.put("kind", exact != null ? (exact.isFile() ? "file" : "folder") : root.equals(path) ? "nothing" : "glob");
        found.put("root", root.toString().replaceFirst("/?$", "/"));
        found.put("files", listing.found);
        found.put("modified_millis", Long.valueOf(listing.newest));
        found.put("logged_table", listing.logged == null ? null : Arrays.asList(listing.logged));
        found.put("is_unfinished", Boolean.valueOf(listing.isUnfinished));
        FileStatus sidecar = exact == null || path.isRoot() ? null : status(files, path.suffix(".mtd"));
        found.put("sidecar", sidecar == null ? null : sidecar.isFile() ? read(files, sidecar.getPath(), 0L, number(question, "sidecar_bytes"), null) : "");
        return found;
    }

    /**
     * For each of the "pieces", a path, an offset and a length: those bytes in Base64. From offset 0,
     * a file is unpacked as its suffix says, as it will be for the executors.
     */
    public static Object sample(Map<?, ?> question, Configuration hadoop) throws Exception {
        CompressionCodecFactory codecs = new CompressionCodecFactory(hadoop);
        ExecutorService pool = Executors.newFixedThreadPool(THREADS);
        try {
            List<Object> results = new ArrayList<Object>();
            for (Object piece : (List<?>) question.get("pieces")) results.add(pool.submit(new Piece((List<?>) piece, codecs, hadoop)));
            for (int i = 0; i < results.size(); i++) results.set(i, ((Future<?>) results.get(i)).get());
            return results;
        } finally {
            pool.shutdownNow();
        }
    }

    private static int number(Map<?, ?> question, String name) {
        return ((Number) question.get(name)).intValue();
    }

    private static FileStatus status(FileSystem files, Path path) throws IOException {
        try {
            return files.getFileStatus(path);
        } catch (FileNotFoundException absent) {
            return null;
        }
    }

    static String read(FileSystem files, Path path, long offset, int length, CompressionCodec codec) throws IOException {
        FSDataInputStream file = files.open(path);
        InputStream in = file;
        try {
            if (offset > 0) file.seek(offset);
            if (codec != null) in = codec.createInputStream(file);
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            byte[] buffer = new byte[1 << 16];
            while (bytes.size() < length) {
                int count = in.read(buffer, 0, Math.min(buffer.length, length - bytes.size()));
                if (count < 0) break;
                bytes.write(buffer, 0, count);
            }
            return Base64.getEncoder().encodeToString(bytes.toByteArray());
        } finally {
            in.close();
        }
    }

    private static final class Listing {
        final List<Object> found = new ArrayList<Object>();
        String[] logged;
        boolean isUnfinished;
        boolean isOneFile;
        String root;
        long newest;
        private final Set<Object> seen = new HashSet<Object>();
        private final FileSystem files;
        private final int most;

        Listing(FileSystem files, int most) {
            this.files = files;
            this.most = most;
        }

        void add(FileStatus entry) throws IOException {
            if (found.size() > most) return;
            Path folder = entry.isFile() ? entry.getPath().getParent() : entry.getPath();
            if (!isOneFile && logged == null) logged = TableLogs.around(files, folder, seen);
            isUnfinished |= !isOneFile && TableLogs.isUnfinished(files, folder, seen);
            if (entry.isFile()) {
                newest = Math.max(newest, entry.getModificationTime());
                found.add(Arrays.asList(new Object[] {relative(entry), Long.valueOf(entry.getLen())}));
                return;
            }
            for (FileStatus child : files.listStatus(entry.getPath())) {
                // A hidden folder may be huge, or another user's.
                if (child.isFile() || !child.getPath().getName().matches("[._][^=]*")) add(child);
            }
        }

        private String relative(FileStatus entry) {
            return entry.getPath().toUri().getPath().substring(root.length());
        }
    }

    private static final class Piece implements Callable<Object> {
        private final List<?> asked;
        private final CompressionCodecFactory codecs;
        private final Configuration hadoop;

        Piece(List<?> asked, CompressionCodecFactory codecs, Configuration hadoop) {
            this.asked = asked;
            this.codecs = codecs;
            this.hadoop = hadoop;
        }

        public Object call() throws IOException {
            Path path = new Path((String) asked.get(0));
            long offset = ((Number) asked.get(1)).longValue();
            CompressionCodec codec = offset == 0 ? codecs.getCodec(path) : null;
            FileSystem files = Connectors.fileSystem(path.toUri(), hadoop);
            try {
                return Storage.read(files, path, offset, ((Number) asked.get(2)).intValue(), codec);
            } catch (Throwable e) {
                throw new IOException((codec == null ? "cannot read " : "cannot unpack ") + path, e);
            }
        }
    }
}
