package howdah;

import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider;

/** Takes every job that does not ask for the local runner, whatever YARN or jobtracker it names. */
public final class HowdahProvider extends ClientProtocolProvider {
  /** Hadoop calls this. */
  public HowdahProvider() {}

  @Override
  public ClientProtocol create(Configuration conf) {
    boolean isLocal = MRConfig.LOCAL_FRAMEWORK_NAME.equals(conf.get(MRConfig.FRAMEWORK_NAME));
    return isLocal || System.getProperty(Howdah.DIR_PROPERTY) == null ? null : new HowdahClient(conf);
  }

  @Override
  public ClientProtocol create(InetSocketAddress address, Configuration conf) {
    return create(conf);
  }

  @Override
  public void close(ClientProtocol client) {}
}
