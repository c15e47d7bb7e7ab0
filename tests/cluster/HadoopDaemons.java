import java.io.File;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.shaded.org.apache.kerby.kerberos.kerb.server.SimpleKdcServer;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/**
 * The NameNode, DataNode and ResourceManager in one JVM, set up by the site files on the class
 * path. With a port as its argument, it first starts a KDC there.
 */
public class HadoopDaemons {
    public static void main(String[] args) {
        try {
            if (args.length > 0) {
                startKdc(Integer.parseInt(args[0]));
            }
            DefaultMetricsSystem.setMiniClusterMode(true);
            startHdfs();
            ResourceManager manager = new ResourceManager();
            manager.init(new YarnConfiguration());
            manager.start();
        } catch (Throwable failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    private static void startHdfs() throws Exception {
        NameNode.format(new HdfsConfiguration());
        new NameNode(new HdfsConfiguration());
        DataNode.createDataNode(new String[0], new HdfsConfiguration());
        FileSystem files = FileSystem.get(new HdfsConfiguration());
        Path homes = new Path("/user");
        files.mkdirs(homes);
        files.setPermission(homes, new FsPermission((short) 01777));
    }

    private static void startKdc(int port) throws Exception {
        SimpleKdcServer kdc = new SimpleKdcServer();
        kdc.setWorkDir(new File("").getAbsoluteFile());
        kdc.setKdcRealm("TEST.INVALID");
        kdc.setKdcHost("127.0.0.1");
        kdc.setAllowUdp(false);
        kdc.setKdcTcpPort(port);
        kdc.init();
        kdc.start();
        String[] services = {"hadoop/localhost@TEST.INVALID", "HTTP/localhost@TEST.INVALID"};
        kdc.createAndExportPrincipals(new File("hadoop.keytab"), services);
        kdc.createPrincipal("alice@TEST.INVALID");
        kdc.exportPrincipal("alice@TEST.INVALID", new File("alice.keytab"));
    }
}
