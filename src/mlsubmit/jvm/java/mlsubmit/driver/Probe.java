package mlsubmit.driver;

import java.io.File;
import java.io.FileOutputStream;
import mlsubmit.sysds.Adapter;

/** Runs the requests of probe.py, which judges the frames that each leaves in NAME.frames. */
public final class Probe {
    public static void main(String[] names) throws Exception {
        Driver.servesMany = true;
        try {
            if (ClusterSize.equalsTheRuntimes()) System.out.println("mlsubmit-probe size");
        } catch (Throwable e) {
            e.printStackTrace();
        }
        for (String name : names) Driver.run(new File(name + ".request"), new FileOutputStream(name + ".frames"));
        if (Adapter.isPatched()) System.out.println("mlsubmit-probe blas");
        Driver.exit(0, true);
    }
}
