package howdah;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileOutputCommitter;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.OutputFormat;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl;
import org.apache.hadoop.util.ReflectionUtils;

/** One attempt of a task, set up as Hadoop would, from its settings to its commit. */
final class Attempt {
  final Link link;
  final TaskReporter reporter;
  final TaskAttemptID id;
  final JobConf conf = new JobConf(false);
  TaskAttemptContext context;
  OutputCommitter committer;
  /** Null under the old API. */
  OutputFormat<Object, Object> outputFormat;

  private final TaskJvm.Order order;
  private final List<RandomAccessFile> scratchFiles = new ArrayList<>();

  Attempt(TaskJvm.Order order, Link link, TaskReporter reporter) {
    this.order = order;
    this.link = link;
    this.reporter = reporter;
    id = TaskAttemptID.forName(order.attempt());
  }

  void run() throws Exception {
    configure();
    JobToken.use(conf);
    Isolation.limitCounters(conf);
    boolean isMap = id.getTaskType() == TaskType.MAP;
    boolean isNew = isMap ? conf.getUseNewMapper() : conf.getUseNewReducer();
    setUpOutput(isNew);
    try {
      if (isMap && isNew) {
        NewApi.map(this, (InputSplit) readSplit(order.split(), conf));
      } else if (isMap) {
        OldApi.map(this, (org.apache.hadoop.mapred.InputSplit) readSplit(order.split(), conf));
      } else {
        reduce(isNew);
      }
      if (committer.needsTaskCommit(context)) {
        committer.commitTask(context);
      }
    } catch (Exception | Error failure) {
      try {
        committer.abortTask(context);
      } catch (IOException | RuntimeException another) {
        failure.addSuppressed(another);
      }
      throw failure;
    }
    reporter.countFileBytes(isMap, !isMap || conf.getNumReduceTasks() == 0);
  }

  /** Reads a split as the driver stored it: its class, then itself. */
  static Object readSplit(Input bytes, Configuration conf) throws IOException, ClassNotFoundException {
    Serde splits = new Serde(conf.getClassByName(Text.readString(bytes)), conf);
    return splits.read(null, bytes.bytes, bytes.position, bytes.available());
  }

  static int checkPartition(Object key, int partition, int partitions) throws IOException {
    if (partition < 0 || partition >= partitions) {
      throw new IOException("Illegal partition for " + key + " (" + partition + ")");
    }
    return partition;
  }

  /** A configured instance of one of the job's classes, whose type arguments nobody can check. */
  @SuppressWarnings("unchecked")
  <T> T create(Class<?> type) {
    return (T) ReflectionUtils.newInstance(type, conf);
  }

  RandomAccessFile scratchFile(String name) throws IOException {
    RandomAccessFile file = new RandomAccessFile(new File(order.scratchDir(), name), "rw");
    scratchFiles.add(file);
    return file;
  }

  private void reduce(boolean isNew) throws Exception {
    Shuffle shuffle = Shuffle.of(this);
    // While the maps still run.
    FileSystem.get(conf);
    Records sorted = shuffle.fetch();
    if (isNew) {
      NewApi.reduce(this, shuffle, sorted);
    } else {
      OldApi.reduce(this, shuffle, sorted);
    }
    for (RandomAccessFile file : scratchFiles) {
      file.close();
    }
  }

  private void configure() {
    conf.addResource(MRJobConfig.JOB_CONF_FILE);
    conf.set(MRJobConfig.ID, id.getJobID().toString());
    conf.set(MRJobConfig.TASK_ID, id.getTaskID().toString());
    conf.set(MRJobConfig.TASK_ATTEMPT_ID, id.toString());
    conf.setBoolean(MRJobConfig.TASK_ISMAP, id.getTaskType() == TaskType.MAP);
    conf.setInt(MRJobConfig.TASK_PARTITION, id.getTaskID().getId());
    conf.set(MRConfig.LOCAL_DIR, order.scratchDir());
    conf.set(MRJobConfig.JOB_LOCAL_DIR, order.scratchDir());
    conf.setInt(JobCommit.ALGORITHM, 1);
    for (int at = 0; at < order.settings().size(); at += 2) {
      conf.set(order.settings().get(at), order.settings().get(at + 1));
    }
    localize(MRJobConfig.CACHE_FILES, "mapreduce.job.cache.local.files");
    localize(MRJobConfig.CACHE_ARCHIVES, "mapreduce.job.cache.local.archives");
  }

  /** Says where the distributed cache's files are on this node. */
  private void localize(String listKey, String localKey) {
    String[] uris = conf.getStrings(listKey);
    if (uris != null) {
      conf.setStrings(localKey, Arrays.stream(uris)
          .map(uri -> new File(JobFiles.linkOf(uri)).getAbsolutePath())
          .toArray(String[]::new));
    }
  }

  private void setUpOutput(boolean isNew) throws Exception {
    Path output = FileOutputFormat.getOutputPath(conf);
    if (isNew) {
      context = new TaskAttemptContextImpl(conf, id, reporter);
      outputFormat = create(context.getOutputFormatClass());
      committer = outputFormat.getOutputCommitter(context);
    } else {
      var old = new org.apache.hadoop.mapred.TaskAttemptContextImpl(conf, id);
      context = old;
      committer = conf.getOutputCommitter();
      if (output != null && committer instanceof FileOutputCommitter files) {
        output = files.getWorkPath(old, output);
      }
    }
    if (output != null) {
      FileOutputFormat.setWorkOutputPath(conf, output);
    }
    committer.setupTask(context);
  }
}
