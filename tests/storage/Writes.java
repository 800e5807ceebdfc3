import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Drives Apache's client, one step for each line of stdin, and answers each with a line.
 *
 * <p>The arguments are the file system's URI and a local file. Whatever is written to a path is
 * the next part of that file.
 */
public final class Writes {
  private final FileSystem fs;
  private final byte[] content;
  private Path path;
  private FSDataOutputStream out;
  private int length;

  private Writes(FileSystem fs, byte[] content) {
    this.fs = fs;
    this.content = content;
  }

  public static void main(String[] args) throws IOException {
    FileSystem fs = new Path(args[0]).getFileSystem(new Configuration());
    Writes writes = new Writes(fs, Files.readAllBytes(java.nio.file.Path.of(args[1])));
    var steps = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String step = steps.readLine(); step != null; step = steps.readLine()) {
      writes.take(step.split(" "));
      System.out.println("done");
    }
  }

  private void take(String[] step) throws IOException {
    switch (step[0]) {
      case "create" -> {
        path = new Path(step[1]);
        out = fs.create(path, true, 4096, (short) 3, 1 << 20);
        length = 0;
      }
      case "append" -> out = fs.append(path);
      case "write" -> {
        int bytes = Integer.parseInt(step[1]);
        out.write(content, length, bytes);
        length += bytes;
      }
      case "hflush" -> out.hflush();
      case "hsync" -> out.hsync();
      case "close" -> out.close();
      case "check" -> check();
      default -> throw new IllegalArgumentException(step[0]);
    }
  }

  /** Reads the file from its start, and its second half by position. */
  private void check() throws IOException {
    try (FSDataInputStream in = fs.open(path)) {
      byte[] half = new byte[length - length / 2];
      in.readFully(length / 2, half);
      if (!Arrays.equals(in.readAllBytes(), Arrays.copyOf(content, length))
          || !Arrays.equals(half, Arrays.copyOfRange(content, length / 2, length))) {
        throw new IOException(path + " has other bytes");
      }
    }
  }
}
