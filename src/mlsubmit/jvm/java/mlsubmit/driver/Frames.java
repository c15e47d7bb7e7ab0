package mlsubmit.driver;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;

/** The one stream back to the launcher: "RS mlsubmit KIND LENGTH LF", then LENGTH bytes. */
public final class Frames implements Runnable {
    private static final int BATCH_BYTES = 60000;
    private static final long BATCH_MILLIS = 20L;

    private final OutputStream sink;
    private final ByteArrayOutputStream printed = new ByteArrayOutputStream();
    private long lastSent;
    private boolean closed;

    Frames(OutputStream sink) {
        this.sink = sink;
        Thread flusher = new Thread(this, "mlsubmit-frames");
        flusher.setDaemon(true);
        flusher.start();
    }

    /** Script output. A lone line leaves at once; a burst is batched. */
    synchronized void printLine(String line) {
        byte[] bytes = Secrets.numbered(line).getBytes(StandardCharsets.UTF_8);
        printed.write(bytes, 0, bytes.length);
        printed.write('\n');
        if (printed.size() >= BATCH_BYTES || System.currentTimeMillis() - lastSent > BATCH_MILLIS) {
            flush();
        }
    }

    public void send(String kind, String text) {
        byte[] bytes = (kind.equals("warning") ? Secrets.hidden(text) : text).getBytes(StandardCharsets.UTF_8);
        send(kind, bytes, 0, bytes.length);
    }

    synchronized void send(String kind, byte[] bytes, int offset, int length) {
        flush();
        write(kind, bytes, offset, length);
    }

    synchronized void flush() {
        if (printed.size() == 0) return;
        byte[] bytes = printed.toByteArray();
        printed.reset();
        write("out", bytes, 0, bytes.length);
        lastSent = System.currentTimeMillis();
    }

    synchronized void close() {
        flush();
        closed = true;
    }

    private void write(String kind, byte[] bytes, int offset, int length) {
        if (closed) return;
        try {
            String header = (char) 0x1e + "mlsubmit " + kind + " " + length + "\n";
            sink.write(header.getBytes(StandardCharsets.US_ASCII));
            sink.write(bytes, offset, length);
            sink.flush();
        } catch (IOException e) {
            // No outcome can follow now, so the launcher will not take this run for a success.
            closed = true;
            e.printStackTrace();
        }
    }

    public synchronized void run() {
        try {
            while (!closed) {
                ((Object) this).wait(BATCH_MILLIS);
                flush();
            }
        } catch (InterruptedException e) {
            flush();
        }
    }
}
