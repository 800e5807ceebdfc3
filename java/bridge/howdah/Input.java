package howdah;

import java.io.DataInput;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** Reads a part of an array, as {@link Output} wrote it. */
final class Input extends InputStream implements DataInput {
  byte[] bytes = new byte[0];
  int position;
  int end;

  Input reset(byte[] from, int start, int size) {
    bytes = from;
    position = start;
    end = start + size;
    return this;
  }

  /** Passes over {@code size} bytes, and says where they start. */
  int take(int size) throws EOFException {
    if (size > end - position) {
      throw new EOFException("read more than was written: do write and readFields agree?");
    }
    position += size;
    return position - size;
  }

  Input blob() throws IOException {
    int size = (int) readLong();
    return new Input().reset(bytes, take(size), size);
  }

  String string() throws IOException {
    int size = (int) readLong();
    return new String(bytes, take(size), size, StandardCharsets.UTF_8);
  }

  List<String> strings() throws IOException {
    List<String> texts = new ArrayList<>();
    for (long left = readLong(); left > 0; left--) {
      texts.add(string());
    }
    return texts;
  }

  @Override
  public int available() {
    return end - position;
  }

  @Override
  public int read() {
    return position < end ? bytes[position++] & 0xff : -1;
  }

  @Override
  public int read(byte[] into, int start, int size) throws IOException {
    int count = Math.min(size, available());
    readFully(into, start, count);
    return count == 0 && size > 0 ? -1 : count;
  }

  @Override
  public void readFully(byte[] into) throws IOException {
    readFully(into, 0, into.length);
  }

  @Override
  public void readFully(byte[] into, int start, int size) throws IOException {
    System.arraycopy(bytes, take(size), into, start, size);
  }

  @Override
  public int skipBytes(int size) {
    int count = Math.max(0, Math.min(size, available()));
    position += count;
    return count;
  }

  @Override
  public boolean readBoolean() throws IOException {
    return readByte() != 0;
  }

  @Override
  public byte readByte() throws IOException {
    return bytes[take(1)];
  }

  @Override
  public int readUnsignedByte() throws IOException {
    return readByte() & 0xff;
  }

  @Override
  public short readShort() throws IOException {
    return (short) readUnsignedShort();
  }

  @Override
  public int readUnsignedShort() throws IOException {
    return readUnsignedByte() << 8 | readUnsignedByte();
  }

  @Override
  public char readChar() throws IOException {
    return (char) readUnsignedShort();
  }

  @Override
  public int readInt() throws IOException {
    return (int) Output.INT.get(bytes, take(4));
  }

  @Override
  public long readLong() throws IOException {
    return (long) Output.LONG.get(bytes, take(8));
  }

  @Override
  public float readFloat() throws IOException {
    return Float.intBitsToFloat(readInt());
  }

  @Override
  public double readDouble() throws IOException {
    return Double.longBitsToDouble(readLong());
  }

  @Override
  public String readLine() {
    if (position == end) {
      return null;
    }
    StringBuilder line = new StringBuilder();
    for (int next = read(); next != -1 && next != '\n'; next = read()) {
      if (next == '\r') {
        position += position < end && bytes[position] == '\n' ? 1 : 0;
        break;
      }
      line.append((char) next);
    }
    return line.toString();
  }

  @Override
  public String readUTF() throws IOException {
    return DataInputStream.readUTF(this);
  }
}
