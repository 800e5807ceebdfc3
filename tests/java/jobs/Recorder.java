package jobs;

import java.io.File;
import java.io.PrintStream;
import java.nio.file.Files;
import java.util.Arrays;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Runs the cases on Hadoop's local runner, all in this JVM, and keeps what each printed. */
public class Recorder {
  public static void main(String[] args) throws Exception {
    for (String line : Files.readAllLines(new File(args[0]).toPath())) {
      if (line.isEmpty() || line.startsWith("#")) {
        continue;
      }
      String[] words = line.split(" +");
      String[] rest = Arrays.copyOfRange(words, 2, words.length + 1);
      rest[rest.length - 1] = "out/" + words[0];
      Class<?> driver = Class.forName(words[1]);
      try (PrintStream out = new PrintStream("logs/" + words[0] + ".out", "UTF-8");
          PrintStream err = new PrintStream("logs/" + words[0] + ".err", "UTF-8")) {
        System.setOut(out);
        System.setErr(err);
        if (!Tool.class.isAssignableFrom(driver)) {
          driver.getMethod("main", String[].class).invoke(null, (Object) rest);
        } else if (ToolRunner.run((Tool) driver.getConstructor().newInstance(), rest) != 0) {
          System.exit(1);
        }
      }
    }
    System.exit(0);
  }
}
