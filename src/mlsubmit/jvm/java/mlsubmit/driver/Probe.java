package mlsubmit.driver;

import java.io.File;
import java.io.FileOutputStream;

/** Runs the requests of batch.py. Each leaves its frames in NAME.frames. */
public final class Probe {
    public static void main(String[] names) throws Exception {
        try {
            if (ClusterSize.equalsTheRuntimes()) System.out.println("mlsubmit-probe size");
        } catch (Throwable e) {
            e.printStackTrace();
        }
        for (String name : names) Driver.run(new File(name + ".request"), new FileOutputStream(name + ".frames"));
        Driver.exit(0, true);
    }
}
