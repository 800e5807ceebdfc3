package howdah;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.StorageStatistics;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.StatusReporter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter;

/** A task's progress and counters, for both APIs. */
final class TaskReporter extends StatusReporter implements Reporter {
  InputSplit split;

  private final Counters counters = new Counters();
  private volatile boolean advanced;
  private volatile float fraction;
  private volatile String status = "";

  /** Whether the task has advanced since this was last asked. */
  boolean takeAdvanced() {
    boolean was = advanced;
    advanced = false;
    return was;
  }

  /** The totals so far. */
  Output message() {
    List<String> names = new ArrayList<>();
    for (Counters.Group group : counters) {
      for (Counters.Counter counter : group) {
        names.addAll(List.of(group.getName(), counter.getName(), Long.toString(counter.getValue())));
      }
    }
    return Link.message().number((long) (fraction * 1e6)).string(status).strings(names);
  }

  /** Counts a map's input record, and says whether it is time to work out the fraction read. */
  boolean countInput(Counters.Counter read) {
    progress();
    read.increment(1);
    return read.getValue() % 1024 == 1;
  }

  void countMapOutput(long records, long bytes) {
    incrCounter(TaskCounter.MAP_OUTPUT_RECORDS, records);
    incrCounter(TaskCounter.MAP_OUTPUT_BYTES, bytes);
  }

  /** Counts the bytes that have passed through any file system, and starts those totals again. */
  void countFileBytes(boolean reads, boolean writes) {
    Iterator<StorageStatistics> all = FileSystem.getGlobalStorageStatistics().iterator();
    while (all.hasNext()) {
      StorageStatistics statistics = all.next();
      if (reads && statistics.isTracked("bytesRead")) {
        incrCounter(FileInputFormatCounter.BYTES_READ, statistics.getLong("bytesRead"));
      }
      if (writes && statistics.isTracked("bytesWritten")) {
        incrCounter(FileOutputFormatCounter.BYTES_WRITTEN, statistics.getLong("bytesWritten"));
      }
      statistics.reset();
    }
  }

  void setProgress(float done) {
    fraction = done;
  }

  @Override
  public void progress() {
    // Reading is free, and writing is a fence.
    if (!advanced) {
      advanced = true;
    }
  }

  @Override
  public float getProgress() {
    return fraction;
  }

  @Override
  public void setStatus(String words) {
    status = String.valueOf(words);
    progress();
  }

  @Override
  public Counters.Counter getCounter(Enum<?> name) {
    return counters.findCounter(name);
  }

  @Override
  public Counters.Counter getCounter(String group, String name) {
    return counters.findCounter(group, name);
  }

  @Override
  public void incrCounter(Enum<?> name, long amount) {
    getCounter(name).increment(amount);
    progress();
  }

  @Override
  public void incrCounter(String group, String name, long amount) {
    getCounter(group, name).increment(amount);
    progress();
  }

  @Override
  public InputSplit getInputSplit() {
    if (split == null) {
      throw new UnsupportedOperationException("Input only available on map");
    }
    return split;
  }
}
