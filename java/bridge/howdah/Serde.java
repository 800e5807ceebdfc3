package howdah;

import java.io.DataInput;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.DataOutputStream;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.serializer.Deserializer;
import org.apache.hadoop.io.serializer.Serialization;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.io.serializer.Serializer;
import org.apache.hadoop.io.serializer.WritableSerialization;
import org.apache.hadoop.util.ReflectionUtils;

/** Writes and reads one class. Writables skip Hadoop's serializers, and stock ones its streams too. */
final class Serde {
  final Class<Object> type;
  private final Configuration conf;
  private final Input input = new Input();
  /** Hadoop passes real data streams, and some Writables cast to them. */
  private final DataInput source;
  /** Null for a Writable. */
  private final Serialization<Object> serialization;

  private Deserializer<Object> deserializer;
  private Serializer<Object> serializer;
  private Output opened;
  private DataOutput sink;

  @SuppressWarnings("unchecked")
  Serde(Class<?> type, Configuration conf) throws IOException {
    this.type = (Class<Object>) type;
    this.conf = conf;
    source = StockKey.includes(type) ? input : new DataInputStream(input);
    Serialization<Object> found = new SerializationFactory(conf).getSerialization(this.type);
    if (found == null) {
      throw new IOException(
          type.getName() + " is not a Writable, and nothing in io.serializations accepts it");
    }
    serialization = WritableSerialization.class.equals(found.getClass()) ? null : found;
  }

  boolean isWritable() {
    return serialization == null;
  }

  /** Refuses an object of another class, in Hadoop's words. */
  void check(String role, Object object) throws IOException {
    if (object.getClass() != type) {
      throw new IOException("Type mismatch in " + role + " from map: expected " + type.getName()
          + ", received " + object.getClass().getName());
    }
  }

  /** Appends an object as a field, and gives its size. */
  int write(Object object, Output out) throws IOException {
    int place = out.beginField();
    if (opened != out) {
      open(out);
    }
    if (serialization == null) {
      ((Writable) object).write(sink);
    } else {
      serializer.serialize(object);
    }
    int size = out.length - place - 1;
    out.endField(place);
    return size;
  }

  /** Reads an object, into {@code spare} unless that is null. */
  Object read(Object spare, byte[] bytes, int start, int size) throws IOException {
    input.reset(bytes, start, size);
    if (serialization == null) {
      Object object = spare == null ? ReflectionUtils.newInstance(type, conf) : spare;
      ((Writable) object).readFields(source);
      return object;
    }
    if (deserializer == null) {
      deserializer = serialization.getDeserializer(type);
      deserializer.open(input);
    }
    return deserializer.deserialize(spare);
  }

  private void open(Output out) throws IOException {
    opened = out;
    sink = source == input ? out : new DataOutputStream(out);
    if (serialization != null) {
      serializer = serialization.getSerializer(type);
      serializer.open(out);
    }
  }
}
