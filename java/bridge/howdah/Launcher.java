package howdah;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.mapreduce.util.ConfigUtil;

/** Runs a user's driver. Its arguments are a jar or "", the class unless the manifest has it, and the rest. */
public final class Launcher {
  /** The job's jar and what was unpacked from it. */
  static final List<String> CLASS_PATH = new ArrayList<>();

  private Launcher() {}

  /** Ends as the user's {@code main} does. */
  public static void main(String[] all) throws Throwable {
    List<String> args = new ArrayList<>(List.of(all));
    String jar = args.remove(0);
    try {
      String name = jar.isEmpty() ? null : unpack(jar);
      if (name == null && args.isEmpty()) {
        throw new Failures.Fatal(jar + " names no main class: hadoop jar " + jar + " CLASS [ARG...]");
      }
      Isolation.enter(CLASS_PATH);
      Method main = findMain((name == null ? args.remove(0) : name).trim().replace('/', '.'), jar);
      followHowdah();
      ConfigUtil.loadResources();
      Configuration.addDefaultResource("howdah-default.xml");
      main.invoke(null, (Object) args.toArray(String[]::new));
    } catch (InvocationTargetException | IOException | LinkageError failure) {
      String line = Failures.inOneLine(failure);
      if (line == null) {
        throw failure instanceof InvocationTargetException ? failure.getCause() : failure;
      }
      System.err.println(line);
      System.exit(1);
    }
  }

  /** Puts the jar, its {@code classes/} and its {@code lib/} on the class path, and gives its main class. */
  private static String unpack(String name) throws IOException {
    Path into = Howdah.DIR.resolve("unpacked");
    CLASS_PATH.add(new File(name).getAbsolutePath());
    try (JarFile jar = new JarFile(name)) {
      for (JarEntry entry : Collections.list(jar.entries())) {
        Path file = into.resolve(entry.getName()).normalize();
        boolean isClass = file.startsWith(into.resolve("classes"));
        if (!entry.isDirectory() && (isClass || file.startsWith(into.resolve("lib")) && entry.getName().endsWith(".jar"))) {
          Files.createDirectories(file.getParent());
          try (InputStream bytes = jar.getInputStream(entry)) {
            Files.copy(bytes, file, StandardCopyOption.REPLACE_EXISTING);
          }
          String path = (isClass ? into.resolve("classes") : file).toString();
          if (!CLASS_PATH.contains(path)) {
            CLASS_PATH.add(path);
          }
        }
      }
      return jar.getManifest() == null ? null : jar.getManifest().getMainAttributes().getValue(Attributes.Name.MAIN_CLASS);
    } catch (IOException error) {
      throw new Failures.Fatal(name + " is not a valid jar: " + error.getMessage());
    }
  }

  private static Method findMain(String name, String jar) throws IOException {
    try {
      Method main = Class.forName(name, false, Thread.currentThread().getContextClassLoader())
          .getMethod("main", String[].class);
      if (Modifier.isStatic(main.getModifiers())) {
        main.trySetAccessible();
        return main;
      }
      throw new NoSuchMethodException();
    } catch (ClassNotFoundException missing) {
      throw new Failures.Fatal(jar.isEmpty()
          ? "there is no command or class " + name + ": HADOOP_CLASSPATH says where classes are"
          : jar + " has no class " + name + suggestion(name, jar));
    } catch (NoClassDefFoundError | ClassFormatError unusable) {
      String line = Failures.inOneLine(unusable);
      throw new Failures.Fatal(line == null ? "cannot load " + name + ": " + unusable : line);
    } catch (NoSuchMethodException missing) {
      throw new Failures.Fatal(name + " has no public static void main(String[])");
    }
  }

  /** People leave out the package. */
  private static String suggestion(String name, String path) throws IOException {
    String file = "/" + name.substring(name.lastIndexOf('.') + 1) + ".class";
    try (JarFile jar = new JarFile(path)) {
      return jar.stream().map(JarEntry::getName)
          .filter(entry -> ("/" + entry).toLowerCase().endsWith(file.toLowerCase()))
          .map(entry -> "; it has " + entry.replace(".class", "").replace('/', '.'))
          .findFirst().orElse("");
    }
  }

  /** However the howdah process ends, the driver ends too, and their folder goes. */
  private static void followHowdah() {
    Thread follower = new Thread(() -> {
      try {
        Howdah.connect().read(java.nio.ByteBuffer.allocate(1));
      } catch (java.nio.channels.ClosedByInterruptException exiting) {
        return;
      } catch (IOException gone) {
        // As good as the end of the stream.
      }
      FileUtil.fullyDelete(Howdah.DIR.toFile());
      Runtime.getRuntime().halt(1);
    }, "howdah");
    follower.setDaemon(true);
    follower.start();
    // An exiting JVM waits 300 ms for a thread that is in a system call.
    Runtime.getRuntime().addShutdownHook(new Thread(follower::interrupt));
  }
}
