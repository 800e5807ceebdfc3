import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.URI;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Objects;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileChecksum;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Uses a file system as applications do. Arguments: move|flush|checksums URL */
public final class JavaClient {
  private static final int MIB = 1 << 20;

  private JavaClient() {}

  public static void main(String[] args) throws IOException {
    FileSystem fs = FileSystem.get(URI.create(args[1]), new Configuration());
    switch (args[0]) {
      case "move" -> move(fs);
      case "flush" -> flush(fs);
      case "checksums" -> checksums(fs);
      default -> throw new IllegalArgumentException(args[0]);
    }
  }

  /** Moves the files of /given to /moved, writing each in two halves. */
  private static void move(FileSystem fs) throws IOException {
    Path given = new Path("/given");
    expect(true, fs.mkdirs(new Path("/moved")));
    for (FileStatus status : fs.listStatus(given)) {
      byte[] content = read(fs, status.getPath());
      int half = content.length / 2;
      byte[] tail = new byte[content.length - half];
      try (FSDataInputStream in = fs.open(status.getPath())) {
        in.readFully(half, tail);
      }
      expect(status.getLen(), (long) content.length);
      expect(Arrays.copyOfRange(content, half, content.length), tail);

      Path partial = new Path("/moved", status.getPath().getName() + ".partial");
      try (FSDataOutputStream out = fs.create(partial, false, 4096, (short) 3, MIB)) {
        out.write(content, 0, half);
      }
      try (FSDataOutputStream out = fs.append(partial)) {
        out.write(tail);
      }
      expect(true, fs.rename(partial, new Path("/moved", status.getPath().getName())));
    }
    expect(true, fs.delete(given, true));
  }

  /** Writes /log a line at a time, and reads it while it is open. */
  private static void flush(FileSystem fs) throws IOException {
    Path log = new Path("/log");
    try (FSDataOutputStream out = fs.create(log)) {
      out.writeBytes("one\n");
      out.hflush();
      expect("one\n", new String(read(fs, log), UTF_8));
      out.writeBytes("two\n");
      out.hsync();
      expect("one\ntwo\n", new String(read(fs, log), UTF_8));
    }
    try (FSDataOutputStream out = fs.append(log)) {
      out.writeBytes("three\n");
      out.hflush();
      expect("one\ntwo\nthree\n", new String(read(fs, log), UTF_8));
      out.writeBytes("four\n");
    }
    expect((short) 3, fs.getFileStatus(log).getReplication());
  }

  /** Prints both kinds of checksum for sizes on and beside the edges of chunks and blocks. */
  private static void checksums(FileSystem fs) throws IOException {
    Configuration composite = new Configuration();
    composite.set("dfs.checksum.combine.mode", "COMPOSITE_CRC");
    FileSystem compositeFs = FileSystem.newInstance(fs.getUri(), composite);
    for (int size : new int[] {0, 1, 512, 513, MIB, MIB + 1, 3 * MIB - 7, 5 * MIB}) {
      byte[] content = new byte[size];
      new Random(size).nextBytes(content);
      Path file = new Path("/checksums/" + size);
      // The append makes the datanode work out the CRC of a chunk that it got in two pieces.
      try (FSDataOutputStream out = fs.create(file, true, 4096, (short) 1, MIB)) {
        out.write(content, 0, size / 3);
      }
      try (FSDataOutputStream out = fs.append(file)) {
        out.write(content, size / 3, size - size / 3);
      }
      print("MD5MD5CRC", size, fs.getFileChecksum(file));
      print("COMPOSITE_CRC", size, compositeFs.getFileChecksum(file));
    }
  }

  private static void print(String mode, int size, FileChecksum checksum) {
    String bytes = HexFormat.of().formatHex(checksum.getBytes());
    System.out.println(mode + " " + size + " " + checksum.getAlgorithmName() + " " + bytes);
  }

  private static byte[] read(FileSystem fs, Path path) throws IOException {
    try (FSDataInputStream in = fs.open(path)) {
      return in.readAllBytes();
    }
  }

  private static void expect(Object expected, Object actual) {
    if (!Objects.deepEquals(expected, actual)) {
      throw new AssertionError("expected " + expected + " but got " + actual);
    }
  }
}
