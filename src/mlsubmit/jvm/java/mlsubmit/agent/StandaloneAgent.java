package mlsubmit.agent;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.spark.deploy.master.WorkerInfo;
import org.apache.spark.rpc.RpcAddress;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import scala.Option;
import scala.reflect.ClassTag$;

/** Talks to a standalone master over Spark's own RPC, the one port that a master URL names. */
public class StandaloneAgent extends Agent {
    private static final String MESSAGES = "org.apache.spark.deploy.DeployMessages$";
    private RpcEnv rpc;

    /** The master's web port and workers, the application with our "marker" and the driver with our "tag". */
    public Object overview(Map<?, ?> question) throws Exception {
        RpcEndpointRef master = leader(question);
        Object state = ask(master, constant(MESSAGES + "RequestMasterState$"));
        Object ports = ask(master, constant("org.apache.spark.deploy.master.MasterMessages$BoundPortsRequest$"));
        List<Object> workers = new ArrayList<Object>();
        WorkerInfo[] known = (WorkerInfo[]) get(state, "workers");
        for (int i = 0; i < known.length; i++) {
            workers.add(record(
                "id", known[i].id(),
                "memory", Integer.valueOf(known[i].memory()),
                "cores", Integer.valueOf(known[i].cores()),
                "webuiaddress", known[i].webUiAddress()));
        }
        String tag = (String) question.get("tag");
        String marker = (String) question.get("marker");
        String driver = tagged(state, "activeDrivers", "arguments", tag);
        return record(
            "host", master.address().host(),
            "ui_port", get(ports, "webUIPort"),
            "workers", workers,
            "running", tagged(state, "activeApps", "javaOpts", marker),
            "ended", tagged(state, "completedApps", "javaOpts", marker),
            "driver", driver != null ? driver : tagged(state, "completedDrivers", "arguments", tag));
    }

    /** Those of the "masters" that answer, whether they lead or stand by. */
    public Object reachable(Map<?, ?> question) throws Exception {
        leader(question);
        List<?> urls = (List<?>) question.get("masters");
        List<Object> up = new ArrayList<Object>();
        for (int i = 0; i < urls.size(); i++) {
            try {
                rpc.setupEndpointRef(RpcAddress.fromSparkURL((String) urls.get(i)), "Master");
                up.add(urls.get(i));
            } catch (Exception down) {
                continue;
            }
        }
        return up;
    }

    public Object driver(Map<?, ?> question) throws Exception {
        Object status = ask(leader(question), message("RequestDriverStatus", (String) question.get("id")));
        return record("state", text(status, "state"), "worker", text(status, "workerId"), "error", text(status, "exception"));
    }

    public Object kill(Map<?, ?> question) throws Exception {
        ask(leader(question), message("RequestKillDriver", (String) question.get("id")));
        return null;
    }

    /** The id of the entry in `list` whose command has the word `tag` in its `part`. */
    private static String tagged(Object state, String list, String part, String tag) throws Exception {
        Object[] entries = (Object[]) get(state, list);
        for (int i = entries.length - 1; i >= 0; i--) {
            Object words = get(get(get(entries[i], "desc"), "command"), part);
            if (((scala.collection.Seq<?>) words).contains(tag)) return (String) get(entries[i], "id");
        }
        return null;
    }

    private RpcEndpointRef leader(Map<?, ?> question) throws Exception {
        List<?> urls = (List<?>) question.get("masters");
        if (rpc == null) {
            spark.set("spark.rpc.askTimeout", "8s").set("spark.rpc.lookupTimeout", "8s");
            spark.set("spark.rpc.io.connectionTimeout", "8s");
            rpc = RpcEnv.create("mlsubmit", "localhost", 0, spark, security(), true);
        }
        Exception failure = new IllegalStateException("every master is on standby");
        for (int i = 0; i < urls.size(); i++) {
            try {
                RpcEndpointRef master = rpc.setupEndpointRef(RpcAddress.fromSparkURL((String) urls.get(i)), "Master");
                if (urls.size() == 1 || isLeader(master)) return master;
            } catch (Exception e) {
                failure = e;
            }
        }
        throw failure;
    }

    private static boolean isLeader(RpcEndpointRef master) throws Exception {
        return get(ask(master, constant(MESSAGES + "RequestMasterState$")), "status").toString().equals("ALIVE");
    }

    /** Its constructor has another number of defaulted arguments in each Spark. */
    private org.apache.spark.SecurityManager security() throws Exception {
        Class<?> type = org.apache.spark.SecurityManager.class;
        java.lang.reflect.Constructor<?> constructor = type.getConstructors()[0];
        Object[] arguments = new Object[constructor.getParameterTypes().length];
        arguments[0] = spark;
        Object companion = constant(type.getName() + "$");
        for (int i = 1; i < arguments.length; i++) arguments[i] = get(companion, "$lessinit$greater$default$" + (i + 1));
        return (org.apache.spark.SecurityManager) constructor.newInstance(arguments);
    }

    private static Object ask(RpcEndpointRef master, Object message) {
        return master.askSync(message, ClassTag$.MODULE$.Any());
    }

    private static Object constant(String name) throws Exception {
        return Class.forName(name).getField("MODULE$").get(null);
    }

    private static Object message(String name, String driverId) throws Exception {
        return Class.forName(MESSAGES + name).getConstructor(String.class).newInstance(driverId);
    }

    private static Object get(Object owner, String name) throws Exception {
        Method accessor = owner.getClass().getMethod(name);
        return accessor.invoke(owner);
    }

    private static String text(Object owner, String name) throws Exception {
        Option<?> value = (Option<?>) get(owner, name);
        return value.isEmpty() ? null : value.get().toString();
    }
}
