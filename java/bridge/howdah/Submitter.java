package howdah;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.split.JobSplit.TaskSplitMetaInfo;
import org.apache.hadoop.mapreduce.split.SplitMetaInfoReader;

/** Turns the folder that Hadoop's client has prepared into a Howdah job. */
final class Submitter {
  private Submitter() {}

  /** Starts the job, and gives {@code id} the value that the jobtracker chose. */
  static RemoteJob submit(JobID id, Path folder) throws IOException, InterruptedException, ReflectiveOperationException {
    File dir = new File(folder.toUri().getPath());
    File jobXml = new File(dir, MRJobConfig.JOB_CONF_FILE);
    JobConf conf = new JobConf(false);
    conf.addResource(jobXml.toURI().toURL());
    Isolation.limitCounters(conf);

    List<String> settings = new ArrayList<>();
    for (Map.Entry<String, String> setting : conf) {
      String[] sources = conf.getPropertySources(setting.getKey());
      if (sources == null || !sources[0].endsWith("-default.xml")) {
        String value = conf.get(setting.getKey(), "");
        settings.addAll(List.of(setting.getKey(), value));
        if (setting.getKey().endsWith(".class") && !value.startsWith("org.apache.hadoop.")) {
          Hadoop1.check(value);
        }
      }
    }
    boolean reduces = conf.getNumReduceTasks() > 0;
    boolean isStock = reduces && StockKey.of(conf) != null;
    JobFiles files = new JobFiles(conf, jobXml);
    JobCommit commit = new JobCommit(conf, id);
    Output request = Link.message().string(conf.getJobName()).string(conf.getUser()).strings(settings)
        .number(conf.getNumReduceTasks()).flag(isStock).flag(isStock && Shuffle.hasCombiner(conf))
        .string(commit.isByJobtracker() ? commit.output.toString() : "").flag(commit.existed)
        .strings(files.files).strings(files.archives).strings(files.classPath);
    writeSplits(id, folder, conf, request);

    if (commit.isByDriver()) {
      commit.setUp();
    }
    try {
      JobID chosen = JobID.forName(Howdah.call(Link.Tag.SUBMIT, request).string());
      // Hadoop's client asks for an id first, and has put this very object in the user's Job.
      Output bytes = new Output();
      chosen.write(bytes);
      id.readFields(new Input().reset(bytes.bytes, 0, bytes.length));
    } catch (IOException refused) {
      if (commit.isByDriver()) {
        commit.end(JobStatus.State.FAILED);
      }
      throw refused;
    }
    return new RemoteJob(id, commit.isByDriver() ? commit : null, () -> FileUtil.fullyDelete(dir));
  }

  private static void writeSplits(JobID id, Path folder, JobConf conf, Output request)
      throws IOException, ClassNotFoundException {
    TaskSplitMetaInfo[] splits = SplitMetaInfoReader.readSplitMetaInfo(id, FileSystem.getLocal(conf), conf, folder);
    byte[] all = Files.readAllBytes(new File(folder.toUri().getPath(), MRJobConfig.JOB_SPLIT).toPath());
    request.number(splits.length);
    for (int index = 0; index < splits.length; index++) {
      int start = (int) splits[index].getStartOffset();
      int size = (index + 1 < splits.length ? (int) splits[index + 1].getStartOffset() : all.length) - start;
      Object split = Attempt.readSplit(new Input().reset(all, start, size), conf);
      request.string(split.toString()).number(Math.max(0, splits[index].getInputDataLength()))
          .strings(List.of(splits[index].getLocations())).blob(all, start, size);
    }
  }
}
