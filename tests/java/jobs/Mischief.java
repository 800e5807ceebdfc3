package jobs;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.fs.FsUrlStreamHandlerFactory;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.NLineInputFormat;
import org.apache.hadoop.util.ToolRunner;

/** A map that does whatever its line of input says, most of it ill-advised. */
public class Mischief extends Driver {
  private static int tasks;

  public static class Obey extends Mapper<Object, Text, Text, NullWritable> {
    @Override
    public void map(Object key, Text line, Context context) throws IOException, InterruptedException {
      boolean first = context.getTaskAttemptID().getId() == 0;
      List<long[]> hoard = new ArrayList<>();
      System.out.println("out: " + line);
      System.err.println("err: " + line);
      switch (line.toString()) {
        case "throw" -> Integer.parseInt("seven");
        case "exit" -> System.exit(first ? 0 : 3);
        case "exit once" -> {
          if (first) {
            System.exit(0);
          }
        }
        case "hoard" -> {
          while (true) {
            hoard.add(new long[1 << 16]);
          }
        }
        case "url" -> URL.setURLStreamHandlerFactory(new FsUrlStreamHandlerFactory());
        case "counters" -> {
          for (int name = 0; name < 200; name++) {
            context.getCounter("many", "c" + name).increment(1);
          }
        }
        case "hang" -> Thread.sleep(Long.MAX_VALUE);
        // Only a backup, after the jobtracker has restarted, gets through.
        case "straggle" -> {
          if (context.getTaskAttemptID().getId() <= 1000) {
            Thread.sleep(Long.MAX_VALUE);
          }
          context.write(line, NullWritable.get());
        }
        case "thread" -> new Thread(() -> {
          while (true) {
            java.util.concurrent.locks.LockSupport.park();
          }
        }, "leftover").start();
        case "look" -> {
          boolean thread = Thread.getAllStackTraces().keySet().stream().anyMatch(it -> it.getName().equals("leftover"));
          context.write(new Text("tasks=" + tasks++ + " thread=" + thread
              + " file=" + !new File("litter").createNewFile()
              + " property=" + System.setProperty("litter", "set")
              + " jvm=" + ProcessHandle.current().pid()), NullWritable.get());
        }
        default -> context.write(line, NullWritable.get());
      }
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    job.setInputFormatClass(NLineInputFormat.class);
    job.setMapperClass(Obey.class);
    job.setNumReduceTasks(0);
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Mischief(), args));
  }
}
