package mlsubmit.executors;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import mlsubmit.driver.Driver;
import mlsubmit.driver.DriverLink;
import mlsubmit.driver.GuardRemote;
import mlsubmit.driver.NodeDisks;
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
 * configuration. This gives that the job's spark.hadoop.* settings and the write guard, and lets
 * executors ask their driver.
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

        public Object receive(Object message) {
            Object[] question = (Object[]) message;
            if (question[0].equals(DriverDisk.QUESTION)) return DriverDisk.answer(question);
            if (question[0].equals(NodeDisks.QUESTION)) return Boolean.valueOf(new java.io.File((String) question[1]).exists());
            return WriteGuard.policy();
        }
    }

    private static final class OnExecutor extends DriverLink implements ExecutorPlugin {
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
            DriverLink.use(this);
        }

        protected Object send(Object[] question) throws Exception {
            return plugin.ask(question);
        }
    }
}
