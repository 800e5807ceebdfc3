package jobs;

import java.io.IOException;
import java.util.Set;
import java.util.TreeSet;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.MarkableIterator;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.util.ToolRunner;

/** The files in which each word occurs. The reducer reads its values twice. */
public class InvertedIndex extends Driver {
  public static class Locate extends Mapper<Object, Text, Text, Text> {
    @Override
    public void map(Object key, Text line, Context context) throws IOException, InterruptedException {
      Text file = new Text(((FileSplit) context.getInputSplit()).getPath().getName());
      for (String word : line.toString().split(" ")) {
        context.write(new Text(word), file);
      }
    }
  }

  public static class Gather extends Reducer<Text, Text, Text, Text> {
    @Override
    public void reduce(Text word, Iterable<Text> values, Context context) throws IOException, InterruptedException {
      MarkableIterator<Text> files = new MarkableIterator<>(values.iterator());
      Set<String> names = new TreeSet<>();
      files.mark();
      files.forEachRemaining(file -> names.add(file.toString()));
      files.reset();
      int count = 0;
      for (; files.hasNext(); files.next()) {
        count++;
      }
      context.write(word, new Text(count + " in " + names));
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    job.setMapperClass(Locate.class);
    job.setReducerClass(Gather.class);
    types(job, Text.class, Text.class);
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new InvertedIndex(), args));
  }
}
