package jobs;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.io.Serializable;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.VIntWritable;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.io.serializer.JavaSerialization;
import org.apache.hadoop.io.serializer.WritableSerialization;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.util.ToolRunner;

/** Things that jobs do and Hadoop puts up with. The first argument names one. */
public class Habits extends Driver {
  /** Descending, and never equal, so that each record is its own group. */
  public static class Rank implements WritableComparable<Rank> {
    private int score;

    @Override
    public void write(DataOutput out) throws IOException {
      out.writeInt(score);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      score = in.readInt();
    }

    @Override
    public int compareTo(Rank other) {
      return score > other.score ? -1 : 1;
    }

    @Override
    public String toString() {
      return String.valueOf(score);
    }
  }

  public record Note(String text) implements Serializable {}

  public static class Emit extends Mapper<Object, Text, Object, Object> {
    @Override
    public void map(Object offset, Text line, Context context) throws IOException, InterruptedException {
      String habit = context.getConfiguration().get("habit");
      switch (habit) {
        case "rank" -> {
          Rank rank = new Rank();
          rank.score = Integer.parseInt(line.toString());
          context.write(rank, new Text());
        }
        case "serializable" -> context.write(line, new Note(line.toString()));
        case "overtaken" -> {
          // As if the folder had been removed, and another job had finished in its place.
          Path mark = new Path(TextOutputFormat.getOutputPath(context), "_SUCCESS");
          mark.getFileSystem(context.getConfiguration()).delete(mark.getParent(), true);
          mark.getFileSystem(context.getConfiguration()).create(mark).close();
          throw new IOException("lost the race");
        }
        case "binary" -> context.write(new Text(new byte[] {-1, -2, 0, 0}), line);
        default -> {
          for (int number = 0; number < 300_000; number++) {
            try {
              context.write(habit.equals("swallow") ? new IntWritable(number) : new VIntWritable(number), line);
            } catch (IOException | RuntimeException ignored) {
              context.getCounter("lines", "bad").increment(1);
            }
          }
        }
      }
    }
  }

  public static class FailOnce extends Reducer<Object, Object, Object, Object> {
    private static int groups;

    @Override
    public void reduce(Object key, Iterable<Object> values, Context context) throws IOException, InterruptedException {
      if (++groups == 10) {
        throw new IllegalStateException("the tenth group");
      }
      super.reduce(key, values, context);
    }
  }

  /** Takes its time over each value, and writes nothing. */
  public static class Ponder extends Reducer<Object, Object, Object, Object> {
    @Override
    public void reduce(Object key, Iterable<Object> values, Context context) throws InterruptedException {
      for (var each = values.iterator(); each.hasNext(); each.next()) {
        Thread.sleep(100);
      }
    }
  }

  public static class Elsewhere extends TextOutputFormat<Object, Object> {
    @Override
    public OutputCommitter getOutputCommitter(TaskAttemptContext context) throws IOException {
      return new FileOutputCommitter(new Path(getOutputPath(context), "today"), context);
    }
  }

  /** Another job takes the folder just after the checks, which is when a driver asks for this. */
  public static class Raced extends Elsewhere {
    @Override
    public OutputCommitter getOutputCommitter(TaskAttemptContext context) throws IOException {
      Path theirs = new Path(getOutputPath(context), "theirs");
      theirs.getFileSystem(context.getConfiguration()).create(theirs).close();
      return super.getOutputCommitter(context);
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    job.getConfiguration().set("habit", args[0]);
    job.setMapperClass(Emit.class);
    types(job, Text.class, Text.class);
    switch (args[0]) {
      case "rank" -> types(job, Rank.class, Text.class);
      case "serializable" -> {
        types(job, Text.class, Note.class);
        job.getConfiguration().setStrings("io.serializations", WritableSerialization.class.getName(), JavaSerialization.class.getName());
      }
      case "binary" -> job.setOutputFormatClass(SequenceFileOutputFormat.class);
      case "read-binary" -> {
        job.setMapperClass(Mapper.class);
        job.setInputFormatClass(SequenceFileInputFormat.class);
      }
      case "elsewhere" -> {
        WordCount.counting(job);
        job.setOutputFormatClass(Elsewhere.class);
      }
      case "raced" -> job.setOutputFormatClass(Raced.class);
      case "overtaken" -> job.setOutputFormatClass(Elsewhere.class);
      case "ponder" -> {
        job.setMapperClass(WordCount.Tokenizer.class);
        job.setReducerClass(Ponder.class);
        types(job, Text.class, IntWritable.class);
      }
      default -> {
        job.setCombinerClass(FailOnce.class);
        types(job, args[0].equals("swallow") ? IntWritable.class : VIntWritable.class, Text.class);
      }
    }
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Habits(), args));
  }
}
