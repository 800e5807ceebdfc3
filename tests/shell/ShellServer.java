import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedExceptionAction;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs Apache's shell again and again in one JVM. A request is the user, the arguments joined by
 * NUL, and stdin; the reply is the exit code, stdout and stderr. Each has its length in front.
 */
public final class ShellServer {
  private ShellServer() {}

  public static void main(String[] ignored) throws Exception {
    DataInputStream requests = new DataInputStream(System.in);
    DataOutputStream replies = new DataOutputStream(System.out);
    // Binds the log to the real stderr.
    UserGroupInformation.getLoginUser();
    while (true) {
      String user = new String(read(requests), StandardCharsets.UTF_8);
      String[] args = new String(read(requests), StandardCharsets.UTF_8).split("\0", -1);
      System.setIn(new ByteArrayInputStream(read(requests)));
      ByteArrayOutputStream out = new ByteArrayOutputStream();
      ByteArrayOutputStream err = new ByteArrayOutputStream();
      System.setOut(new PrintStream(out, true, StandardCharsets.UTF_8));
      System.setErr(new PrintStream(err, true, StandardCharsets.UTF_8));
      PrivilegedExceptionAction<Integer> command = () -> ToolRunner.run(new FsShell(), args);
      int code = UserGroupInformation.createRemoteUser(user).doAs(command);
      // A cached client would keep this command's -D settings.
      FileSystem.closeAll();
      write(replies, Integer.toString(code & 0xff).getBytes(StandardCharsets.UTF_8));
      write(replies, out.toByteArray());
      write(replies, err.toByteArray());
    }
  }

  private static byte[] read(DataInputStream in) throws IOException {
    return in.readNBytes(in.readInt());
  }

  private static void write(DataOutputStream out, byte[] bytes) throws IOException {
    out.writeInt(bytes.length);
    out.write(bytes);
    out.flush();
  }
}
