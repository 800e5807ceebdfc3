import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/**
 * Runs a namenode and datanodes until stdin closes. Arguments: FOLDER NODES [KEY=VALUE]...
 *
 * <p>It starts them itself because MiniDFSCluster changes their defaults, which would skew both
 * recorded answers and timings.
 */
public final class ApacheHdfs {
  private static final String LOOPBACK = "127.0.0.1";
  private static final String ANY_PORT = LOOPBACK + ":0";

  private final Path folder;
  /** What differs from Hadoop's defaults, and so goes into the clients' core-site.xml. */
  private final Configuration site = new Configuration(false);

  private ApacheHdfs(Path folder) {
    this.folder = folder;
  }

  public static void main(String[] args) {
    try {
      ApacheHdfs cluster = new ApacheHdfs(Path.of(args[0]));
      for (String setting : List.of(args).subList(2, args.length)) {
        String[] pair = setting.split("=", 2);
        cluster.site.set(pair[0], pair[1]);
      }
      cluster.start(Integer.parseInt(args[1]));
      System.in.transferTo(OutputStream.nullOutputStream());
      Runtime.getRuntime().halt(0);
    } catch (Throwable failure) {
      // The daemons' threads would keep a failed JVM alive.
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  private void start(int nodes) throws IOException, InterruptedException {
    DefaultMetricsSystem.setMiniClusterMode(true);
    NameNode namenode = startNamenode();
    String fs = "hdfs://" + LOOPBACK + ":" + namenode.getNameNodeAddress().getPort();
    String http = LOOPBACK + ":" + namenode.getHttpAddress().getPort();
    site.set("fs.defaultFS", fs);
    site.set("dfs.namenode.http-address", http);

    List<DataNode> datanodes = new ArrayList<>();
    for (int node = 0; node < nodes; node++) {
      datanodes.add(startDatanode(node));
    }
    while (!datanodes.stream().allMatch(datanode -> datanode.isDatanodeFullyStarted(true))) {
      Thread.sleep(10);
    }

    Path conf = Files.createDirectory(folder.resolve("conf"));
    try (OutputStream xml = Files.newOutputStream(conf.resolve("core-site.xml"))) {
      site.writeXml(xml);
    }
    System.out.println("ready " + fs + " http://" + http);
  }

  private NameNode startNamenode() throws IOException {
    Configuration conf = daemonSettings("namenode");
    conf.set("fs.defaultFS", "hdfs://" + ANY_PORT);
    conf.set("dfs.namenode.http-address", ANY_PORT);
    NameNode.format(conf);
    return NameNode.createNameNode(new String[0], conf);
  }

  private DataNode startDatanode(int node) throws IOException {
    Configuration conf = daemonSettings("datanode" + node);
    conf.set("dfs.datanode.hostname", LOOPBACK);
    conf.set("dfs.datanode.address", ANY_PORT);
    conf.set("dfs.datanode.ipc.address", ANY_PORT);
    conf.set("dfs.datanode.http.address", ANY_PORT);
    return DataNode.createDataNode(new String[0], conf);
  }

  private Configuration daemonSettings(String name) {
    Configuration conf = new HdfsConfiguration();
    conf.set("hadoop.tmp.dir", folder.resolve(name).toString());
    site.forEach(setting -> conf.set(setting.getKey(), setting.getValue()));
    return conf;
  }
}
