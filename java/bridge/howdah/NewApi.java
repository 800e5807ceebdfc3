package howdah;

import java.io.IOException;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.InputFormat;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.RecordWriter;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.counters.GenericCounter;
import org.apache.hadoop.mapreduce.lib.map.WrappedMapper;
import org.apache.hadoop.mapreduce.lib.reduce.WrappedReducer;
import org.apache.hadoop.mapreduce.task.MapContextImpl;
import org.apache.hadoop.mapreduce.task.ReduceContextImpl;

/** Calls the classes of {@code org.apache.hadoop.mapreduce}. */
final class NewApi {
  private NewApi() {}

  static void map(Attempt attempt, InputSplit split) throws Exception {
    TaskAttemptContext task = attempt.context;
    Mapper<Object, Object, Object, Object> mapper = attempt.create(task.getMapperClass());
    InputFormat<Object, Object> format = attempt.create(task.getInputFormatClass());
    RecordReader<Object, Object> reader = format.createRecordReader(split, task);
    RecordWriter<Object, Object> out = task.getNumReduceTasks() == 0
        ? new Part(attempt, TaskCounter.MAP_OUTPUT_RECORDS)
        : new Partitioning(attempt);
    TaskReporter reporter = attempt.reporter;
    Counters.Counter read = reporter.getCounter(TaskCounter.MAP_INPUT_RECORDS);
    var counting = new MapContextImpl<>(attempt.conf, attempt.id, reader, out, attempt.committer, reporter, split) {
      /** Whether this is the split's first record. */
      private boolean first;

      @Override
      public boolean nextKeyValue() throws IOException, InterruptedException {
        if (!reader.nextKeyValue()) {
          return false;
        }
        first = false;
        if (reporter.countInput(read)) {
          reporter.setProgress(reader.getProgress());
          first = read.getValue() == 1;
        }
        return true;
      }

      // A reader may do work when asked for its record, so it is asked only when the mapper asks.

      @Override
      public Object getCurrentKey() throws IOException, InterruptedException {
        return first ? Failures.refuseUtf16(reader, reader.getCurrentKey()) : reader.getCurrentKey();
      }

      @Override
      public Object getCurrentValue() throws IOException, InterruptedException {
        return first ? Failures.refuseUtf16(reader, reader.getCurrentValue()) : reader.getCurrentValue();
      }
    };
    var context = new WrappedMapper<Object, Object, Object, Object>().getMapContext(counting);
    reader.initialize(split, context);
    mapper.run(context);
    reader.close();
    out.close(context);
  }

  static void combine(Attempt attempt, Shuffle shuffle, Records sorted, OutputCollector<Object, Object> out)
      throws IOException {
    RecordWriter<Object, Object> writer = new RecordWriter<>() {
      @Override
      public void write(Object key, Object value) throws IOException {
        out.collect(key, value);
      }

      @Override
      public void close(TaskAttemptContext context) {}
    };
    RawComparator<?> comparator = shuffle.grouping(
        MRJobConfig.COMBINER_GROUP_COMPARATOR_CLASS, attempt.conf.getCombinerKeyGroupingComparator());
    try {
      Context context = comparator == null
          ? new MarkedContext(attempt, shuffle, sorted, writer)
          : new Context(attempt, shuffle, sorted, writer, comparator, new GenericCounter(), new GenericCounter());
      context.run(attempt.create(attempt.context.getCombinerClass()));
    } catch (ClassNotFoundException | InterruptedException error) {
      throw new IOException(error);
    }
  }

  static void reduce(Attempt attempt, Shuffle shuffle, Records sorted) throws Exception {
    Reducer<Object, Object, Object, Object> reducer = attempt.create(attempt.context.getReducerClass());
    Part part = new Part(attempt, TaskCounter.REDUCE_OUTPUT_RECORDS);
    Context context = new Context(attempt, shuffle, sorted, part,
        attempt.conf.getOutputValueGroupingComparator(),
        attempt.reporter.getCounter(TaskCounter.REDUCE_INPUT_GROUPS),
        attempt.reporter.getCounter(TaskCounter.REDUCE_INPUT_RECORDS));
    context.run(reducer);
    part.close(context);
  }

  private static class Context extends ReduceContextImpl<Object, Object, Object, Object> {
    @SuppressWarnings("unchecked")
    Context(Attempt attempt, Shuffle shuffle, Records sorted, RecordWriter<Object, Object> out,
        RawComparator<?> comparator, Counter keys, Counter values) throws IOException, InterruptedException {
      super(attempt.conf, attempt.id, sorted, keys, values, out, attempt.committer, attempt.reporter,
          (RawComparator<Object>) comparator, shuffle.keys.type, shuffle.values.type);
    }

    @Override
    public boolean nextKeyValue() throws IOException, InterruptedException {
      progress();
      return super.nextKeyValue();
    }

    final void run(Reducer<Object, Object, Object, Object> reducer) throws IOException, InterruptedException {
      reducer.run(new WrappedReducer<Object, Object, Object, Object>().getReducerContext(this));
    }
  }

  /** For groups that the engine has marked. Hadoop's context would read and compare every key. */
  private static final class MarkedContext extends Context {
    private final Groups groups;
    private final Iterable<Object> values;
    private Object value;

    MarkedContext(Attempt attempt, Shuffle shuffle, Records sorted, RecordWriter<Object, Object> out)
        throws IOException, InterruptedException {
      super(attempt, shuffle, Records.Framed.of(new byte[0], 0), out, null, null, null);
      Groups marked = new Groups(sorted, shuffle, null);
      groups = marked;
      values = () -> marked;
    }

    @Override
    public boolean nextKey() throws IOException {
      return groups.nextKey();
    }

    @Override
    public boolean nextKeyValue() throws IOException {
      boolean found = groups.hasNext() || groups.nextKey();
      value = found ? groups.next() : null;
      return found;
    }

    @Override
    public Object getCurrentKey() {
      return groups.key;
    }

    @Override
    public Object getCurrentValue() {
      return value;
    }

    @Override
    public Iterable<Object> getValues() {
      return values;
    }
  }

  /** A task's own part of the job's output. */
  private static final class Part extends RecordWriter<Object, Object> {
    private final RecordWriter<Object, Object> out;
    private final TaskReporter reporter;
    private final Counter written;

    Part(Attempt attempt, TaskCounter name) throws IOException, InterruptedException {
      out = attempt.outputFormat.getRecordWriter(attempt.context);
      reporter = attempt.reporter;
      written = reporter.getCounter(name);
    }

    @Override
    public void write(Object key, Object value) throws IOException, InterruptedException {
      out.write(key, value);
      written.increment(1);
      reporter.progress();
    }

    @Override
    public void close(TaskAttemptContext context) throws IOException, InterruptedException {
      out.close(context);
    }
  }

  private static final class Partitioning extends RecordWriter<Object, Object> {
    private final Shuffle shuffle;
    private final int partitions;
    private final Partitioner<Object, Object> partitioner;

    Partitioning(Attempt attempt) throws IOException, ClassNotFoundException {
      shuffle = Shuffle.of(attempt);
      partitions = attempt.conf.getNumReduceTasks();
      partitioner = partitions == 1 ? null : attempt.create(attempt.context.getPartitionerClass());
    }

    @Override
    public void write(Object key, Object value) throws IOException {
      int partition = partitions == 1 ? 0 : partitioner.getPartition(key, value, partitions);
      shuffle.collect(key, value, Attempt.checkPartition(key, partition, partitions));
    }

    @Override
    public void close(TaskAttemptContext context) throws IOException {
      shuffle.close();
    }
  }
}
