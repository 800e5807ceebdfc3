import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Writes and reads through each URL that it is given, on Hadoop's defaults. It then prints "ready",
 * and when stdin ends tries each again, on the connections that it has.
 */
public final class TokenClient {
  private TokenClient() {}

  public static void main(String[] urls) throws IOException {
    List<FileSystem> systems = new ArrayList<>();
    for (String url : urls) {
      systems.add(FileSystem.get(URI.create(url), new Configuration()));
    }
    systems.forEach(TokenClient::use);
    System.out.println("ready");
    System.in.readAllBytes();
    systems.forEach(TokenClient::use);
  }

  private static void use(FileSystem fs) {
    Path path = new Path("/user/ada/" + fs.getScheme());
    String outcome;
    try {
      try (var out = fs.create(path)) {
        out.writeBytes("written");
        if (fs.getScheme().equals("hdfs")) {
          // The length of an open file comes from a datanode, which asks for the block's token.
          out.hflush();
          out.writeBytes(" and " + read(fs, path));
        }
      }
      outcome = read(fs, path) + " by " + fs.getFileStatus(path).getOwner();
    } catch (IOException refusal) {
      outcome = refusal.getMessage();
    }
    System.out.println(fs.getScheme() + ": " + outcome);
  }

  private static String read(FileSystem fs, Path path) throws IOException {
    try (var in = fs.open(path)) {
      return new String(in.readAllBytes(), StandardCharsets.UTF_8);
    }
  }
}
