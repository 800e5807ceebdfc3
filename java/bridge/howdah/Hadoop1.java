package howdah;

import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** Finds code that was built for Hadoop 1, where some of today's interfaces were classes. */
final class Hadoop1 {
  private static final Pattern NOW_INTERFACE = Pattern.compile("org/apache/hadoop/mapred(uce)?/"
      + "(JobContext|TaskAttemptContext|TaskInputOutputContext|MapContext|ReduceContext|Counter|CounterGroup)");

  private Hadoop1() {}

  static String remedy(String className) {
    return className + " was built for Hadoop 1: compile it again, with javac -cp \"$(hadoop classpath)\"";
  }

  /** Refuses a class that calls one of those interfaces as a class. Other names pass. */
  static void check(String className) throws IOException {
    Input in;
    ClassLoader loader = Thread.currentThread().getContextClassLoader();
    try (InputStream file = loader.getResourceAsStream(className.replace('.', '/') + ".class")) {
      if (file == null) {
        return;
      }
      byte[] bytes = file.readAllBytes();
      in = new Input().reset(bytes, 8, bytes.length - 8);
    }
    // The constant pool, as section 4.4 of the JVM's specification lays it out.
    int count = in.readUnsignedShort();
    String[] texts = new String[count];
    int[] nameOfClass = new int[count];
    List<Integer> calledClasses = new ArrayList<>();
    for (int index = 1; index < count; index++) {
      switch (in.readUnsignedByte()) {
        case 1 -> texts[index] = in.readUTF();
        case 7 -> nameOfClass[index] = in.readUnsignedShort();
        case 10 -> calledClasses.add(in.readInt() >>> 16);
        case 8, 16, 19, 20 -> in.take(2);
        case 15 -> in.take(3);
        case 5, 6 -> {
          in.take(8);
          index++;
        }
        default -> in.take(4);
      }
    }
    for (int called : calledClasses) {
      if (NOW_INTERFACE.matcher(texts[nameOfClass[called]]).matches()) {
        throw new Failures.Fatal(remedy(className));
      }
    }
  }
}
