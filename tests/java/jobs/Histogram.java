package jobs;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.lib.jobcontrol.ControlledJob;
import org.apache.hadoop.mapreduce.lib.jobcontrol.JobControl;
import org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.apache.hadoop.util.ToolRunner;

/** Two jobs under JobControl: counts into a SequenceFile, then their histogram from the largest. */
public class Histogram extends Driver {
  public static class Invert extends Mapper<Text, IntWritable, LongWritable, IntWritable> {
    @Override
    public void map(Text word, IntWritable count, Context context) throws IOException, InterruptedException {
      context.write(new LongWritable(count.get()), new IntWritable(1));
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    job.setInputFormatClass(SequenceFileInputFormat.class);
    job.setMapperClass(Invert.class);
    job.setSortComparatorClass(LongWritable.DecreasingComparator.class);
    job.setReducerClass(IntSumReducer.class);
    types(job, LongWritable.class, IntWritable.class);
  }

  @Override
  public int run(String[] args) throws Exception {
    Job count = WordCount.counting(job(args[0], args[1] + "/counts"));
    count.setOutputFormatClass(SequenceFileOutputFormat.class);
    Job invert = job(args[1] + "/counts", args[1] + "/histogram");
    configure(invert, args);
    ControlledJob first = new ControlledJob(count, null);
    JobControl control = new JobControl("histogram");
    control.addJobCollection(List.of(first, new ControlledJob(invert, List.of(first))));
    Thread thread = new Thread(control);
    thread.setDaemon(true);
    thread.start();
    while (!control.allFinished()) {
      Thread.sleep(20);
    }
    control.stop();
    System.out.println("words: " + invert.getCounters().findCounter(TaskCounter.MAP_INPUT_RECORDS).getValue());
    return control.getFailedJobList().size();
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Histogram(), args));
  }
}
