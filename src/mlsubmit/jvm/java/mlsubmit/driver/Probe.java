package mlsubmit.driver;

import java.io.File;
import java.io.FileOutputStream;

/** Runs the requests of probe.py, which judges the frames that each leaves in NAME.frames. */
public final class Probe {
    public static void main(String[] names) throws Exception {
        for (String name : names) Driver.run(new File(name + ".request"), new FileOutputStream(name + ".frames"));
        Driver.exit(0, true);
    }
}
