package mlsubmit.driver;

import java.io.ByteArrayOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Carries frames to a launcher on another machine: in a file on a shared file system, or else as
 * lines "mlsubmit-stream OFFSET BASE64" on stdout, because log services pass only text intact.
 * What is printed on System.err, such as a stack trace, travels between the frames.
 */
final class ClusterStream extends OutputStream {
    /** A line stays under the 4,096 bytes that a pipe writes in one piece. */
    private static final int LINE_BYTES = 3000;
    private static final int LOG_BYTES = 1 << 20;

    private final FSDataOutputStream file;
    private final OutputStream stdout = new FileOutputStream(FileDescriptor.out);
    private final ByteArrayOutputStream frame = new ByteArrayOutputStream();
    private final ByteArrayOutputStream log = new ByteArrayOutputStream();
    private long offset;

    private ClusterStream(FSDataOutputStream file) {
        this.file = file;
    }

    static ClusterStream open(String location, Configuration hadoop) throws IOException {
        ClusterStream stream = new ClusterStream(location.isEmpty() ? null : create(new Path(URI.create(location)), hadoop));
        System.setErr(new PrintStream(new Copy(System.err, stream.log), true, "UTF-8"));
        return stream;
    }

    private static FSDataOutputStream create(Path path, Configuration hadoop) throws IOException {
        // An instance of our own is not closed by Hadoop's shutdown hook or by the runtime.
        FileSystem files = FileSystem.newInstance(path.toUri(), hadoop);
        if (files instanceof org.apache.hadoop.fs.LocalFileSystem) files = ((org.apache.hadoop.fs.LocalFileSystem) files).getRaw();
        // YARN starts a driver again after preemption or a lost node, whatever its attempt limit.
        if (files.exists(path)) throw new IOException("the first driver was lost, and mlsubmit does not run a script twice unasked");
        return files.create(path, false);
    }

    public void write(int oneByte) {
        frame.write(oneByte);
    }

    public void write(byte[] bytes, int start, int length) {
        frame.write(bytes, start, length);
    }

    /** Called at the end of each frame. */
    public synchronized void flush() throws IOException {
        byte[] logged;
        synchronized (log) {
            logged = log.toByteArray();
            log.reset();
        }
        send(logged);
        send(frame.toByteArray());
        frame.reset();
        if (file != null) {
            file.flush();
            file.hflush();
        }
    }

    void finish() throws IOException {
        flush();
        if (file != null) file.close();
    }

    private void send(byte[] bytes) throws IOException {
        if (file != null) {
            file.write(bytes);
            return;
        }
        for (int start = 0; start < bytes.length; start += LINE_BYTES) {
            byte[] part = Arrays.copyOfRange(bytes, start, Math.min(start + LINE_BYTES, bytes.length));
            stdout.write(("mlsubmit-stream " + offset + " " + Base64.getEncoder().encodeToString(part) + "\n").getBytes("US-ASCII"));
            offset += part.length;
        }
    }

    private static final class Copy extends OutputStream {
        private final PrintStream original;
        private final ByteArrayOutputStream copy;

        Copy(PrintStream original, ByteArrayOutputStream copy) {
            this.original = original;
            this.copy = copy;
        }

        public void write(int oneByte) {
            write(new byte[] {(byte) oneByte}, 0, 1);
        }

        public void write(byte[] bytes, int start, int length) {
            if (Secrets.exist()) {
                bytes = Secrets.hidden(new String(bytes, start, length, StandardCharsets.UTF_8)).getBytes(StandardCharsets.UTF_8);
                start = 0;
                length = bytes.length;
            }
            original.write(bytes, start, length);
            if (copy.size() < ClusterStream.LOG_BYTES) copy.write(bytes, start, length);
        }
    }
}
