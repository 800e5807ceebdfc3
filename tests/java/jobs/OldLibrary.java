package jobs;

import java.io.IOException;
import java.util.Iterator;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reducer;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.RunningJob;
import org.apache.hadoop.mapred.TextOutputFormat;
import org.apache.hadoop.mapred.lib.ChainMapper;
import org.apache.hadoop.mapred.lib.MultipleOutputs;
import org.apache.hadoop.mapred.lib.TokenCountMapper;

/** A driver of Hadoop 0.20's day: it names a jobtracker, chains mappers, and has named outputs. */
public class OldLibrary {
  public static class Source extends MapReduceBase implements Mapper<Object, Text, Text, Text> {
    private String file;

    @Override
    public void configure(JobConf conf) {
      file = new Path(conf.get("map.input.file")).getName();
    }

    @Override
    public void map(Object key, Text line, OutputCollector<Text, Text> out, Reporter reporter) throws IOException {
      reporter.incrCounter("Lines", file, 1);
      out.collect(new Text("k"), new Text(line + " " + file));
    }
  }

  public static class Split extends MapReduceBase implements Reducer<Text, LongWritable, Text, LongWritable> {
    private MultipleOutputs outputs;

    @Override
    public void configure(JobConf conf) {
      outputs = new MultipleOutputs(conf);
    }

    @Override
    @SuppressWarnings("unchecked")
    public void reduce(Text word, Iterator<LongWritable> ones, OutputCollector<Text, LongWritable> out, Reporter reporter)
        throws IOException {
      long count = 0;
      while (ones.hasNext()) {
        count += ones.next().get();
      }
      (count > 100 ? outputs.getCollector("common", reporter) : out).collect(word, new LongWritable(count));
    }

    @Override
    public void close() throws IOException {
      outputs.close();
    }
  }

  @SuppressWarnings("unchecked")
  public static void main(String[] args) throws IOException {
    JobConf conf = new JobConf(OldLibrary.class);
    conf.set("mapred.job.tracker", "localhost:9001");
    ChainMapper.addMapper(conf, Source.class, Object.class, Text.class, Text.class, Text.class, true, new JobConf(false));
    ChainMapper.addMapper(conf, (Class<? extends Mapper<Text, Text, Text, LongWritable>>) (Class<?>) TokenCountMapper.class,
        Text.class, Text.class, Text.class, LongWritable.class, true, new JobConf(false));
    conf.setReducerClass(Split.class);
    MultipleOutputs.addNamedOutput(conf, "common", TextOutputFormat.class, Text.class, LongWritable.class);
    FileInputFormat.setInputPaths(conf, args[0]);
    FileOutputFormat.setOutputPath(conf, new Path(args[1]));
    RunningJob job = JobClient.runJob(conf);
    System.out.println("lines of a.txt: " + job.getCounters().findCounter("Lines", "a.txt").getValue());
  }
}
