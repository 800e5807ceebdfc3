package howdah;

import java.io.IOException;
import java.util.List;
import java.util.Objects;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobContextImpl;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.OutputFormat;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskID;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.NullOutputFormat;
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * The job's own part in committing its output. The jobtracker plays that of Hadoop's file
 * committer, with or without the driver. Any other committer is code, which the driver runs.
 */
final class JobCommit {
  static final String ALGORITHM = FileOutputCommitter.FILEOUTPUTCOMMITTER_ALGORITHM_VERSION;

  /** Null if the job has no output folder. */
  final Path output;
  /** Whether the folder was there before, and the output format has allowed that. */
  final boolean existed;

  private final JobConf conf;
  private final OutputCommitter committer;
  private final JobContextImpl context;
  /** Shows that the output folder is this job's. Null if the driver has claimed none. */
  private Path marker;

  JobCommit(JobConf conf, JobID id) throws IOException, InterruptedException, ClassNotFoundException {
    this.conf = conf;
    conf.setInt(ALGORITHM, 1);
    context = new JobContextImpl(conf, id);
    Path named = FileOutputFormat.getOutputPath(conf);
    output = named == null ? null : named.getFileSystem(conf).makeQualified(named);
    existed = output != null && output.getFileSystem(conf).exists(output);
    // The folder may have appeared since Hadoop's own check.
    if (conf.getNumReduceTasks() == 0 ? conf.getUseNewMapper() : conf.getUseNewReducer()) {
      TaskAttemptContext task = new TaskAttemptContextImpl(conf, new TaskAttemptID(new TaskID(id, TaskType.MAP, 0), 0));
      OutputFormat<?, ?> format = ReflectionUtils.newInstance(task.getOutputFormatClass(), conf);
      if (existed) {
        format.checkOutputSpecs(context);
      }
      committer = format.getOutputCommitter(task);
    } else {
      if (existed) {
        conf.getOutputFormat().checkOutputSpecs(FileSystem.get(conf), conf);
      }
      committer = conf.getOutputCommitter();
    }
  }

  boolean isByJobtracker() {
    return isStock() && isClaimable();
  }

  boolean isByDriver() {
    boolean isIdle = isStock() ? output == null : committer.getClass().getEnclosingClass() == NullOutputFormat.class;
    return !isIdle && !isByJobtracker();
  }

  /** Claims a new output folder, so that of two jobs that race for it one is refused. */
  void setUp() throws IOException {
    if (isClaimable() && !existed) {
      marker = new Path(Howdah.call(Link.Tag.CLAIM, Link.message().string(conf.getUser()).string(output.toString())).string());
    }
    try {
      committer.setupJob(context);
    } catch (IOException | RuntimeException failure) {
      end(JobStatus.State.FAILED);
      throw failure;
    }
  }

  /** Commits a job that succeeded. Aborts any other, and one whose commit fails. */
  void end(JobStatus.State state) throws IOException {
    FileSystem fs = marker == null ? null : output.getFileSystem(conf);
    if (fs != null && !fs.exists(marker)) {
      // Whatever is there now is another job's.
      throw new IOException(output + " was removed while the job ran");
    }
    boolean isOurs = fs != null;
    boolean committed = false;
    try {
      if (state == JobStatus.State.SUCCEEDED) {
        // A committer must find only what its job wrote: it may rename another folder to this one.
        isOurs = isOurs && !(removeIfEmpty(fs, marker) && removeIfEmpty(fs, marker.getParent()) && removeIfEmpty(fs, output));
        committer.commitJob(context);
        committed = true;
      }
    } finally {
      if (!committed) {
        committer.abortJob(context, state == JobStatus.State.KILLED ? state : JobStatus.State.FAILED);
        if (isOurs) {
          fs.delete(output, true);
        }
      }
    }
  }

  private static boolean removeIfEmpty(FileSystem fs, Path folder) throws IOException {
    return !fs.listStatusIterator(folder).hasNext() && fs.delete(folder, false);
  }

  private boolean isClaimable() {
    return output != null && List.of("hdfs", "file").contains(output.toUri().getScheme());
  }

  private boolean isStock() {
    if (committer.getClass() == FileOutputCommitter.class) {
      // An output format may have given it another folder than the job's.
      return Objects.equals(((FileOutputCommitter) committer).getOutputPath(), output);
    }
    return committer.getClass() == org.apache.hadoop.mapred.FileOutputCommitter.class;
  }
}
