package howdah;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** A socket to the howdah process. wire.rs describes the messages. */
final class Link {
  /** Its order is that of {@code Tag} in wire.rs. */
  enum Tag {
    TASK, RECORDS, TAKEN, MAPPED, COMBINE, COMBINED, PULL, PROGRESS, DONE, FAILED,
    SUBMIT, REPORT, KILL, LIST, TRACKERS, ATTEMPTS, CLAIM
  }

  private static final Tag[] TAGS = Tag.values();
  private static final int HEADER_BYTES = 5;

  private final DataInputStream in;
  private final OutputStream out;
  private final byte[] header = new byte[HEADER_BYTES];

  Link(InputStream in, OutputStream out) {
    this.in = new DataInputStream(in);
    this.out = out;
  }

  /** An empty message, with room for its header. */
  static Output message() {
    Output message = new Output();
    message.length = HEADER_BYTES;
    return message;
  }

  /** Sends a message, and empties it. */
  synchronized void send(Tag tag, Output message) throws IOException {
    message.bytes[0] = (byte) tag.ordinal();
    Output.INT.set(message.bytes, 1, message.length - HEADER_BYTES);
    out.write(message.bytes, 0, message.length);
    message.length = HEADER_BYTES;
  }

  /** Reads the next message over what {@code body} held. */
  Tag receive(Input body) throws IOException {
    in.readFully(header);
    int size = (int) Output.INT.get(header, 1);
    body.reset(size > body.bytes.length ? new byte[size + size / 8] : body.bytes, 0, size);
    in.readFully(body.bytes, 0, size);
    return TAGS[header[0]];
  }

  /** Asks for the next frame of sorted records, and says whether there is one. */
  boolean pull(Input frame) throws IOException {
    send(Tag.PULL, message());
    receive(frame);
    return frame.available() > 0;
  }
}
