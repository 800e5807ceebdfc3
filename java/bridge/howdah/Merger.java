package howdah;

import java.io.IOException;
import java.util.List;

/** A stable merge of sorted runs, by a tree of losers. */
final class Merger extends Records {
  /** How many records have been reached. */
  long count;

  /** Each becomes null when it ends. */
  private final Records[] runs;
  private final Object[] keys;
  /** The run that lost at each node. Run {@code r} is the leaf {@code runs.length + r}. */
  private final int[] losers;
  private final KeyOrder order;
  private int winner;

  Merger(List<Records> sorted, KeyOrder order) throws IOException {
    this.order = order;
    runs = sorted.toArray(new Records[Math.max(1, sorted.size())]);
    keys = new Object[runs.length];
    losers = new int[runs.length];
    for (int run = 0; run < runs.length; run++) {
      advance(run);
    }
    winner = play(1);
  }

  @Override
  public boolean next() throws IOException {
    if (count > 0) {
      advance(winner);
      for (int node = (runs.length + winner) / 2; node > 0; node /= 2) {
        int rival = losers[node];
        if (beats(rival, winner)) {
          losers[node] = winner;
          winner = rival;
        }
      }
    }
    Records first = runs[winner];
    if (first == null) {
      return false;
    }
    keyBytes = first.keyBytes;
    keyStart = first.keyStart;
    keySize = first.keySize;
    takeValueOf(first);
    count++;
    return true;
  }

  /** Fills the tree below {@code node}, and gives its winner. */
  private int play(int node) {
    if (node >= runs.length) {
      return node - runs.length;
    }
    int a = play(2 * node);
    int b = play(2 * node + 1);
    boolean first = beats(a, b);
    losers[node] = first ? b : a;
    return first ? a : b;
  }

  private void advance(int run) throws IOException {
    if (runs[run] != null && runs[run].next()) {
      keys[run] = order.key(runs[run], keys[run]);
    } else {
      runs[run] = null;
    }
  }

  private boolean beats(int a, int b) {
    Records x = runs[a];
    Records y = runs[b];
    if (x == null || y == null) {
      return y == null;
    }
    int ordering = order.compare(
        keys[a], x.keyBytes, x.keyStart, x.keySize, keys[b], y.keyBytes, y.keyStart, y.keySize);
    return ordering < 0 || ordering == 0 && a < b;
  }
}
