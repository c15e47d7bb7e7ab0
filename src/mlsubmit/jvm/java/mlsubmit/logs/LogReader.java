package mlsubmit.logs;

import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Streams event logs that Python cannot reach or decode. Arguments: a location, text that a log's
 * name must hold, and pairs of Hadoop settings.
 *
 * It prints the URIs of the files there and an empty line, then copies to stdout the decoded
 * content of each URI that arrives on stdin.
 */
public final class LogReader {
    public static void main(String[] args) {
        OutputStream out = new FileOutputStream(FileDescriptor.out);
        System.setOut(System.err);
        try {
            Configuration settings = new Configuration();
            for (int i = 2; i < args.length; i += 2) settings.set(args[i], args[i + 1]);
            Path location = new Path(args[0]);
            FileSystem files = location.getFileSystem(settings);
            // The checksum file of a log in progress lags behind the log.
            if (files instanceof LocalFileSystem) files = ((LocalFileSystem) files).getRaw();
            list(files, location, args[1], out);
            out.write('\n');
            BufferedReader wanted = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
            for (String uri = wanted.readLine(); uri != null; uri = wanted.readLine()) {
                copy(files, new Path(new URI(uri)), out);
            }
        } catch (Throwable e) {
            System.err.println("\nerror: " + String.valueOf(e.getMessage()).split("\n")[0]);
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0);
    }

    private static void list(FileSystem files, Path location, String part, OutputStream out) throws IOException {
        FileStatus[] found = files.listStatus(location);
        for (int i = 0; i < found.length; i++) {
            Path path = found[i].getPath();
            if (!path.getName().contains(part)) continue;
            if (found[i].isFile()) out.write((path.toUri().toASCIIString() + "\n").getBytes("UTF-8"));
            else if (path.getName().startsWith("eventlog_v2_")) list(files, path, "", out);
        }
    }

    private static void copy(FileSystem files, Path path, OutputStream out) throws Throwable {
        InputStream in = open(files, path);
        byte[] buffer = new byte[1 << 16];
        for (int count = read(in, buffer); count >= 0; count = read(in, buffer)) out.write(buffer, 0, count);
        out.write('\n');
    }

    private static InputStream open(FileSystem files, Path path) throws Throwable {
        Class<?> reader;
        try {
            reader = Class.forName("org.apache.spark.deploy.history.EventLogFileReader");
        } catch (ClassNotFoundException spark2) {
            reader = Class.forName("org.apache.spark.scheduler.EventLoggingListener");
        }
        try {
            return (InputStream) reader.getMethod("openEventLog", Path.class, FileSystem.class).invoke(null, path, files);
        } catch (java.lang.reflect.InvocationTargetException e) {
            throw e.getCause();
        }
    }

    /** A compressed block that was cut off is the end of the log, which then lacks its last event. */
    private static int read(InputStream in, byte[] buffer) {
        try {
            return in.read(buffer);
        } catch (IOException cutShort) {
            return -1;
        }
    }
}
