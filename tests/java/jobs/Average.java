package jobs;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Locale;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.util.ToolRunner;

/** Each item's mean amount, with a custom value that a combiner adds up. */
public class Average extends Driver {
  public static class Total implements Writable {
    private long sum;
    private long count;

    @Override
    public void write(DataOutput out) throws IOException {
      WritableUtils.writeVLong(out, sum);
      out.writeUTF(Long.toString(count));
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      sum = WritableUtils.readVLong(in);
      count = Long.parseLong(in.readUTF());
    }

    @Override
    public String toString() {
      return String.format(Locale.ROOT, "%.3f of %d", (double) sum / count, count);
    }
  }

  public static class Parse extends Mapper<Object, Text, Text, Total> {
    @Override
    public void map(Object key, Text line, Context context) throws IOException, InterruptedException {
      String[] fields = line.toString().split(",");
      Total total = new Total();
      total.sum = Long.parseLong(fields[2]);
      total.count = 1;
      context.write(new Text(fields[1]), total);
    }
  }

  public static class Add extends Reducer<Text, Total, Text, Total> {
    @Override
    public void reduce(Text item, Iterable<Total> parts, Context context) throws IOException, InterruptedException {
      Total total = new Total();
      for (Total part : parts) {
        total.sum += part.sum;
        total.count += part.count;
      }
      context.write(item, total);
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    job.setMapperClass(Parse.class);
    job.setCombinerClass(Add.class);
    job.setReducerClass(Add.class);
    types(job, Text.class, Total.class);
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Average(), args));
  }
}
