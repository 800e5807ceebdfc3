package howdah;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;

/** What travels with a job: its settings, its class path and its distributed cache. */
final class JobFiles {
  /** Each is {@code PATH#LINK}. */
  final List<String> files = new ArrayList<>();
  final List<String> archives = new ArrayList<>();
  /** As a task sees it from its working directory. */
  final List<String> classPath = new ArrayList<>();

  private final JobConf conf;

  JobFiles(JobConf conf, File jobXml) throws IOException {
    this.conf = conf;
    files.add(jobXml + "#" + MRJobConfig.JOB_CONF_FILE);
    for (String entry : Launcher.CLASS_PATH) {
      shipClasses(entry);
    }
    if (conf.getJar() != null) {
      Path jar = new Path(conf.getJar());
      boolean isLocal = !"hdfs".equals(jar.toUri().getScheme());
      String source = isLocal ? jar.toUri().getPath() : jar.toString();
      // It is nearly always a copy of the jar that the driver came from.
      if (!isLocal || classPath.isEmpty() || java.nio.file.Files.mismatch(
          new File(source).toPath(), new File(Launcher.CLASS_PATH.get(0)).toPath()) >= 0) {
        shipClasses(source);
      }
    }
    cache(MRJobConfig.CACHE_FILES, MRJobConfig.CLASSPATH_FILES, files);
    cache(MRJobConfig.CACHE_ARCHIVES, MRJobConfig.CLASSPATH_ARCHIVES, archives);
    for (String entry : System.getProperty("howdah.class.path").split(File.pathSeparator)) {
      if (new File(entry).isFile()) {
        shipClasses(entry);
      } else if (!entry.isEmpty()) {
        // A folder may be someone's whole home. Tasks on this machine can read it where it is.
        classPath.add(entry);
      }
    }
  }

  /**
   * Puts {@code -files}, {@code -libjars} and {@code -archives} in the distributed cache where they
   * are. Hadoop would copy those of HDFS to our local staging folder, and then look for it in HDFS.
   */
  static void cacheInPlace(Configuration conf) {
    for (String option : List.of("tmpfiles", "tmpjars", "tmparchives")) {
      for (String entry : conf.getStringCollection(option)) {
        URI uri = URI.create(entry);
        String link = uri.getFragment() == null ? "#" + new File(uri.getRawPath()).getName() : "";
        append(conf, option.equals("tmparchives") ? MRJobConfig.CACHE_ARCHIVES : MRJobConfig.CACHE_FILES, entry + link);
        if (option.equals("tmpjars")) {
          append(conf, MRJobConfig.CLASSPATH_FILES, uri.getPath());
        }
      }
      conf.unset(option);
    }
  }

  /** The name of a cached file in a task's working directory. */
  static String linkOf(String cached) {
    URI uri = URI.create(cached.trim());
    return uri.getFragment() != null ? uri.getFragment() : new Path(uri).getName();
  }

  private static void append(Configuration conf, String key, String entry) {
    conf.set(key, conf.get(key) == null ? entry : conf.get(key) + "," + entry);
  }

  private void shipClasses(String source) {
    String link = ".classpath/" + classPath.size() + "-" + new File(source).getName().replaceAll("[#:]", "_");
    files.add(source + "#" + link);
    classPath.add(link);
  }

  private void cache(String listKey, String classPathKey, List<String> shipped) throws IOException {
    List<String> onClassPath = conf.getStringCollection(classPathKey).stream()
        .map(entry -> new Path(entry).toUri().getPath()).toList();
    for (String cached : conf.getStringCollection(listKey)) {
      URI uri = URI.create(cached.trim());
      Path path = new Path(uri.getScheme(), uri.getAuthority(), uri.getPath());
      path = path.getFileSystem(conf).makeQualified(path);
      shipped.add(path + "#" + linkOf(cached));
      if (onClassPath.contains(uri.getPath()) || onClassPath.contains(path.toUri().getPath())) {
        classPath.add(linkOf(cached));
      }
    }
  }
}
