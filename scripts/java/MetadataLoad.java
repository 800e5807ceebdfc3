import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Loads a namenode through the stock client, and prints the best seconds for each kind of call.
 * Arguments: URL CALLS ROUNDS
 */
public final class MetadataLoad {
  private static final int THREADS = 16;
  private static final int FILES_PER_FOLDER = 20;

  /** One call on the file with this number. Says whether the answer was the right one. */
  private interface Call {
    boolean on(int file) throws IOException;
  }

  private MetadataLoad() {}

  public static void main(String[] args) throws Exception {
    FileSystem fs = FileSystem.get(URI.create(args[0]), new Configuration());
    int files = Integer.parseInt(args[1]);

    Map<String, Call> calls = new LinkedHashMap<>();
    calls.put("create", file -> {
      fs.create(path(file, "old"), false).close();
      return true;
    });
    calls.put("stat", file -> fs.getFileStatus(path(file, "old")).isFile());
    calls.put("list", file -> {
      int siblings = Math.min(FILES_PER_FOLDER, files - file + file % FILES_PER_FOLDER);
      return fs.listStatus(path(file, "old").getParent()).length == siblings;
    });
    calls.put("rename", file -> fs.rename(path(file, "old"), path(file, "new")));
    calls.put("delete", file -> fs.delete(path(file, "new"), false));

    Map<String, Double> best = new LinkedHashMap<>();
    for (int round = 0; round < Integer.parseInt(args[2]); round++) {
      for (Map.Entry<String, Call> call : calls.entrySet()) {
        best.merge(call.getKey(), seconds(call.getKey(), call.getValue(), files), Math::min);
      }
    }
    best.forEach((name, seconds) -> System.out.println(name + " " + seconds));
  }

  private static double seconds(String name, Call call, int files)
      throws InterruptedException, ExecutionException {
    List<Callable<Boolean>> tasks = new ArrayList<>();
    for (int index = 0; index < files; index++) {
      int file = index;
      tasks.add(() -> call.on(file));
    }
    ExecutorService threads = Executors.newFixedThreadPool(THREADS);
    long start = System.nanoTime();
    List<Future<Boolean>> answers = threads.invokeAll(tasks);
    double seconds = (System.nanoTime() - start) / 1e9;
    threads.shutdown();
    for (Future<Boolean> answer : answers) {
      if (!answer.get()) {
        throw new IllegalStateException(name + " gave a wrong answer");
      }
    }
    return seconds;
  }

  private static Path path(int file, String name) {
    return new Path("/load/" + file / FILES_PER_FOLDER + "/" + name + file);
  }
}
