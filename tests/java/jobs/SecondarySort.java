package jobs;

import java.io.IOException;
import java.util.Iterator;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.util.ToolRunner;

/** Each shop's three largest sales, by a secondary sort. */
public class SecondarySort extends Driver {
  public static class Parse extends Mapper<Object, Text, Sale, IntWritable> {
    private final Sale sale = new Sale();
    private final IntWritable amount = new IntWritable();

    @Override
    public void map(Object key, Text line, Context context) throws IOException, InterruptedException {
      amount.set(sale.parse(line).amount);
      context.write(sale, amount);
    }
  }

  public static class ShopPartitioner extends Partitioner<Sale, IntWritable> {
    @Override
    public int getPartition(Sale sale, IntWritable amount, int partitions) {
      return Math.floorMod(sale.shop.hashCode(), partitions);
    }
  }

  public static class Largest extends Reducer<Sale, IntWritable, Text, IntWritable> {
    @Override
    public void reduce(Sale sale, Iterable<IntWritable> amounts, Context context) throws IOException, InterruptedException {
      Iterator<IntWritable> next = amounts.iterator();
      for (int rank = 0; rank < 3 && next.hasNext(); rank++) {
        context.write(sale.shop, next.next());
      }
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    job.setMapperClass(Parse.class);
    job.setPartitionerClass(ShopPartitioner.class);
    job.setGroupingComparatorClass(Sale.ByShop.class);
    job.setReducerClass(Largest.class);
    types(job, Sale.class, IntWritable.class);
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new SecondarySort(), args));
  }
}
