package mlsubmit.agent;

import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.File;
import java.nio.file.Files;
import java.util.Map;

/** Calls the API server with the kubeconfig and the Spark settings that spark-submit uses. */
public class KubernetesAgent extends Agent {
    private KubernetesClient client;

    /** The body of the reply to GET, POST or DELETE on "path", or null where there is no such object. */
    public Object call(Map<?, ?> question) throws Exception {
        if (client == null) client = connect((String) question.get("server"), (String) question.get("prefix"));
        String method = (String) question.get("method");
        // Without a body, this client sends GET whatever the method.
        Object body = method.equals("DELETE") ? (Object) record("gracePeriodSeconds", Integer.valueOf(10)) : question.get("body");
        try {
            return client.raw((String) question.get("server") + question.get("path"), method, body);
        } catch (KubernetesClientException refused) {
            if (refused.getCode() == 404) return null;
            throw refused;
        }
    }

    private KubernetesClient connect(String server, String prefix) throws Exception {
        Config config = Config.autoConfigure(setting("spark.kubernetes.context", null));
        config.setMasterUrl(server);
        config.setConnectionTimeout(5000);
        config.setRequestRetryBackoffLimit(1);
        config.setTrustCerts(spark.getBoolean("spark.kubernetes.trust.certificates", false));
        config.setCaCertFile(setting(prefix + "caCertFile", config.getCaCertFile()));
        config.setClientKeyFile(setting(prefix + "clientKeyFile", config.getClientKeyFile()));
        config.setClientCertFile(setting(prefix + "clientCertFile", config.getClientCertFile()));
        String token = setting(prefix + "oauthToken", null);
        String tokenFile = setting(prefix + "oauthTokenFile", null);
        if (tokenFile != null) token = new String(Files.readAllBytes(new File(tokenFile).toPath()), "UTF-8").trim();
        if (token != null) config.setOauthToken(token);
        return new KubernetesClientBuilder().withConfig(config).build();
    }

    private String setting(String key, String fallback) {
        return spark.contains(key) ? spark.get(key) : fallback;
    }
}
