package mlsubmit.driver;

import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * A remote driver may write only while its bundle is in the staging folder. A launcher that gives the attempt up
 * removes that, so that a driver which has lost its cluster manager cannot replace the result of a retry.
 */
public final class Lease implements Runnable {
    /** The launcher waits three times as long before it goes on. */
    private static final long PERIOD_MILLIS = 2000L;

    private static volatile Lease held;

    private final Path bundle;
    private final FileSystem files;

    private Lease(Path bundle, FileSystem files) {
        this.bundle = bundle;
        this.files = files;
    }

    /** There is none for a bundle that came over HTTP, and so no retry after a lost node. */
    static void hold(String bundle, Configuration hadoop) throws IOException {
        if (bundle.matches("https?:.*")) return;
        Path path = new Path(URI.create(bundle));
        held = new Lease(path, FileSystem.newInstance(path.toUri(), hadoop));
        Thread watch = new Thread(held, "mlsubmit-lease");
        watch.setDaemon(true);
        watch.start();
    }

    /** Before each change to a result. It ends the JVM if the lease is gone, and throws if that cannot be told. */
    public static void confirm() throws IOException {
        Lease lease = held;
        if (lease == null || lease.files.exists(lease.bundle)) return;
        System.err.println("Error: the launcher has given up this attempt");
        Runtime.getRuntime().halt(1);
    }

    /** Spark commits its own jobs without asking, so the driver must be gone by then. */
    public void run() {
        while (true) {
            try {
                Thread.sleep(PERIOD_MILLIS);
                confirm();
            } catch (IOException outOfReach) {
                continue;
            } catch (InterruptedException e) {
                return;
            }
        }
    }
}
