package howdah;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskCounter;

/**
 * The shuffle of keys whose order only Java knows.
 *
 * <p>Records are sorted in chunks that fit the processor's cache, and whose deserialized keys die
 * young. A spill merges the chunks into a run for each partition. The engine stores and moves each
 * frame of a run as one value, under the run's name, and the reducer merges the runs.
 */
final class JvmSort extends Shuffle {
  private static final int CHUNK_BYTES = 1 << 20;
  private static final int CHUNK_RECORDS = 1 << 14;
  /** What a chunk costs besides its bytes, during a merge. */
  private static final int CHUNK_OVERHEAD = 512;

  private final KeyOrder order;
  private final long budget;
  private final Output unsorted = new Output();
  private final int[] partitions = new int[CHUNK_RECORDS];
  private int count;
  /** Each partition's sorted chunks. */
  private final Map<Integer, List<Records>> chunks = new TreeMap<>();
  private long chunkBytes;
  private int spills;

  /** The frame of a run that is being filled. */
  private final Output run = new Output();
  private long runRecords;

  JvmSort(Attempt attempt) throws IOException {
    super(attempt);
    order = new KeyOrder(conf.getOutputKeyComparator(), keys);
    long wanted = conf.getLong(MRJobConfig.IO_SORT_MB, MRJobConfig.DEFAULT_IO_SORT_MB) << 20;
    budget = Math.min(wanted, Runtime.getRuntime().maxMemory() / 4);
  }

  @Override
  boolean add(Object key, Object value, int partition) throws IOException {
    bytes += append(key, value, unsorted);
    partitions[count++] = partition;
    return count == CHUNK_RECORDS || unsorted.length >= CHUNK_BYTES;
  }

  @Override
  void makeRoom() throws IOException {
    sortChunk();
    if (chunkBytes >= budget) {
      drain();
    }
  }

  @Override
  void drain() throws IOException {
    sortChunk();
    for (Map.Entry<Integer, List<Records>> entry : chunks.entrySet()) {
      int partition = entry.getKey();
      Merger merged = new Merger(entry.getValue(), order);
      if (hasCombiner(conf)) {
        combine(merged, (key, value) -> {
          append(key, value, run);
          attempt.reporter.incrCounter(TaskCounter.COMBINE_OUTPUT_RECORDS, 1);
          added(partition);
        });
        attempt.reporter.incrCounter(TaskCounter.COMBINE_INPUT_RECORDS, merged.count);
      } else {
        while (merged.next()) {
          merged.copyTo(run);
          added(partition);
        }
      }
      sendRun(partition);
    }
    chunks.clear();
    chunkBytes = 0;
    spills++;
  }

  /** The runs arrive one after another, so they wait in a file. */
  @Override
  Records fetch() throws IOException {
    RandomAccessFile file = attempt.scratchFile("runs");
    List<Records> runs = new ArrayList<>();
    Deque<Extent> extents = null;
    for (Records frames = new Records.Framed(attempt.link::pull); frames.next(); ) {
      if (!frames.repeated) {
        Deque<Extent> own = new ArrayDeque<>();
        runs.add(new Records.Framed(frame -> !own.isEmpty() && own.remove().read(file, frame)));
        extents = own;
      }
      extents.add(new Extent(file.getFilePointer(), frames.valueSize));
      file.write(frames.valueBytes, frames.valueStart, frames.valueSize);
    }
    return new Merger(runs, order);
  }

  @Override
  void combineBatch() {
    throw new IllegalStateException("the driver and the task disagree on the order of keys");
  }

  @Override
  RawComparator<?> grouping(String key, RawComparator<?> comparator) {
    return comparator;
  }

  private int append(Object key, Object value, Output out) throws IOException {
    keys.check("key", key);
    values.check("value", value);
    int start = out.length;
    try {
      return keys.write(key, out) + values.write(value, out);
    } catch (IOException | RuntimeException error) {
      // Mappers catch everything and carry on.
      out.length = start;
      throw error;
    }
  }

  private void sortChunk() throws IOException {
    Entry[] entries = new Entry[count];
    Records.Framed reader = Records.Framed.of(unsorted.bytes, unsorted.length);
    for (int index = 0, start = 0; reader.next(); index++, start = reader.frame.position) {
      entries[index] = new Entry(partitions[index], order.key(reader, null), reader.keyStart,
          reader.keySize, start, reader.frame.position - start);
    }
    byte[] from = unsorted.bytes;
    mergeSort(entries.clone(), entries, 0, count);
    Output sorted = new Output();
    for (int index = 0; index < count; index++) {
      Entry entry = entries[index];
      sorted.write(from, entry.start, entry.size);
      if (index + 1 == count || entries[index + 1].partition != entry.partition) {
        Records chunk = Records.Framed.of(Arrays.copyOf(sorted.bytes, sorted.length), sorted.length);
        chunks.computeIfAbsent(entry.partition, partition -> new ArrayList<>()).add(chunk);
        chunkBytes += sorted.length + CHUNK_OVERHEAD;
        sorted.length = 0;
      }
    }
    unsorted.length = 0;
    count = 0;
  }

  /**
   * Sorts a range of {@code into}, stably, with the help of a copy. The JDK's sort refuses a
   * comparator that never says "equal", which many keys have and Hadoop accepts.
   */
  private void mergeSort(Entry[] copy, Entry[] into, int start, int end) {
    if (end - start < 2) {
      return;
    }
    int middle = (start + end) / 2;
    mergeSort(into, copy, start, middle);
    mergeSort(into, copy, middle, end);
    for (int at = start, left = start, right = middle; at < end; at++) {
      boolean takesLeft = right == end || left < middle && !isAfter(copy[left], copy[right]);
      into[at] = takesLeft ? copy[left++] : copy[right++];
    }
  }

  private boolean isAfter(Entry a, Entry b) {
    byte[] from = unsorted.bytes;
    return a.partition != b.partition
        ? a.partition > b.partition
        : order.compare(a.key, from, a.keyStart, a.keySize, b.key, from, b.keyStart, b.keySize) > 0;
  }

  private void added(int partition) throws IOException {
    runRecords++;
    if (run.length >= Output.FRAME_BYTES) {
      sendRun(partition);
    }
  }

  private void sendRun(int partition) throws IOException {
    if (run.length == 0) {
      return;
    }
    int place = frame.beginField();
    writePartition(partition, frame);
    frame.writeInt(attempt.id.getTaskID().getId());
    frame.writeInt(spills);
    frame.endField(place);
    frame.field(run.bytes, 0, run.length);
    send(Link.Tag.RECORDS);
    // The engine counts the frame as one.
    attempt.reporter.incrCounter(TaskCounter.SPILLED_RECORDS, runRecords - 1);
    run.length = 0;
    runRecords = 0;
  }

  private record Entry(int partition, Object key, int keyStart, int keySize, int start, int size) {}

  private record Extent(long offset, int size) {
    boolean read(RandomAccessFile file, Input frame) throws IOException {
      frame.reset(size > frame.bytes.length ? new byte[size] : frame.bytes, 0, size);
      file.seek(offset);
      file.readFully(frame.bytes, 0, size);
      return true;
    }
  }
}
