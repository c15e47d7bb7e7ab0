package mlsubmit.executors;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import mlsubmit.driver.Driver;
import mlsubmit.driver.GuardRemote;
import mlsubmit.driver.Refusal;
import mlsubmit.driver.WriteGuard;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.apache.sysds.conf.ConfigurationManager;
import scala.Tuple2;

/**
 * A remote parfor reads and writes on the executors, through the runtime's own Hadoop
 * configuration. This gives that the job's spark.hadoop.* settings and the write guard.
 */
@SuppressWarnings("rawtypes")
public final class Plugin implements SparkPlugin {
    public DriverPlugin driverPlugin() {
        return new OnDriver();
    }

    public ExecutorPlugin executorPlugin() {
        return new OnExecutor();
    }

    private static final class OnDriver implements DriverPlugin {
        public Map<String, String> init(SparkContext context, PluginContext plugin) {
            Map<String, String> told = new HashMap<String, String>();
            told.put("schemes", GuardRemote.schemes());
            return told;
        }

        public Object receive(Object question) {
            return WriteGuard.policy();
        }
    }

    private static final class OnExecutor implements ExecutorPlugin, Callable<Object> {
        private PluginContext plugin;

        public void init(PluginContext context, Map told) {
            if (context.executorID().equals("driver")) return;
            plugin = context;
            Configuration hadoop = ConfigurationManager.getCachedJobConf();
            for (Tuple2 setting : context.conf().getAllWithPrefix("spark.hadoop.")) hadoop.set((String) setting._1(), (String) setting._2());
            try {
                Driver.requireCorrections();
                WriteGuard.install(hadoop, ((String) told.get("schemes")).split(","));
            } catch (Refusal e) {
                throw new IllegalStateException(e.getMessage());
            } catch (IOException e) {
                throw new IllegalStateException("the write guard could not be set up", e);
            }
            WriteGuard.follow(this);
        }

        /** Each time, since a warm driver's executors serve many jobs. */
        public Object call() throws Exception {
            return plugin.ask("policy");
        }
    }
}
