package howdah;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.io.Text;

/** Explains what went wrong in the user's code, in the user's own frames. */
final class Failures {
  private static final int MAX_FRAMES = 12;
  /** A class file's version is this much more than its Java's. */
  private static final int VERSION_OFFSET = 44;
  /** Hadoop's readers of lines, and those that wrap them. Others may put any bytes in a Text. */
  private static final Pattern TEXT_READER =
      Pattern.compile("org\\.apache\\.hadoop\\.mapred.*(Line|Delegating|CombineFile)RecordReader");

  /** A failure that would recur, and that its message explains in full. */
  static final class Fatal extends IOException {
    private static final long serialVersionUID = 1;

    Fatal(String message) {
      super(message);
    }
  }

  private Failures() {}

  /** The first cause, where it was thrown, and then what wrapped it. */
  static String describe(Throwable failure) {
    String line = inOneLine(failure);
    if (line != null) {
      return line;
    }
    List<Throwable> chain = causes(failure);
    Throwable root = chain.get(0);
    StringBuilder text = new StringBuilder(root + frames(root.getStackTrace()));
    for (Throwable wrapper : chain.subList(1, chain.size())) {
      if (wrapper.getMessage() != null && !wrapper.getMessage().contains(root.toString())) {
        text.append("\nwhich caused ").append(wrapper);
      }
    }
    if (root instanceof OutOfMemoryError) {
      long megabytes = Runtime.getRuntime().maxMemory() >> 20;
      text.append("\nThe heap is ").append(megabytes)
          .append(" MiB; -Xmx in mapreduce.map.java.opts and mapreduce.reduce.java.opts sets it.");
    }
    return text.toString();
  }

  static boolean isFatal(Throwable failure) {
    return inOneLine(failure) != null;
  }

  /** The cause and the remedy, or null if the failure needs its stack. */
  static String inOneLine(Throwable failure) {
    Throwable root = causes(failure).get(0);
    String message = String.valueOf(root.getMessage());
    if (root instanceof UnsupportedClassVersionError) {
      Matcher version = Pattern.compile("(\\S+) has been compiled .*? version (\\d+)").matcher(message);
      int ours = Runtime.version().feature();
      return !version.find() ? message : version.group(1).replace('/', '.') + " was built for Java "
          + (Integer.parseInt(version.group(2)) - VERSION_OFFSET) + ", and this is Java " + ours
          + ": set JAVA_HOME to a newer JDK, or compile with --release " + ours;
    }
    if (root instanceof IncompatibleClassChangeError && message.startsWith("Found interface org.apache.hadoop.")) {
      return Hadoop1.remedy(root.getStackTrace()[0].getClassName());
    }
    return root instanceof Fatal ? message : null;
  }

  /** Gives back the first key or value of a split, unless it opens a UTF-16 file. */
  static Object refuseUtf16(Object reader, Object first) throws Fatal {
    if (first instanceof Text text && text.getLength() >= 4) {
      int mark = (text.getBytes()[0] & 0xff) << 8 | text.getBytes()[1] & 0xff;
      if ((mark == 0xfffe || mark == 0xfeff) && TEXT_READER.matcher(reader.getClass().getName()).matches()) {
        throw new Fatal("the file is UTF-16, which Hadoop's text formats cannot read: save it as UTF-8");
      }
    }
    return first;
  }

  /** Who called {@code System.exit}, for a shutdown hook. */
  static String describeExit() {
    for (StackTraceElement[] stack : Thread.getAllStackTraces().values()) {
      if (Arrays.stream(stack).anyMatch(frame -> frame.getClassName().equals("java.lang.Runtime")
          && frame.getMethodName().equals("exit"))) {
        return "The task called System.exit" + frames(stack) + "\n";
      }
    }
    return "";
  }

  /** The user's frames, or the first of all if there are none. */
  private static String frames(StackTraceElement[] stack) {
    List<StackTraceElement> own = Arrays.stream(stack).filter(Failures::isUsers).toList();
    StringBuilder text = new StringBuilder();
    (own.isEmpty() ? List.of(stack) : own).stream().limit(MAX_FRAMES).forEach(frame -> text.append("\n\tat ")
        .append(new StackTraceElement(frame.getClassName(), frame.getMethodName(), frame.getFileName(), frame.getLineNumber())));
    return text.toString();
  }

  private static boolean isUsers(StackTraceElement frame) {
    // In a JVM of its own, a task's classes share Hadoop's loader.
    return Isolation.LOADER.equals(frame.getClassLoaderName()) || "app".equals(frame.getClassLoaderName())
        && !frame.getClassName().matches("(howdah|org\\.apache\\.hadoop)\\..*");
  }

  /** From the first cause to {@code failure} itself. */
  private static List<Throwable> causes(Throwable failure) {
    List<Throwable> chain = new ArrayList<>();
    for (Throwable next = failure; next != null && !chain.contains(next); next = next.getCause()) {
      chain.add(0, next);
    }
    return chain;
  }
}
