import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URI;
import java.util.zip.CRC32;
import java.util.zip.CheckedOutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Writes a local file through the stock client and reads it back, and prints the best seconds of
 * each. Arguments: URL FILE ROUNDS
 */
public final class StreamLoad {
  private static final Path STORED = new Path("/stream");

  private StreamLoad() {}

  public static void main(String[] args) throws IOException {
    FileSystem fs = FileSystem.get(URI.create(args[0]), new Configuration());
    double write = Double.MAX_VALUE;
    double read = Double.MAX_VALUE;
    for (int round = 0; round < Integer.parseInt(args[2]); round++) {
      fs.delete(STORED, false);
      write = Math.min(write, seconds(new FileInputStream(args[1]), fs.create(STORED)));
      read = Math.min(read, seconds(fs.open(STORED), OutputStream.nullOutputStream()));
    }
    if (crc(fs.open(STORED)) != crc(new FileInputStream(args[1]))) {
      throw new IOException("what was read is not what was written");
    }
    System.out.println("write " + write + "\nread " + read);
  }

  private static double seconds(InputStream from, OutputStream to) throws IOException {
    long start = System.nanoTime();
    byte[] buffer = new byte[1 << 20];
    try (from; to) {
      for (int length; (length = from.read(buffer)) >= 0; ) {
        to.write(buffer, 0, length);
      }
    }
    return (System.nanoTime() - start) / 1e9;
  }

  private static long crc(InputStream from) throws IOException {
    CRC32 crc = new CRC32();
    seconds(from, new CheckedOutputStream(OutputStream.nullOutputStream(), crc));
    return crc.getValue();
  }
}
