import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;

/**
 * Writes files through the stock client, one step for each line of stdin. It answers each with
 * "done" or with what went wrong. Arguments: URL
 */
public final class LogWriter {
  private final DistributedFileSystem fs;
  private FSDataOutputStream out;

  private LogWriter(DistributedFileSystem fs) {
    this.fs = fs;
  }

  public static void main(String[] args) throws IOException {
    var writer = new LogWriter((DistributedFileSystem) FileSystem.get(URI.create(args[0]), new Configuration()));
    var steps = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String step = steps.readLine(); step != null; step = steps.readLine()) {
      try {
        String[] words = step.split(" ");
        writer.take(words[0], words[1]);
        System.out.println("done");
      } catch (IOException error) {
        System.out.println(error.toString().lines().findFirst().orElseThrow());
      }
    }
  }

  private void take(String step, String argument) throws IOException {
    switch (step) {
      case "append" -> out = fs.append(new Path(argument));
      case "hflush" -> {
        out.write(HexFormat.of().parseHex(argument));
        out.hflush();
      }
      case "hsync" -> {
        out.write(HexFormat.of().parseHex(argument));
        out.hsync();
      }
      case "close" -> {
        out.write(HexFormat.of().parseHex(argument));
        out.close();
      }
      case "recover" -> {
        if (!fs.recoverLease(new Path(argument))) {
          throw new IOException("the lease is being recovered");
        }
      }
      default -> throw new IllegalArgumentException(step);
    }
  }
}
