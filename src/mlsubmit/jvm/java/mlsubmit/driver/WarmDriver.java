package mlsubmit.driver;

import java.io.BufferedReader;
import java.io.File;
import java.io.FileOutputStream;
import java.io.FileReader;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;

/**
 * A JVM that runs one job after another. Each line on the named pipe "inbox" names a folder like
 * the one that Driver takes. Jobs run on the main thread, which the runtime's pools insist on.
 */
public final class WarmDriver extends Thread {
    private final File temp;
    private final long idleMillis;
    private long idleSince = System.currentTimeMillis();
    private boolean busy;

    private WarmDriver(File temp, long idleMillis) {
        this.temp = temp;
        this.idleMillis = idleMillis;
        setDaemon(true);
    }

    /** Arguments: this JVM's temp folder, which holds "inbox"; idle seconds, or 0 for no limit. */
    public static void main(String[] args) throws Exception {
        final File temp = new File(args[0]);
        Runtime.getRuntime().addShutdownHook(new Thread() {
            public void run() {
                WarmDriver.delete(temp);
            }
        });
        WarmDriver jvm = new WarmDriver(temp, (long) (Double.parseDouble(args[1]) * 1000));
        // Open for writing too, so that the pipe never reports its end between two launchers.
        RandomAccessFile pipe = new RandomAccessFile(new File(temp, "inbox"), "rw");
        BufferedReader inbox = new BufferedReader(new FileReader(pipe.getFD()));
        jvm.start();
        try {
            while (!Driver.broken) jvm.serve(inbox.readLine());
        } catch (Throwable e) {
            e.printStackTrace();
        }
        jvm.retire();
    }

    private void serve(String folder) throws Throwable {
        setBusy(true);
        OutputStream frames = new FileOutputStream(new File(folder, "frames"));
        try {
            Driver.run(new File(folder, "request"), frames);
        } finally {
            frames.close();
        }
        releaseSparkMemory();
        setBusy(false);
    }

    private void releaseSparkMemory() throws Throwable {
        JavaSparkContext context = Engine.sparkContext();
        if (context == null) return;
        if (context.sc().isStopped()) {
            Driver.broken = true;
            return;
        }
        for (Object cached : context.getPersistentRDDs().values().toArray()) ((JavaRDD<?>) cached).unpersist(false);
        Members.FORGET_RDDS.call(Members.PARALLELIZED_RDDS.get(null));
    }

    private synchronized void setBusy(boolean busy) {
        this.busy = busy;
        idleSince = System.currentTimeMillis();
    }

    /** Holds the monitor while it exits, so that no job can start in a JVM that is leaving. */
    public synchronized void run() {
        try {
            do {
                ((Object) this).wait(500);
            } while (busy || temp.exists() && (idleMillis == 0 || System.currentTimeMillis() - idleSince < idleMillis));
        } catch (InterruptedException e) {
            e.printStackTrace();
        }
        retire();
    }

    private void retire() {
        delete(temp);
        Driver.exit(0, false);
    }

    static void delete(File file) {
        File[] children = java.nio.file.Files.isSymbolicLink(file.toPath()) ? null : file.listFiles();
        for (int i = 0; children != null && i < children.length; i++) delete(children[i]);
        file.delete();
    }
}
