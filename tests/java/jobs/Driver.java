package jobs;

import java.io.IOException;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;

/** What every driver here starts with: the last argument is the output, and the one before the input. */
public abstract class Driver extends Configured implements Tool {
  protected abstract void configure(Job job, String[] args) throws Exception;

  protected void finished(Job job) throws Exception {}

  protected static void types(Job job, Class<?> key, Class<?> value) {
    job.setOutputKeyClass(key);
    job.setOutputValueClass(value);
  }

  protected Job job(String input, String output) throws IOException {
    Job job = Job.getInstance(getConf(), getClass().getSimpleName());
    job.setJarByClass(getClass());
    FileInputFormat.addInputPath(job, new Path(input));
    FileOutputFormat.setOutputPath(job, new Path(output));
    return job;
  }

  @Override
  public int run(String[] args) throws Exception {
    Job job = job(args[args.length - 2], args[args.length - 1]);
    configure(job, args);
    if (!job.waitForCompletion(true)) {
      return 1;
    }
    finished(job);
    return 0;
  }
}
