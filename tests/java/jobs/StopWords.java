package jobs;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.chain.ChainMapper;
import org.apache.hadoop.util.ToolRunner;

/** Word count without the words of a cached file, a -files file and an -archives archive. */
public class StopWords extends Driver {
  public static class Skip extends Mapper<Text, IntWritable, Text, IntWritable> {
    private final Set<String> skipped = new HashSet<>();

    @Override
    @SuppressWarnings("deprecation")
    protected void setup(Context context) throws IOException {
      for (Path local : context.getLocalCacheFiles()) {
        File file = new File(local.toUri().getPath());
        skipped.addAll(file.isFile() ? Files.readAllLines(file.toPath()) : List.of());
      }
      skipped.addAll(Files.readAllLines(new File("lists/more.txt").toPath()));
      context.getCounter("Cache", "linked").increment(new File("cached").isFile() ? 1 : 0);
    }

    @Override
    public void map(Text word, IntWritable one, Context context) throws IOException, InterruptedException {
      if (!skipped.contains(word.toString())) {
        context.write(word, one);
      }
    }
  }

  @Override
  protected void configure(Job job, String[] args) throws Exception {
    job.addCacheFile(new URI(args[0] + "#cached"));
    ChainMapper.addMapper(job, WordCount.Tokenizer.class, Object.class, Text.class, Text.class, IntWritable.class, new Configuration(false));
    ChainMapper.addMapper(job, Skip.class, Text.class, IntWritable.class, Text.class, IntWritable.class, new Configuration(false));
    job.setReducerClass(WordCount.Sum.class);
    types(job, Text.class, IntWritable.class);
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new StopWords(), args));
  }
}
