package howdah;

import java.io.BufferedOutputStream;
import java.io.EOFException;
import java.io.File;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.MRJobConfig;

/** A worker's JVM: it runs the attempts that arrive on its standard input, one at a time. */
public final class TaskJvm {
  private static final long REPORT_MILLIS = 200;

  private final Link link =
      new Link(new FileInputStream(FileDescriptor.in), new FileOutputStream(FileDescriptor.in));
  /** That of the running attempt. */
  private TaskReporter reporter;

  /** What the worker asks for. {@code settings} are keys and values in turn. */
  record Order(String attempt, String logDir, String scratchDir, List<String> classPath,
      List<String> settings, Input split) {}

  private TaskJvm() {}

  /** Runs until the worker closes the socket. */
  public static void main(String[] args) throws IOException {
    System.setIn(InputStream.nullInputStream());
    PrintStream lastWords = System.err;
    Runtime.getRuntime().addShutdownHook(new Thread(() -> lastWords.print(Failures.describeExit())));
    // So that a task's own `new Configuration()` finds the cluster.
    Configuration.addDefaultResource(MRJobConfig.JOB_CONF_FILE);
    TaskJvm jvm = new TaskJvm();
    Thread reporting = new Thread(jvm::report, "progress");
    reporting.setDaemon(true);
    reporting.start();
    try {
      while (true) {
        Input in = new Input();
        jvm.link.receive(in);
        jvm.run(new Order(in.string(), in.string(), in.string(), in.strings(), in.strings(), in.blob()));
      }
    } catch (EOFException closed) {
      Runtime.getRuntime().halt(0);
    }
  }

  private void run(Order order) throws IOException {
    try (PrintStream out = log(order, "stdout"); PrintStream err = log(order, "stderr")) {
      System.setOut(out);
      System.setErr(err);
      try {
        Isolation isolation = new Isolation(order.classPath());
        TaskReporter own = new TaskReporter();
        synchronized (this) {
          reporter = own;
        }
        new Attempt(order, link, own).run();
        end(Link.Tag.DONE, Link.message().flag(isolation.restore()));
      } catch (Throwable failure) {
        failure.printStackTrace();
        end(Link.Tag.FAILED, Link.message().string(Failures.describe(failure)).flag(Failures.isFatal(failure)));
      }
    }
  }

  private synchronized void end(Link.Tag tag, Output message) throws IOException {
    System.out.flush();
    System.err.flush();
    if (reporter != null) {
      link.send(Link.Tag.PROGRESS, reporter.message());
    }
    reporter = null;
    link.send(tag, message);
  }

  private synchronized void report() {
    try {
      while (true) {
        wait(REPORT_MILLIS);
        try {
          if (reporter != null && reporter.takeAdvanced()) {
            link.send(Link.Tag.PROGRESS, reporter.message());
          }
        } catch (java.util.ConcurrentModificationException | OutOfMemoryError error) {
          // The task has made a counter or filled the heap meanwhile. The next report will do.
          reporter.progress();
        }
      }
    } catch (IOException | InterruptedException workerHasGone) {
      Runtime.getRuntime().halt(1);
    }
  }

  private static PrintStream log(Order order, String name) throws IOException {
    FileOutputStream file = new FileOutputStream(new File(order.logDir(), name), true);
    return new PrintStream(new BufferedOutputStream(file), true, StandardCharsets.UTF_8);
  }
}
