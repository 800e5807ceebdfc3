package jobs;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.RecordWriter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.ToolRunner;

/** Reads each file as one record, and writes XML, with a committer of its own. */
public class CustomFormats extends Driver {
  public static class WholeFiles extends FileInputFormat<Text, BytesWritable> {
    @Override
    protected boolean isSplitable(JobContext context, Path file) {
      return false;
    }

    @Override
    public RecordReader<Text, BytesWritable> createRecordReader(InputSplit split, TaskAttemptContext task) {
      Path file = ((FileSplit) split).getPath();
      return new RecordReader<>() {
        private BytesWritable bytes;

        @Override
        public void initialize(InputSplit unused, TaskAttemptContext context) {}

        @Override
        public boolean nextKeyValue() throws IOException {
          if (bytes != null) {
            return false;
          }
          // A fresh configuration must find the cluster, and closing its file system do no harm.
          try (FileSystem fs = FileSystem.get(new Configuration()); FSDataInputStream in = fs.open(file)) {
            bytes = new BytesWritable(in.readAllBytes());
          }
          return true;
        }

        @Override
        public Text getCurrentKey() {
          return new Text(file.getName());
        }

        @Override
        public BytesWritable getCurrentValue() {
          return bytes;
        }

        @Override
        public float getProgress() {
          return bytes == null ? 0 : 1;
        }

        @Override
        public void close() {}
      };
    }
  }

  public static class Xml extends FileOutputFormat<Text, BytesWritable> {
    @Override
    public RecordWriter<Text, BytesWritable> getRecordWriter(TaskAttemptContext task) throws IOException {
      Path file = getDefaultWorkFile(task, ".xml");
      FSDataOutputStream out = file.getFileSystem(task.getConfiguration()).create(file);
      return new RecordWriter<>() {
        @Override
        public void write(Text name, BytesWritable bytes) throws IOException {
          out.writeBytes("<file name='" + name + "' bytes='" + bytes.getLength() + "' hash='" + bytes.hashCode() + "'/>\n");
        }

        @Override
        public void close(TaskAttemptContext context) throws IOException {
          out.close();
        }
      };
    }

    @Override
    public OutputCommitter getOutputCommitter(TaskAttemptContext task) throws IOException {
      Path output = getOutputPath(task);
      return new FileOutputCommitter(output, task) {
        @Override
        public void commitJob(JobContext job) throws IOException {
          super.commitJob(job);
          output.getFileSystem(job.getConfiguration()).create(new Path(output, "_COMMITTED")).close();
        }
      };
    }
  }

  @Override
  protected void configure(Job job, String[] args) {
    job.setInputFormatClass(WholeFiles.class);
    job.setOutputFormatClass(Xml.class);
    types(job, Text.class, BytesWritable.class);
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new CustomFormats(), args));
  }
}
