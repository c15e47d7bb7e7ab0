package mlsubmit.agent;

import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationReport;
import org.apache.hadoop.yarn.api.records.QueueInfo;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException;

/** Talks to the ResourceManager as `yarn application` would, with the client inside Spark. */
public class YarnAgent extends Agent {
    private YarnClient client;
    private ApplicationId found;
    private String foundTag;

    private YarnClient client() {
        if (client == null) {
            YarnConfiguration conf = new YarnConfiguration(hadoop());
            // The timeline service only adds a web client, whose classes Spark does not bring.
            conf.setBoolean(YarnConfiguration.TIMELINE_SERVICE_ENABLED, false);
            YarnClient starting = YarnClient.createYarnClient();
            starting.init(conf);
            starting.start();
            client = starting;
        }
        return client;
    }

    /** What the configuration says, without calling any server. */
    public Object configuration(Map<?, ?> question) {
        YarnConfiguration conf = new YarnConfiguration(hadoop());
        boolean standby = conf.getBoolean(YarnConfiguration.RM_HA_ENABLED, false);
        return record(
            "address", conf.get(standby ? YarnConfiguration.RM_HA_IDS : YarnConfiguration.RM_ADDRESS),
            "has_site_file", Boolean.valueOf(conf.getResource("yarn-site.xml") != null),
            "scheduler", conf.get(YarnConfiguration.RM_SCHEDULER));
    }

    @SuppressWarnings("deprecation") // Hadoop 2.7 has no getMemorySize
    public Object largestContainer(Map<?, ?> question) throws Exception {
        Resource largest = client().createApplication().getNewApplicationResponse().getMaximumResourceCapability();
        return record("memory", Integer.valueOf(largest.getMemory()), "cores", Integer.valueOf(largest.getVirtualCores()));
    }

    public Object queues(Map<?, ?> question) throws Exception {
        List<?> queues = client().getAllQueues();
        List<Object> names = new ArrayList<Object>();
        for (int i = 0; i < queues.size(); i++) names.add(((QueueInfo) queues.get(i)).getQueueName());
        return names;
    }

    /** The application that has the "tag", or null. */
    public Object application(Map<?, ?> question) throws Exception {
        ApplicationReport report = report((String) question.get("tag"));
        if (report == null) return null;
        return record(
            "id", report.getApplicationId().toString(),
            "state", report.getYarnApplicationState().toString(),
            "verdict", report.getFinalApplicationStatus().toString(),
            "url", report.getTrackingUrl(),
            "diagnostics", report.getDiagnostics());
    }

    public Object kill(Map<?, ?> question) throws Exception {
        ApplicationReport report = report((String) question.get("tag"));
        if (report != null) client().killApplication(report.getApplicationId());
        return null;
    }

    private ApplicationReport report(String tag) throws Exception {
        if (tag.equals(foundTag)) {
            try {
                return client().getApplicationReport(found);
            } catch (ApplicationNotFoundException forgotten) {
                return null;
            }
        }
        List<?> reports = tagged(tag);
        for (int i = 0; i < reports.size(); i++) {
            ApplicationReport report = (ApplicationReport) reports.get(i);
            if (report.getApplicationTags().contains(tag)) {
                found = report.getApplicationId();
                foundTag = tag;
                return report;
            }
        }
        return null;
    }

    private List<?> tagged(String tag) throws Exception {
        Object states = EnumSet.allOf(YarnApplicationState.class);
        try {
            return (List<?>) YarnClient.class.getMethod("getApplications", java.util.Set.class, EnumSet.class, java.util.Set.class)
                .invoke(client(), null, states, Collections.singleton(tag));
        } catch (NoSuchMethodException beforeHadoop28) {
            return client().getApplications();
        }
    }
}
