package howdah;

import java.io.DataOutput;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collection;

/** A growing buffer of messages or records. Unlike the JDK's streams, it takes no locks. */
final class Output extends OutputStream implements DataOutput {
  static final VarHandle INT = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);
  static final VarHandle LONG = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);

  /** In place of a key's length: the key is that of the record before. */
  static final int REPEATED = 254;
  /** In place of a length: it follows, as an int. */
  static final int LONG_LENGTH = 255;
  /** The size at which records are sent on. */
  static final int FRAME_BYTES = 64 << 10;

  byte[] bytes = new byte[256];
  int length;

  /** Starts a key or a value, and gives the place that {@link #endField} needs. */
  int beginField() {
    return grow(1);
  }

  /** Puts the field's length before it. */
  void endField(int place) {
    int size = length - place - 1;
    if (size < REPEATED) {
      bytes[place] = (byte) size;
    } else {
      grow(4);
      System.arraycopy(bytes, place + 1, bytes, place + 5, size);
      bytes[place] = (byte) LONG_LENGTH;
      INT.set(bytes, place + 1, size);
    }
  }

  void field(byte[] from, int start, int size) {
    int place = beginField();
    write(from, start, size);
    endField(place);
  }

  Output blob(byte[] from, int start, int size) {
    number(size).write(from, start, size);
    return this;
  }

  Output string(String text) {
    byte[] encoded = text.getBytes(StandardCharsets.UTF_8);
    return blob(encoded, 0, encoded.length);
  }

  Output strings(Collection<String> texts) {
    number(texts.size());
    texts.forEach(this::string);
    return this;
  }

  Output number(long value) {
    writeLong(value);
    return this;
  }

  Output flag(boolean value) {
    return number(value ? 1 : 0);
  }

  private int grow(int size) {
    int start = length;
    if (size > bytes.length - start) {
      bytes = Arrays.copyOf(bytes, Math.max(Math.addExact(start, size), 2 * bytes.length));
    }
    length = start + size;
    return start;
  }

  @Override
  public void write(int value) {
    int at = grow(1);
    bytes[at] = (byte) value;
  }

  @Override
  public void write(byte[] from, int start, int size) {
    int at = grow(size);
    System.arraycopy(from, start, bytes, at, size);
  }

  @Override
  public void writeBoolean(boolean value) {
    write(value ? 1 : 0);
  }

  @Override
  public void writeByte(int value) {
    write(value);
  }

  @Override
  public void writeShort(int value) {
    write(value >> 8);
    write(value);
  }

  @Override
  public void writeChar(int value) {
    writeShort(value);
  }

  @Override
  public void writeInt(int value) {
    int at = grow(4);
    INT.set(bytes, at, value);
  }

  @Override
  public void writeLong(long value) {
    int at = grow(8);
    LONG.set(bytes, at, value);
  }

  @Override
  public void writeFloat(float value) {
    writeInt(Float.floatToIntBits(value));
  }

  @Override
  public void writeDouble(double value) {
    writeLong(Double.doubleToLongBits(value));
  }

  @Override
  public void writeBytes(String text) {
    text.chars().forEach(this::write);
  }

  @Override
  public void writeChars(String text) {
    text.chars().forEach(this::writeChar);
  }

  @Override
  public void writeUTF(String text) throws IOException {
    new DataOutputStream(this).writeUTF(text);
  }
}
