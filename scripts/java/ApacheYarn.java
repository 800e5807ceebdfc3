import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/**
 * Runs a resource manager and a node manager until stdin closes. Argument: FOLDER
 *
 * <p>They take Hadoop's default ports, which are free in the network namespace that this runs in.
 */
public final class ApacheYarn {
  private static final String QUEUES = "yarn.scheduler.capacity.root.";

  private ApacheYarn() {}

  public static void main(String[] args) {
    try {
      start(Path.of(args[0]));
      System.out.println("ready");
      System.in.transferTo(OutputStream.nullOutputStream());
      // Unlike halting, this lets the node manager's shutdown hook end its containers.
      System.exit(0);
    } catch (Throwable failure) {
      // The daemons' threads would keep a failed JVM alive.
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  private static void start(Path folder) throws IOException, InterruptedException {
    Configuration site = new Configuration(false);
    site.set("mapreduce.framework.name", "yarn");
    site.set("mapreduce.application.classpath", System.getProperty("java.class.path"));
    try (OutputStream xml = Files.newOutputStream(folder.resolve("conf/mapred-site.xml"))) {
      site.writeXml(xml);
    }

    Configuration conf = new YarnConfiguration();
    conf.addResource(site);
    conf.set("yarn.resourcemanager.hostname", "localhost");
    conf.set("hadoop.tmp.dir", folder.resolve("yarn").toString());
    conf.set("yarn.nodemanager.log-dirs", folder.resolve("yarn/logs").toString());
    conf.set("yarn.nodemanager.aux-services", "mapreduce_shuffle");
    conf.set("yarn.nodemanager.admin-env", "JAVA_HOME=" + System.getProperty("java.home"));
    conf.set(QUEUES + "queues", "default");
    conf.set(QUEUES + "default.capacity", "100");
    DefaultMetricsSystem.setMiniClusterMode(true);

    ResourceManager resourceManager = new ResourceManager();
    resourceManager.init(conf);
    resourceManager.start();
    NodeManager nodeManager = new NodeManager();
    nodeManager.init(new YarnConfiguration(conf));
    nodeManager.start();
    Runtime.getRuntime().addShutdownHook(new Thread(nodeManager::stop));
    while (resourceManager.getResourceScheduler().getNumClusterNodes() == 0) {
      Thread.sleep(10);
    }
  }
}
