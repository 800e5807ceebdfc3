package jobs;

import java.io.IOException;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.util.ToolRunner;

/** Counts the stems of words, with a class that is not in the job's jar. */
public class Stems extends Driver {
  public static class Stem extends Mapper<Object, Text, Text, IntWritable> {
    @Override
    public void map(Object key, Text line, Context context) throws IOException, InterruptedException {
      try {
        Object stem = Class.forName("library.Stemmer").getMethod("stem", String.class).invoke(null, line.toString());
        context.write(new Text((String) stem), new IntWritable(1));
      } catch (ReflectiveOperationException missing) {
        throw new IOException(missing);
      }
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    WordCount.counting(job).setMapperClass(Stem.class);
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Stems(), args));
  }
}
