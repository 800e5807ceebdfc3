package library;

/** A class that reaches tasks by -libjars, by lib/ or by HADOOP_CLASSPATH. */
public class Stemmer {
  public static String stem(String text) {
    return text.substring(0, Math.min(2, text.length()));
  }
}
