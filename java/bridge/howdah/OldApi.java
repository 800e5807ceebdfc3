package howdah;

import java.io.IOException;
import java.util.Locale;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.FileSplit;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapRunnable;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Partitioner;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.RecordWriter;
import org.apache.hadoop.mapred.Reducer;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskCounter;

/** Calls the classes of {@code org.apache.hadoop.mapred}. */
final class OldApi {
  private OldApi() {}

  @SuppressWarnings("unchecked")
  static void map(Attempt attempt, InputSplit split) throws IOException {
    JobConf conf = attempt.conf;
    TaskReporter reporter = attempt.reporter;
    if (split instanceof FileSplit file) {
      conf.set(MRJobConfig.MAP_INPUT_FILE, file.getPath().toString());
      conf.setLong(MRJobConfig.MAP_INPUT_START, file.getStart());
      conf.setLong(MRJobConfig.MAP_INPUT_PATH, file.getLength());
    }
    reporter.split = split;
    RecordReader<Object, Object> reader =
        new CountingReader(conf.getInputFormat().getRecordReader(split, conf, reporter), reporter);
    int partitions = conf.getNumReduceTasks();
    if (partitions == 0) {
      RecordWriter<Object, Object> part = openPart(attempt);
      MapRunnable<Object, Object, Object, Object> runner = attempt.create(conf.getMapRunnerClass());
      runner.run(reader, counting(part, reporter, TaskCounter.MAP_OUTPUT_RECORDS), reporter);
      part.close(reporter);
    } else {
      Shuffle shuffle = Shuffle.of(attempt);
      Partitioner<Object, Object> partitioner =
          partitions == 1 ? null : attempt.create(conf.getPartitionerClass());
      MapRunnable<Object, Object, Object, Object> runner = attempt.create(conf.getMapRunnerClass());
      OutputCollector<Object, Object> out = (key, value) -> {
        int partition = partitions == 1 ? 0 : partitioner.getPartition(key, value, partitions);
        shuffle.collect(key, value, Attempt.checkPartition(key, partition, partitions));
      };
      runner.run(reader, out, reporter);
      shuffle.close();
    }
    reader.close();
  }

  static void combine(Attempt attempt, Shuffle shuffle, Records sorted, OutputCollector<Object, Object> out)
      throws IOException {
    JobConf conf = attempt.conf;
    Groups groups = new Groups(sorted, shuffle, shuffle.grouping(
        MRJobConfig.COMBINER_GROUP_COMPARATOR_CLASS, conf.getCombinerKeyGroupingComparator()));
    try (Reducer<Object, Object, Object, Object> combiner = attempt.create(conf.getCombinerClass())) {
      while (groups.nextKey()) {
        combiner.reduce(groups.key, groups, out, attempt.reporter);
      }
    }
  }

  static void reduce(Attempt attempt, Shuffle shuffle, Records sorted) throws IOException {
    JobConf conf = attempt.conf;
    TaskReporter reporter = attempt.reporter;
    Groups groups = new Groups(sorted, shuffle, shuffle.grouping(
        MRJobConfig.GROUP_COMPARATOR_CLASS, conf.getOutputValueGroupingComparator()));
    Reducer<Object, Object, Object, Object> reducer = attempt.create(conf.getReducerClass());
    RecordWriter<Object, Object> part = openPart(attempt);
    OutputCollector<Object, Object> out = counting(part, reporter, TaskCounter.REDUCE_OUTPUT_RECORDS);
    Counters.Counter keys = reporter.getCounter(TaskCounter.REDUCE_INPUT_GROUPS);
    Counters.Counter values = reporter.getCounter(TaskCounter.REDUCE_INPUT_RECORDS);
    while (groups.nextKey()) {
      keys.increment(1);
      reducer.reduce(groups.key, groups, out, reporter);
      values.setValue(groups.taken);
    }
    reducer.close();
    part.close(reporter);
  }

  @SuppressWarnings("unchecked")
  private static RecordWriter<Object, Object> openPart(Attempt attempt) throws IOException {
    JobConf conf = attempt.conf;
    String name = String.format(Locale.ROOT, "part-%05d", attempt.id.getTaskID().getId());
    return conf.getOutputFormat().getRecordWriter(FileSystem.get(conf), conf, name, attempt.reporter);
  }

  private static OutputCollector<Object, Object> counting(
      RecordWriter<Object, Object> part, TaskReporter reporter, TaskCounter name) {
    Counters.Counter written = reporter.getCounter(name);
    return (key, value) -> {
      part.write(key, value);
      written.increment(1);
      reporter.progress();
    };
  }

  private static final class CountingReader implements RecordReader<Object, Object> {
    private final RecordReader<Object, Object> reader;
    private final TaskReporter reporter;
    private final Counters.Counter read;

    CountingReader(RecordReader<Object, Object> reader, TaskReporter reporter) {
      this.reader = reader;
      this.reporter = reporter;
      read = reporter.getCounter(TaskCounter.MAP_INPUT_RECORDS);
    }

    @Override
    public boolean next(Object key, Object value) throws IOException {
      boolean found = reader.next(key, value);
      if (found && reporter.countInput(read)) {
        reporter.setProgress(reader.getProgress());
        if (read.getValue() == 1) {
          Failures.refuseUtf16(reader, key);
          Failures.refuseUtf16(reader, value);
        }
      }
      return found;
    }

    @Override
    public Object createKey() {
      return reader.createKey();
    }

    @Override
    public Object createValue() {
      return reader.createValue();
    }

    @Override
    public long getPos() throws IOException {
      return reader.getPos();
    }

    @Override
    public float getProgress() throws IOException {
      return reader.getProgress();
    }

    @Override
    public void close() throws IOException {
      reader.close();
    }
  }
}
