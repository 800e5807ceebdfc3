package howdah;

import java.io.File;
import java.io.IOException;
import java.util.Objects;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;

/** The token with which a task reaches the file system. A JVM outlives jobs, and so their tokens. */
final class JobToken {
  private static String current;

  private JobToken() {}

  /** Logs in afresh for a new job: Hadoop's client shares connections within a login. */
  static void use(Configuration conf) throws IOException {
    String file = conf.get("howdah.token.file");
    if (Objects.equals(file, current)) {
      return;
    }
    var user = UserGroupInformation.createRemoteUser(UserGroupInformation.getLoginUser().getUserName());
    if (file != null) {
      user.addCredentials(Credentials.readTokenStorageFile(new File(file), conf));
    }
    UserGroupInformation.setLoginUser(user);
    current = file;
  }
}
