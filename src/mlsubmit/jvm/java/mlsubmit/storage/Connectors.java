package mlsubmit.storage;

import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.util.VersionInfo;

/** Hadoop has three ways to say that a file system's classes are missing. connectors.py knows this one. */
public final class Connectors {
    public static FileSystem fileSystem(URI uri, Configuration hadoop) throws IOException {
        try {
            return FileSystem.get(uri, hadoop);
        } catch (IOException e) {
            if (!String.valueOf(e.getMessage()).startsWith("No FileSystem for scheme")) throw e;
        } catch (RuntimeException e) {
            if (!(e.getCause() instanceof ClassNotFoundException)) throw e;
            e.printStackTrace();
        } catch (NoClassDefFoundError e) {
            e.printStackTrace();
        }
        throw new IOException("Hadoop " + VersionInfo.getVersion() + " has no connector for " + uri.getScheme() + "://");
    }
}
