package howdah;

import java.io.IOException;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.util.Progress;

/** A cursor over serialized records. It starts before the first. */
abstract class Records implements RawKeyValueIterator {
  byte[] keyBytes;
  int keyStart;
  int keySize;
  byte[] valueBytes;
  int valueStart;
  int valueSize;
  /** Whether the engine found this key to be the same as the one before. */
  boolean repeated;

  private final DataInputBuffer buffer = new DataInputBuffer();
  private final DataInputBuffer valueBuffer = new DataInputBuffer();

  final Object key(Serde keys, Object spare) throws IOException {
    return keys.read(spare, keyBytes, keyStart, keySize);
  }

  final void takeValueOf(Records other) {
    valueBytes = other.valueBytes;
    valueStart = other.valueStart;
    valueSize = other.valueSize;
  }

  final void copyTo(Output out) {
    out.field(keyBytes, keyStart, keySize);
    out.field(valueBytes, valueStart, valueSize);
  }

  @Override
  public final DataInputBuffer getKey() {
    buffer.reset(keyBytes, keyStart, keySize);
    return buffer;
  }

  @Override
  public final DataInputBuffer getValue() {
    valueBuffer.reset(valueBytes, valueStart, valueSize);
    return valueBuffer;
  }

  @Override
  public final Progress getProgress() {
    return new Progress();
  }

  @Override
  public final void close() {}

  /** Where frames come from. */
  interface Source {
    /** Makes {@code frame} the next one, and says whether there is one. */
    boolean refill(Input frame) throws IOException;
  }

  /** The records in a series of frames. A repeated key's bytes are not kept. */
  static final class Framed extends Records {
    final Input frame = new Input();
    private final Source source;

    Framed(Source source) {
      this.source = source;
    }

    static Framed of(byte[] bytes, int size) {
      Framed records = new Framed(frame -> false);
      records.frame.reset(bytes, 0, size);
      return records;
    }

    @Override
    public boolean next() throws IOException {
      if (frame.position == frame.end && !source.refill(frame)) {
        return false;
      }
      keyBytes = frame.bytes;
      valueBytes = frame.bytes;
      int size = frame.readUnsignedByte();
      repeated = size == Output.REPEATED;
      if (!repeated) {
        keySize = size == Output.LONG_LENGTH ? frame.readInt() : size;
        keyStart = frame.take(keySize);
      }
      size = frame.readUnsignedByte();
      valueSize = size == Output.LONG_LENGTH ? frame.readInt() : size;
      valueStart = frame.take(valueSize);
      return true;
    }
  }
}
