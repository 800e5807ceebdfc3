package jobs;

import java.io.IOException;
import java.util.Iterator;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Partitioner;
import org.apache.hadoop.mapred.Reducer;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** {@link SecondarySort} on the old API. */
public class OldSecondarySort extends Configured implements Tool {
  public static class Parse extends MapReduceBase implements Mapper<Object, Text, Sale, IntWritable> {
    private final Sale sale = new Sale();
    private final IntWritable amount = new IntWritable();

    @Override
    public void map(Object key, Text line, OutputCollector<Sale, IntWritable> out, Reporter reporter) throws IOException {
      amount.set(sale.parse(line).amount);
      out.collect(sale, amount);
    }
  }

  public static class ShopPartitioner extends MapReduceBase implements Partitioner<Sale, IntWritable> {
    @Override
    public int getPartition(Sale sale, IntWritable amount, int partitions) {
      return Math.floorMod(sale.shop.hashCode(), partitions);
    }
  }

  public static class Largest extends MapReduceBase implements Reducer<Sale, IntWritable, Text, IntWritable> {
    @Override
    public void reduce(Sale sale, Iterator<IntWritable> amounts, OutputCollector<Text, IntWritable> out, Reporter reporter)
        throws IOException {
      for (int rank = 0; rank < 3 && amounts.hasNext(); rank++) {
        out.collect(sale.shop, amounts.next());
      }
    }
  }

  @Override
  public int run(String[] args) throws IOException {
    JobConf conf = new JobConf(getConf(), OldSecondarySort.class);
    conf.setMapperClass(Parse.class);
    conf.setPartitionerClass(ShopPartitioner.class);
    conf.setOutputValueGroupingComparator(Sale.ByShop.class);
    conf.setReducerClass(Largest.class);
    conf.setOutputKeyClass(Sale.class);
    conf.setOutputValueClass(IntWritable.class);
    FileInputFormat.setInputPaths(conf, args[0]);
    FileOutputFormat.setOutputPath(conf, new Path(args[1]));
    JobClient.runJob(conf);
    return 0;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new OldSecondarySort(), args));
  }
}
