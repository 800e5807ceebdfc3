package com.example.wordcount;

import java.io.IOException;
import java.util.Iterator;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reducer;
import org.apache.hadoop.mapred.Reporter;

public class Reduce extends MapReduceBase implements Reducer<Text, IntWritable, Text, IntWritable> {
  @Override
  public void reduce(Text word, Iterator<IntWritable> counts, OutputCollector<Text, IntWritable> out, Reporter reporter)
      throws IOException {
    int sum = 0;
    while (counts.hasNext()) {
      sum += counts.next().get();
    }
    out.collect(word, new IntWritable(sum));
  }
}
