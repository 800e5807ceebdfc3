package howdah;

import java.io.IOException;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapreduce.MRJobConfig;

/** How a job's records travel from its maps to its reducers. */
abstract class Shuffle {
  final Attempt attempt;
  final JobConf conf;
  final Serde keys;
  final Serde values;
  /** How many bytes of partition come before each key that the engine gets. */
  final int partitionBytes;

  /** Records for the engine. */
  final Output frame = Link.message();
  /** The map's output so far, as Hadoop counts it. */
  private long records;
  long bytes;

  private final Input reply = new Input();
  private boolean awaitsReply;
  /** Why sorting or combining stopped halfway. */
  private Throwable broken;

  Shuffle(Attempt attempt) throws IOException {
    this.attempt = attempt;
    conf = attempt.conf;
    keys = new Serde(conf.getMapOutputKeyClass(), conf);
    values = new Serde(conf.getMapOutputValueClass(), conf);
    int partitions = conf.getNumReduceTasks();
    partitionBytes = partitions == 1 ? 0 : partitions <= 256 ? 1 : 4;
  }

  static Shuffle of(Attempt attempt) throws IOException {
    StockKey stock = StockKey.of(attempt.conf);
    return stock == null ? new JvmSort(attempt) : new EngineSort(attempt, stock);
  }

  static boolean hasCombiner(JobConf conf) {
    return conf.get("mapred.combiner.class") != null
        || conf.get(MRJobConfig.COMBINE_CLASS_ATTR) != null;
  }

  /** Takes a record from the mapper, on any thread. */
  final synchronized void collect(Object key, Object value, int partition) throws IOException {
    checkWhole();
    boolean isFull = add(key, value, partition);
    records++;
    attempt.reporter.progress();
    if (isFull) {
      try {
        makeRoom();
      } catch (IOException | RuntimeException | Error failure) {
        broken = failure;
        throw failure;
      }
    }
  }

  /** Holds a record and counts its bytes, or else changes nothing. Says whether there is no more room. */
  abstract boolean add(Object key, Object value, int partition) throws IOException;

  /** Sorts or passes on what {@link #add} has filled. */
  abstract void makeRoom() throws IOException;

  /** A reducer's input. */
  abstract Records fetch() throws IOException;

  /** Passes on what the map still holds. */
  abstract void drain() throws IOException;

  /** Runs the combiner on a batch that the engine has sorted. */
  abstract void combineBatch() throws IOException;

  /** The comparator that the setting {@code key} chooses, or null if the engine marks the groups. */
  abstract RawComparator<?> grouping(String key, RawComparator<?> comparator);

  /** Ends a map's output. */
  final synchronized void close() throws IOException {
    checkWhole();
    drain();
    send(Link.Tag.RECORDS);
    send(Link.Tag.MAPPED);
    awaitReply();
    attempt.reporter.countMapOutput(records, bytes);
  }

  /** Sends the frame. The engine works on it while the next one fills. */
  final void send(Link.Tag tag) throws IOException {
    awaitReply();
    attempt.link.send(tag, frame);
    awaitsReply = true;
  }

  final void writePartition(int partition, Output out) {
    if (partitionBytes == 1) {
      out.write(partition);
    } else if (partitionBytes == 4) {
      out.writeInt(partition);
    }
  }

  /** Runs the job's combiner on sorted records of one partition. */
  final void combine(Records sorted, OutputCollector<Object, Object> out) throws IOException {
    if (conf.getCombinerClass() != null) {
      OldApi.combine(attempt, this, sorted, out);
    } else {
      NewApi.combine(attempt, this, sorted, out);
    }
  }

  /** Mappers catch everything and carry on, but records have been lost by then. */
  private void checkWhole() throws IOException {
    if (broken != null) {
      throw new IOException(broken);
    }
  }

  private void awaitReply() throws IOException {
    while (awaitsReply && attempt.link.receive(reply) == Link.Tag.COMBINE) {
      combineBatch();
    }
    awaitsReply = false;
  }
}
