package mlsubmit.driver;

import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;

/** Spark tells executors this machine's name, which a cluster often cannot resolve. This tells them an address. */
final class DriverAddress {
    private static final String[] SETTINGS = {"spark.driver.host", "spark.driver.bindAddress", "SPARK_LOCAL_IP", "SPARK_LOCAL_HOSTNAME"};

    /** It is the one from which this machine reaches the cluster manager. Finding it sends nothing. */
    static void choose() {
        for (String name : SETTINGS) {
            if (System.getProperty(name) != null || System.getenv(name) != null) return;
        }
        for (String manager : managers(System.getProperty("spark.master", "local"))) {
            try {
                InetAddress own = facing(manager.replaceFirst(":\\d+$", ""));
                if (own.isLoopbackAddress() || own.isAnyLocalAddress() || own.isLinkLocalAddress()) continue;
                String address = own.getHostAddress().replaceFirst("%.*", "");
                System.setProperty("spark.driver.host", address.contains(":") ? "[" + address + "]" : address);
                return;
            } catch (IOException noRoute) {
                continue;
            }
        }
    }

    private static String[] managers(String master) {
        if (master.startsWith("local")) return new String[0];
        if (!master.equals("yarn")) return master.replaceFirst("^(spark|k8s)://(https?://)?", "").replaceFirst("/.*", "").split(",");
        Configuration yarn = new Configuration(false);
        yarn.addResource("yarn-site.xml");
        Map<?, ?> found = new TreeMap<Object, Object>(yarn.getValByRegex("^yarn\\.resourcemanager\\.(address|hostname)(\\.|$)"));
        String[] hosts = new String[found.size()];
        found.values().toArray(hosts);
        return hosts;
    }

    private static InetAddress facing(String host) throws IOException {
        DatagramSocket route = new DatagramSocket();
        try {
            route.connect(new java.net.InetSocketAddress(InetAddress.getByName(host), 9));
            return route.getLocalAddress();
        } finally {
            route.close();
        }
    }
}
