package howdah;

import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;

/** The howdah process that started this driver, which speaks to the jobtracker for it. */
final class Howdah {
  static final String DIR_PROPERTY = "howdah.driver.dir";
  /** A private folder that lasts as long as the driver. */
  static final Path DIR = Path.of(System.getProperty(DIR_PROPERTY));

  private Howdah() {}

  static SocketChannel connect() throws IOException {
    return SocketChannel.open(UnixDomainSocketAddress.of(DIR.resolve("socket")));
  }

  /** Each call has its own connection, so that one that waits holds up no other thread. */
  static Input call(Link.Tag tag, Output request) throws IOException {
    try (SocketChannel socket = connect()) {
      Link link = new Link(Channels.newInputStream(socket), Channels.newOutputStream(socket));
      link.send(tag, request);
      Input reply = new Input();
      if (link.receive(reply) == Link.Tag.FAILED) {
        throw new Failures.Fatal(reply.string());
      }
      return reply;
    }
  }
}
