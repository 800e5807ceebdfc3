import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.BooleanWritable;
import org.apache.hadoop.io.ByteWritable;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.FloatWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.ShortWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.VIntWritable;
import org.apache.hadoop.io.VLongWritable;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapred.FileSplit;
import org.apache.hadoop.mapred.SequenceFileRecordReader;

/**
 * Apache Hadoop's side of the format tests. {@code record DIR} writes the files that Howdah must
 * read; {@code read FILE...} writes what Hadoop finds in each file to {@code FILE.txt}.
 */
public final class Formats {
  private static final Configuration CONF = new Configuration();
  // Hadoop's zstd needs a native library that its jars do not have.
  private static final List<String> CODECS = List.of("gzip", "default", "bzip2", "lz4", "snappy");
  private static final int SPLIT_BYTES = 70_000;

  private Formats() {}

  public static void main(String[] args) throws Exception {
    CONF.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
    if (args[0].equals("record")) {
      record(Path.of(args[1]));
    } else {
      for (String file : List.of(args).subList(1, args.length)) {
        read(file);
      }
    }
  }

  private static void record(Path dir) throws Exception {
    recordSequenceFile(dir.resolve("none.seq"), CompressionType.NONE, null);
    for (String name : CODECS) {
      CompressionCodec codec = new CompressionCodecFactory(CONF).getCodecByName(name);
      Path text = dir.resolve("text" + codec.getDefaultExtension());
      try (OutputStream out = codec.createOutputStream(Files.newOutputStream(text))) {
        // A write larger than the codec's buffer makes one block of several chunks.
        out.write("first\n".getBytes(StandardCharsets.UTF_8));
        out.write("again\n".repeat(50_000).getBytes(StandardCharsets.UTF_8));
        out.write("last\n".getBytes(StandardCharsets.UTF_8));
      }
      recordSequenceFile(dir.resolve("record-" + name + ".seq"), CompressionType.RECORD, codec);
      recordSequenceFile(dir.resolve("block-" + name + ".seq"), CompressionType.BLOCK, codec);
    }
    List<String> rows = new ArrayList<>();
    for (Writable writable : writables()) {
      ByteArrayOutputStream out = new ByteArrayOutputStream();
      writable.write(new DataOutputStream(out));
      String bytes = HexFormat.ofDelimiter(" ").formatHex(out.toByteArray());
      rows.add(writable.getClass().getName() + "|" + bytes + "|" + writable);
    }
    Files.write(dir.resolve("writables.txt"), rows);
  }

  private static void recordSequenceFile(Path file, CompressionType type, CompressionCodec codec)
      throws Exception {
    SequenceFile.Metadata metadata = new SequenceFile.Metadata();
    metadata.set(new Text("made by"), new Text("Hadoop"));
    Field marker = SequenceFile.Writer.class.getDeclaredField("sync");
    marker.setAccessible(true);
    String random;
    try (SequenceFile.Writer writer =
        SequenceFile.createWriter(
            CONF,
            SequenceFile.Writer.file(new org.apache.hadoop.fs.Path(file.toUri())),
            SequenceFile.Writer.keyClass(IntWritable.class),
            SequenceFile.Writer.valueClass(Text.class),
            SequenceFile.Writer.metadata(metadata),
            SequenceFile.Writer.compression(type, codec))) {
      random = new String((byte[]) marker.get(writer), StandardCharsets.ISO_8859_1);
      for (int number = 0; number < 10; number++) {
        writer.append(new IntWritable(number), new Text("é".repeat(number * number)));
        if (number % 3 == 0) {
          writer.sync();
        }
      }
    }
    // With a fixed marker, a new recording differs only if Hadoop does.
    String bytes = Files.readString(file, StandardCharsets.ISO_8859_1);
    Files.writeString(file, bytes.replace(random, "<a fixed marker>"), StandardCharsets.ISO_8859_1);
  }

  private static List<Writable> writables() {
    List<Writable> all = new ArrayList<>();
    all.addAll(List.of(NullWritable.get(), new BooleanWritable(true), new BooleanWritable(false)));
    all.addAll(List.of(new BytesWritable(), new BytesWritable(new byte[] {0, 10, -1})));
    all.addAll(List.of(new ByteWritable((byte) -3), new ShortWritable((short) -300)));
    all.addAll(List.of(new IntWritable(-70_000), new LongWritable(1L << 40)));
    all.add(new VIntWritable(Integer.MIN_VALUE));
    Stream.of("", "naïve", "x".repeat(130)).forEach(text -> all.add(new Text(text)));
    LongStream.of(0, 127, 128, 255, 256, -112, -113, -256, -257, Long.MAX_VALUE, Long.MIN_VALUE)
        .forEach(number -> all.add(new VLongWritable(number)));
    DoubleStream.of(0, -0.0, 1, 0.1, 0.001, 0.0009, 9_999_999, 1e7, -1.25e-7, 12_345_678, 1 / 3.0)
        .forEach(x -> all.addAll(List.of(new DoubleWritable(x), new FloatWritable((float) x))));
    DoubleStream.of(Double.MIN_VALUE, Double.MAX_VALUE, Double.NaN, Double.NEGATIVE_INFINITY)
        .forEach(x -> all.add(new DoubleWritable(x)));
    all.add(new FloatWritable(Float.MIN_VALUE));
    return all;
  }

  private static void read(String file) throws IOException {
    org.apache.hadoop.fs.Path path = new org.apache.hadoop.fs.Path(file);
    CompressionCodec codec = new CompressionCodecFactory(CONF).getCodec(path);
    try (OutputStream out = Files.newOutputStream(Path.of(file + ".txt"))) {
      if (codec != null) {
        try (InputStream in = codec.createInputStream(Files.newInputStream(Path.of(file)))) {
          in.transferTo(out);
        }
        return;
      }
      for (long start = 0; start < Files.size(Path.of(file)); start += SPLIT_BYTES) {
        FileSplit split = new FileSplit(path, start, SPLIT_BYTES, new String[0]);
        try (var reader = new SequenceFileRecordReader<Writable, Writable>(CONF, split)) {
          Writable key = reader.createKey();
          Writable value = reader.createValue();
          while (reader.next(key, value)) {
            out.write((key + "\t" + value + "\n").getBytes(StandardCharsets.UTF_8));
          }
        }
      }
    }
  }
}
