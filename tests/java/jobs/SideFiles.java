package jobs;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.CombineTextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.ToolRunner;

/** Word count whose reducers write files of their own, straight into the output and beside their parts. */
public class SideFiles extends Driver {
  public static class Summary extends WordCount.Sum {
    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      long groups = context.getCounter(TaskCounter.REDUCE_INPUT_GROUPS).getValue();
      for (Path file : List.of(new Path(FileOutputFormat.getOutputPath(context), "direct"),
          new Path(FileOutputFormat.getWorkOutputPath(context), "committed"))) {
        try (FSDataOutputStream out = FileSystem.get(context.getConfiguration()).create(file)) {
          out.writeBytes(groups + " words\n");
        }
      }
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    WordCount.counting(job).setReducerClass(Summary.class);
    job.setInputFormatClass(CombineTextInputFormat.class);
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new SideFiles(), args));
  }
}
