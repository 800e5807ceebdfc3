package jobs;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.io.WritableComparator;

/** A composite key with no raw comparator: shops in order, and each one's amounts from the largest. */
public class Sale implements WritableComparable<Sale> {
  final Text shop = new Text();
  int amount;

  /** From a line of {@code shop,item,amount}. */
  Sale parse(Text line) {
    String[] fields = line.toString().split(",");
    shop.set(fields[0]);
    amount = Integer.parseInt(fields[2]);
    return this;
  }

  @Override
  public void write(DataOutput out) throws IOException {
    shop.write(out);
    out.writeInt(amount);
  }

  @Override
  public void readFields(DataInput in) throws IOException {
    shop.readFields(in);
    amount = in.readInt();
  }

  @Override
  public int compareTo(Sale other) {
    int order = shop.compareTo(other.shop);
    return order != 0 ? order : Integer.compare(other.amount, amount);
  }

  /** Groups the sales of a shop. */
  public static class ByShop extends WritableComparator {
    public ByShop() {
      super(Sale.class, true);
    }

    @Override
    @SuppressWarnings("rawtypes")
    public int compare(WritableComparable a, WritableComparable b) {
      return ((Sale) a).shop.compareTo(((Sale) b).shop);
    }
  }
}
