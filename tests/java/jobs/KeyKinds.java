package jobs;

import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.FloatWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.VIntWritable;
import org.apache.hadoop.io.serializer.JavaSerialization;
import org.apache.hadoop.io.serializer.JavaSerializationComparator;
import org.apache.hadoop.io.serializer.WritableSerialization;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.apache.hadoop.util.ToolRunner;

/** Counts amounts under the kind of key that the first argument names, awkward values included. */
public class KeyKinds extends Driver {
  private static final double[] ODD = {0.0, -0.0, Double.NaN, Double.NEGATIVE_INFINITY, 1e-40, -1e-40};

  static Object key(String kind, int amount) {
    double real = amount % 3 == 0 ? ODD[Math.floorMod(amount / 3, ODD.length)] : amount / 8.0;
    return switch (kind) {
      case "int" -> new IntWritable(amount * 8_000_000);
      case "long" -> new LongWritable((long) amount << 55);
      case "float" -> new FloatWritable((float) real);
      case "double" -> new DoubleWritable(real);
      case "vint" -> new VIntWritable(amount);
      case "bytes" -> new BytesWritable(Arrays.copyOf(new byte[] {(byte) amount}, Math.abs(amount) * 2));
      case "null" -> NullWritable.get();
      default -> String.valueOf(amount);
    };
  }

  public static class Parse extends Mapper<Object, Text, Object, IntWritable> {
    @Override
    public void map(Object key, Text line, Context context) throws IOException, InterruptedException {
      context.write(key(context.getConfiguration().get("kind"), new Sale().parse(line).amount), new IntWritable(1));
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    job.getConfiguration().set("kind", args[0]);
    if (args[0].equals("serializable")) {
      job.getConfiguration().setStrings("io.serializations", WritableSerialization.class.getName(), JavaSerialization.class.getName());
      job.setSortComparatorClass(JavaSerializationComparator.class);
    }
    job.setMapperClass(Parse.class);
    job.setCombinerClass(IntSumReducer.class);
    job.setReducerClass(IntSumReducer.class);
    types(job, key(args[0], 0).getClass(), IntWritable.class);
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new KeyKinds(), args));
  }
}
