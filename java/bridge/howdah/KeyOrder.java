package howdah;

import java.io.IOException;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.WritableComparator;

/** A sort comparator. If it would deserialize both keys at each call, they are deserialized once. */
final class KeyOrder {
  private final RawComparator<Object> comparator;
  private final Serde keys;
  private final boolean onObjects;

  @SuppressWarnings("unchecked")
  KeyOrder(RawComparator<?> comparator, Serde keys) {
    this.comparator = (RawComparator<Object>) comparator;
    this.keys = keys;
    try {
      Class<?> owner = comparator.getClass()
          .getMethod("compare", byte[].class, int.class, int.class, byte[].class, int.class, int.class)
          .getDeclaringClass();
      onObjects = owner == WritableComparator.class
          && keys.type.equals(((WritableComparator) comparator).getKeyClass());
    } catch (NoSuchMethodException impossible) {
      throw new AssertionError(impossible);
    }
  }

  /** The current key as {@link #compare} wants it, which is null if its bytes will do. */
  Object key(Records records, Object spare) throws IOException {
    return onObjects ? records.key(keys, spare) : null;
  }

  int compare(Object a, byte[] aBytes, int aStart, int aSize, Object b, byte[] bBytes, int bStart, int bSize) {
    return onObjects
        ? comparator.compare(a, b)
        : comparator.compare(aBytes, aStart, aSize, bBytes, bStart, bSize);
  }
}
