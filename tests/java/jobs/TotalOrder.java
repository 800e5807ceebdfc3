package jobs;

import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.MapFile;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.MapFileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat;
import org.apache.hadoop.mapreduce.lib.partition.InputSampler;
import org.apache.hadoop.mapreduce.lib.partition.TotalOrderPartitioner;
import org.apache.hadoop.util.ToolRunner;

/** Chains two jobs: counts into a SequenceFile, then a sampled total order into MapFiles. */
public class TotalOrder extends Driver {
  @Override
  protected void configure(Job job, String[] args) throws Exception {
    job.setInputFormatClass(SequenceFileInputFormat.class);
    job.setOutputFormatClass(MapFileOutputFormat.class);
    job.setPartitionerClass(TotalOrderPartitioner.class);
    job.setNumReduceTasks(3);
    types(job, Text.class, IntWritable.class);
    TotalOrderPartitioner.setPartitionFile(job.getConfiguration(), new Path(args[1], "cuts"));
    InputSampler.writePartitionFile(job, new InputSampler.IntervalSampler<Text, IntWritable>(0.2));
  }

  @Override
  public int run(String[] args) throws Exception {
    Path counts = new Path(args[1], "counts");
    Job count = WordCount.counting(job(args[0], counts.toString()));
    count.setOutputFormatClass(SequenceFileOutputFormat.class);
    SequenceFileOutputFormat.setOutputCompressionType(count, SequenceFile.CompressionType.BLOCK);
    count.waitForCompletion(false);
    Job sort = job(counts.toString(), args[1] + "/sorted");
    configure(sort, args);
    sort.waitForCompletion(true);
    counts.getFileSystem(getConf()).delete(counts, true);

    for (int part = 0; part < 3; part++) {
      try (MapFile.Reader reader = new MapFile.Reader(new Path(args[1], "sorted/part-r-0000" + part), getConf())) {
        Text last = new Text();
        reader.finalKey(last);
        System.out.println("part " + part + " ends with hash " + last.hashCode() + ": " + reader.get(last, new IntWritable()));
      }
    }
    return 0;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new TotalOrder(), args));
  }
}
