package org.apache.hadoop.io.compress;

import com.github.luben.zstd.ZstdInputStream;
import com.github.luben.zstd.ZstdOutputStreamNoFinalizer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** Stands in for Hadoop's class of this name, which needs libhadoop. Its streams need no pooled state. */
public class ZStandardCodec implements CompressionCodec {
  /** Hadoop calls this. */
  public ZStandardCodec() {}

  @Override
  public CompressionOutputStream createOutputStream(OutputStream target) {
    return new CompressionOutputStream(target) {
      private ZstdOutputStreamNoFinalizer frame;
      private boolean finished;

      @Override
      public void write(int value) throws IOException {
        frame().write(value);
      }

      @Override
      public void write(byte[] bytes, int start, int size) throws IOException {
        frame().write(bytes, start, size);
      }

      @Override
      public void finish() throws IOException {
        if (frame != null || !finished) {
          frame().closeWithoutClosingParentStream();
        }
        frame = null;
        finished = true;
      }

      @Override
      public void resetState() {
        finished = false;
      }

      private ZstdOutputStreamNoFinalizer frame() throws IOException {
        frame = frame == null ? new ZstdOutputStreamNoFinalizer(out) : frame;
        return frame;
      }
    };
  }

  @Override
  public CompressionInputStream createInputStream(InputStream source) throws IOException {
    return new CompressionInputStream(source) {
      private ZstdInputStream frames;

      @Override
      public int read() throws IOException {
        return frames().read();
      }

      @Override
      public int read(byte[] bytes, int start, int size) throws IOException {
        return frames().read(bytes, start, size);
      }

      @Override
      public void resetState() throws IOException {
        if (frames != null) {
          frames.close();
        }
        frames = null;
      }

      @Override
      public void close() throws IOException {
        resetState();
        super.close();
      }

      private ZstdInputStream frames() throws IOException {
        if (frames == null) {
          frames = new ZstdInputStream(new java.io.FilterInputStream(in) {
            @Override
            public void close() {}
          });
        }
        return frames;
      }
    };
  }

  @Override
  public CompressionOutputStream createOutputStream(OutputStream target, Compressor unused) {
    return createOutputStream(target);
  }

  @Override
  public CompressionInputStream createInputStream(InputStream source, Decompressor unused) throws IOException {
    return createInputStream(source);
  }

  @Override
  public Class<? extends Compressor> getCompressorType() {
    return null;
  }

  @Override
  public Compressor createCompressor() {
    return null;
  }

  @Override
  public Class<? extends Decompressor> getDecompressorType() {
    return null;
  }

  @Override
  public Decompressor createDecompressor() {
    return null;
  }

  @Override
  public String getDefaultExtension() {
    return ".zst";
  }
}
