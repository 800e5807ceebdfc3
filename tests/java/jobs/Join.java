package jobs;

import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.LazyOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.MultipleOutputs;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.util.ToolRunner;

/** Joins sales to the towns of their shops in the reducer, and writes a folder for each town. */
public class Join extends Driver {
  public static class Sales extends Mapper<Object, Text, Text, Text> {
    @Override
    public void map(Object key, Text line, Context context) throws IOException, InterruptedException {
      Sale sale = new Sale().parse(line);
      context.write(sale.shop, new Text("S" + sale.amount));
    }
  }

  public static class Towns extends Mapper<Text, Text, Text, Text> {
    @Override
    public void map(Text shop, Text town, Context context) throws IOException, InterruptedException {
      context.write(shop, new Text("T" + town));
    }
  }

  public static class Match extends Reducer<Text, Text, Text, Text> {
    private MultipleOutputs<Text, Text> outputs;

    @Override
    protected void setup(Context context) {
      outputs = new MultipleOutputs<>(context);
    }

    @Override
    public void reduce(Text shop, Iterable<Text> values, Context context) throws IOException, InterruptedException {
      String town = "nowhere";
      int total = 0;
      for (Text value : values) {
        if (value.charAt(0) == 'T') {
          town = value.toString().substring(1);
        } else {
          total += Integer.parseInt(value.toString().substring(1));
        }
      }
      outputs.write(shop, new Text(String.valueOf(total)), town + "/part");
    }

    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      outputs.close();
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    MultipleInputs.addInputPath(job, new Path(args[0]), KeyValueTextInputFormat.class, Towns.class);
    MultipleInputs.addInputPath(job, new Path(args[1]), TextInputFormat.class, Sales.class);
    LazyOutputFormat.setOutputFormatClass(job, TextOutputFormat.class);
    job.setReducerClass(Match.class);
    types(job, Text.class, Text.class);
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Join(), args));
  }
}
