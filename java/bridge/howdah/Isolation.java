package howdah;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Field;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TimeZone;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapreduce.counters.Limits;
import org.apache.hadoop.util.ReflectionUtils;

/** Gives a task its own classes, and afterwards undoes what it did to the JVM. */
final class Isolation {
  /** The name of the loader of the user's classes, which marks their stack frames. */
  static final String LOADER = "job";

  /** Threads that Hadoop's client and the JDK start and share. They run no user code. */
  private static final Pattern SHARED_THREAD =
      Pattern.compile("IPC |LeaseRenewer|org\\.apache\\.hadoop\\.|process reaper");
  /** Hadoop has more caches than are cleared here, and each could pin a few classes. */
  private static final int MAX_TASKS = 1000;
  private static int tasks;

  private final URLClassLoader loader;
  private final Set<Thread> threads = Set.copyOf(threads());
  private final Properties properties = (Properties) System.getProperties().clone();
  private final Locale locale = Locale.getDefault();
  private final TimeZone zone = TimeZone.getDefault();

  Isolation(List<String> classPath) throws IOException {
    loader = enter(classPath);
  }

  /** Makes this thread load the user's classes from {@code classPath}. */
  static URLClassLoader enter(List<String> classPath) throws IOException {
    List<URL> urls = new ArrayList<>();
    for (String entry : classPath) {
      urls.add(new File(entry).toURI().toURL());
    }
    URLClassLoader loader = new URLClassLoader(LOADER, urls.toArray(URL[]::new), ClassLoader.getSystemClassLoader());
    Thread.currentThread().setContextClassLoader(loader);
    return loader;
  }

  /** Hadoop reads its limits on counters once in a JVM's life, and each job has its own. */
  static void limitCounters(Configuration conf) throws ReflectiveOperationException {
    synchronized (Limits.class) {
      field(Limits.class, "isInited").set(null, false);
      Limits.init(conf);
    }
  }

  /** Says whether the JVM is fit for another task. */
  boolean restore() throws IOException, ReflectiveOperationException {
    Thread.interrupted();
    FileSystem.closeAll();
    Thread.currentThread().setContextClassLoader(ClassLoader.getSystemClassLoader());
    System.setProperties(properties);
    Locale.setDefault(locale);
    TimeZone.setDefault(zone);

    boolean fit = ++tasks < MAX_TASKS;
    cache(ReflectionUtils.class, "CONSTRUCTOR_CACHE").keySet().removeIf(this::isUsers);
    Map<Class<?>, Object> comparators = cache(WritableComparator.class, "comparators");
    comparators.keySet().removeIf(this::isUsers);
    for (Object comparator : comparators.values()) {
      ((WritableComparator) comparator).setConf(null);
      fit &= !isUsers(comparator.getClass());
    }
    for (Thread thread : threads()) {
      fit &= threads.contains(thread) || isShared(thread);
    }
    loader.close();
    return fit;
  }

  private boolean isUsers(Class<?> type) {
    return type.getClassLoader() == loader;
  }

  private static boolean isShared(Thread thread) {
    return thread.isDaemon() && (SHARED_THREAD.matcher(thread.getName()).lookingAt()
        || thread.getClass().getName().startsWith("org.apache.hadoop.hdfs."));
  }

  private static List<Thread> threads() {
    Thread[] all = new Thread[2 * Thread.activeCount() + 16];
    return List.of(java.util.Arrays.copyOf(all, Thread.enumerate(all)));
  }

  @SuppressWarnings("unchecked")
  private static Map<Class<?>, Object> cache(Class<?> owner, String name) throws ReflectiveOperationException {
    return (Map<Class<?>, Object>) field(owner, name).get(null);
  }

  private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
