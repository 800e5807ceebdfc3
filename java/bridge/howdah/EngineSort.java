package howdah;

import java.io.IOException;
import org.apache.hadoop.io.RawComparator;

/** The shuffle of stock keys, which the engine groups, sorts and merges. */
final class EngineSort extends Shuffle {
  private final StockKey stock;

  EngineSort(Attempt attempt, StockKey stock) throws IOException {
    super(attempt);
    this.stock = stock;
  }

  @Override
  boolean add(Object key, Object value, int partition) throws IOException {
    bytes += append(key, value, partition, frame);
    return frame.length >= Output.FRAME_BYTES;
  }

  @Override
  void makeRoom() throws IOException {
    send(Link.Tag.RECORDS);
  }

  @Override
  void drain() {}

  @Override
  Records fetch() throws IOException {
    Partitions sorted = new Partitions();
    sorted.nextPartition();
    return sorted;
  }

  @Override
  void combineBatch() throws IOException {
    Partitions sorted = new Partitions();
    Output combined = Link.message();
    while (sorted.nextPartition()) {
      combine(sorted, (key, value) -> {
        append(key, value, sorted.partition, combined);
        if (combined.length >= Output.FRAME_BYTES) {
          attempt.link.send(Link.Tag.RECORDS, combined);
        }
      });
    }
    attempt.link.send(Link.Tag.RECORDS, combined);
    attempt.link.send(Link.Tag.COMBINED, combined);
  }

  @Override
  RawComparator<?> grouping(String key, RawComparator<?> comparator) {
    return conf.get(key) == null ? null : comparator;
  }

  private int append(Object key, Object value, int partition, Output out) throws IOException {
    keys.check("key", key);
    values.check("value", value);
    int place = out.beginField();
    try {
      writePartition(partition, out);
      int keySize = stock.encode(key, out);
      out.endField(place);
      return keySize + values.write(value, out);
    } catch (IOException | RuntimeException error) {
      // Mappers catch everything and carry on.
      out.length = place;
      throw error;
    }
  }

  /** The engine's sorted records, a partition at a time. */
  private final class Partitions extends Records {
    private final Framed framed = new Framed(attempt.link::pull);
    private final Output key = new Output();
    private int partition = -1;
    /** Whether {@code framed} is at a record that has not been given out. */
    private boolean held;
    private boolean ended;

    boolean nextPartition() throws IOException {
      while (next()) {
        // What a combiner left unread.
        continue;
      }
      partition = ended ? -1 : partitionAhead();
      return !ended;
    }

    @Override
    public boolean next() throws IOException {
      ended = ended || !held && !framed.next();
      if (ended) {
        return false;
      }
      repeated = framed.repeated;
      if (!repeated) {
        held = partitionAhead() != partition;
        if (held) {
          return false;
        }
        int start = framed.keyStart + partitionBytes;
        stock.decode(framed.keyBytes, start, framed.keySize - partitionBytes, key);
        keyBytes = key.bytes;
        keySize = key.length;
      }
      takeValueOf(framed);
      return true;
    }

    private int partitionAhead() {
      int found = 0;
      for (int at = 0; at < partitionBytes; at++) {
        found = found << 8 | framed.keyBytes[framed.keyStart + at] & 0xff;
      }
      return found;
    }
  }
}
