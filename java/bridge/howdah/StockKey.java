package howdah;

import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.io.BinaryComparable;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.FloatWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.mapred.JobConf;

/** The keys that the engine can sort, once they are rewritten to compare as unsigned bytes. */
enum StockKey {
  TEXT(Text.class, Text.Comparator.class),
  BYTES(BytesWritable.class, BytesWritable.Comparator.class),
  INT(IntWritable.class, IntWritable.Comparator.class),
  LONG(LongWritable.class, LongWritable.Comparator.class),
  FLOAT(FloatWritable.class, FloatWritable.Comparator.class),
  DOUBLE(DoubleWritable.class, DoubleWritable.Comparator.class),
  NULL(NullWritable.class, NullWritable.Comparator.class);

  private final Class<?> key;
  private final Class<?> comparator;

  StockKey(Class<?> key, Class<?> comparator) {
    this.key = key;
    this.comparator = comparator;
  }

  /** The job's kind of key, or null if only Java knows its order. A subclass may have any. */
  static StockKey of(JobConf conf) throws IOException {
    for (StockKey stock : values()) {
      if (stock.key == conf.getMapOutputKeyClass()
          && stock.comparator == conf.getOutputKeyComparator().getClass()
          && new Serde(stock.key, conf).isWritable()) {
        return stock;
      }
    }
    return null;
  }

  static boolean includes(Class<?> type) {
    return Arrays.stream(values()).anyMatch(stock -> stock.key == type);
  }

  /** Appends the sortable form, and gives the size of the Writable's own. */
  int encode(Object object, Output out) {
    if (this == TEXT || this == BYTES) {
      BinaryComparable bytes = (BinaryComparable) object;
      int size = bytes.getLength();
      out.write(bytes.getBytes(), 0, size);
      return size + (this == TEXT ? WritableUtils.getVIntSize(size) : 4);
    }
    int start = out.length;
    if (this == INT) {
      out.writeInt(((IntWritable) object).get() ^ Integer.MIN_VALUE);
    } else if (this == LONG) {
      out.writeLong(((LongWritable) object).get() ^ Long.MIN_VALUE);
    } else if (this == FLOAT) {
      int bits = Float.floatToIntBits(((FloatWritable) object).get());
      out.writeInt(bits ^ (bits >> 31 | Integer.MIN_VALUE));
    } else if (this == DOUBLE) {
      long bits = Double.doubleToLongBits(((DoubleWritable) object).get());
      out.writeLong(bits ^ (bits >> 63 | Long.MIN_VALUE));
    }
    return out.length - start;
  }

  /** Replaces what {@code out} holds with the Writable's own form of a sortable key. */
  void decode(byte[] bytes, int start, int size, Output out) throws IOException {
    out.length = 0;
    if (this == TEXT) {
      WritableUtils.writeVInt(out, size);
    } else if (this == BYTES) {
      out.writeInt(size);
    }
    out.write(bytes, start, size);
    if ((this == FLOAT || this == DOUBLE) && bytes[start] >= 0) {
      for (int at = 0; at < size; at++) {
        out.bytes[at] ^= (byte) 0xff;
      }
    } else if (this != TEXT && this != BYTES && this != NULL) {
      out.bytes[0] ^= (byte) 0x80;
    }
  }
}
