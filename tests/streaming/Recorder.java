import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/** Runs the cases in {@code args[0]} on Apache's local runner, and writes {@code args[1]}. */
public final class Recorder extends StreamJob {
  private static final List<TaskCounter> COUNTERS =
      List.of(
          TaskCounter.MAP_INPUT_RECORDS,
          TaskCounter.MAP_OUTPUT_RECORDS,
          TaskCounter.REDUCE_OUTPUT_RECORDS);

  private Recorder() {}

  public static void main(String[] args) throws Exception {
    String[] cases = Files.readString(Path.of(args[0])).split("\n= ");
    StringBuilder transcript = new StringBuilder();
    for (int index = 1; index < cases.length; index++) {
      List<String> lines = cases[index].strip().lines().toList();
      transcript.append("= ").append(lines.get(0)).append('\n');
      new Recorder().record(lines.subList(1, lines.size()), "out-" + index, transcript);
    }
    Files.writeString(Path.of(args[1]), transcript);
    System.exit(0);
  }

  private void record(List<String> options, String output, StringBuilder transcript)
      throws Exception {
    List<String> args = new ArrayList<>();
    options.forEach(option -> args.addAll(List.of(option.split(" ", 2))));
    args.addAll(List.of("-output", output));
    Configuration conf = new Configuration();
    conf.set("hadoop.tmp.dir", new File("tmp").getAbsolutePath());
    conf.setInt("mapreduce.client.progressmonitor.pollinterval", 10);
    conf.setInt("mapreduce.task.io.sort.mb", 2);
    int exit;
    try {
      exit = ToolRunner.run(conf, this, args.toArray(String[]::new));
    } catch (IOException | RuntimeException uncaught) {
      // What the JVM exits with when main throws.
      exit = 1;
    }
    transcript.append("exit ").append(exit).append('\n');
    if (exit != 0) {
      return;
    }
    Counters counters = running_.getCounters();
    for (TaskCounter name : COUNTERS) {
      describe(counters.findCounter(name), transcript);
    }
    counters.getGroup("app").forEach(counter -> describe(counter, transcript));
    for (String name : List.of(new File(output).list()).stream().sorted().toList()) {
      if (!name.endsWith(".crc")) {
        transcript.append(name).append('\n');
        for (String line : text(output + "/" + name).split("(?<=\n)")) {
          transcript.append(line.isEmpty() ? "" : "  " + escape(line) + "\n");
        }
      }
    }
  }

  private static void describe(Counters.Counter counter, StringBuilder transcript) {
    if (counter.getValue() != 0) {
      transcript.append(counter.getDisplayName() + "=" + counter.getValue() + "\n");
    }
  }

  /** What {@code -text} prints, a char for each byte. */
  private static String text(String file) throws Exception {
    PrintStream stdout = System.out;
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    System.setOut(new PrintStream(bytes));
    if (new FsShell(new Configuration()).run(new String[] {"-text", file}) != 0) {
      throw new IOException("cannot read " + file);
    }
    System.setOut(stdout);
    return bytes.toString(StandardCharsets.ISO_8859_1);
  }

  /** As Rust's {@code escape_ascii}. */
  private static String escape(String line) {
    StringBuilder escaped = new StringBuilder();
    for (char c : line.toCharArray()) {
      int named = "\t\r\n\\'\"".indexOf(c);
      if (named >= 0) {
        escaped.append('\\').append("trn\\'\"".charAt(named));
      } else {
        escaped.append(c < ' ' || c > '~' ? String.format("\\x%02x", (int) c) : c);
      }
    }
    return escaped.toString();
  }
}
