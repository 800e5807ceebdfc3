package howdah;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.apache.hadoop.io.RawComparator;

/** Sorted records as keys, each with its values. As in Hadoop, the objects are reused. */
final class Groups implements Iterator<Object> {
  Object key;
  /** How many values have been asked for. */
  long taken;

  private final Records records;
  private final Serde keys;
  private final Serde values;
  private final RawComparator<Object> comparator;
  private final TaskReporter reporter;
  private Object keyAhead;
  private Object value;
  private boolean more;
  private boolean inGroup;

  /** With no {@code comparator}, a group is a run of repeated keys, of which one is deserialized. */
  @SuppressWarnings("unchecked")
  Groups(Records records, Shuffle shuffle, RawComparator<?> comparator) throws IOException {
    this.records = records;
    this.comparator = (RawComparator<Object>) comparator;
    keys = shuffle.keys;
    values = shuffle.values;
    reporter = shuffle.attempt.reporter;
    more = records.next();
    keyAhead = more ? records.key(keys, null) : null;
  }

  boolean nextKey() throws IOException {
    while (inGroup) {
      advance();
    }
    Object spare = key;
    key = keyAhead;
    keyAhead = spare;
    inGroup = more;
    return more;
  }

  @Override
  public boolean hasNext() {
    return inGroup;
  }

  @Override
  public Object next() {
    if (!inGroup) {
      throw new NoSuchElementException("iterate past last value");
    }
    try {
      value = values.read(value, records.valueBytes, records.valueStart, records.valueSize);
      advance();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    taken++;
    return value;
  }

  private void advance() throws IOException {
    reporter.progress();
    more = records.next();
    if (!more) {
      inGroup = false;
    } else if (comparator != null || !records.repeated) {
      keyAhead = records.key(keys, keyAhead);
      inGroup = comparator != null && comparator.compare(key, keyAhead) == 0;
    }
  }
}
