package jobs;

import java.io.IOException;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.util.ToolRunner;

/** Keeps the large sales, with no reducers, and reads its own counters. */
public class Filter extends Driver {
  enum Sales { KEPT, DROPPED }

  public static class Keep extends Mapper<Object, Text, Text, NullWritable> {
    @Override
    public void map(Object key, Text line, Context context) throws IOException, InterruptedException {
      boolean kept = new Sale().parse(line).amount >= context.getConfiguration().getInt("least", 0);
      context.getCounter(kept ? Sales.KEPT : Sales.DROPPED).increment(1);
      if (kept) {
        context.write(line, NullWritable.get());
      }
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    job.setMapperClass(Keep.class);
    job.setNumReduceTasks(0);
  }

  @Override
  protected void finished(Job job) throws IOException {
    System.out.println("kept " + job.getCounters().findCounter(Sales.KEPT).getValue()
        + " of " + job.getCounters().findCounter(TaskCounter.MAP_INPUT_RECORDS).getValue());
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Filter(), args));
  }
}
