//! The ways in which people build a job and hand it its classes.

use crate::common::Cluster;
use crate::{HERE, prepared};

const COUNTS: &str = "Bye\t1\nHello\t1\nWorld\t2\n";

#[test]
fn the_classic_tutorial_runs() {
    let cluster = Cluster::unstarted("cluster");
    cluster.write_local("input_one", "Hello World Bye World\n");
    cluster.write_local(
        "Manifest.txt",
        "Main-Class: com.example.wordcount.WordCount\n",
    );
    let output = cluster.sh(&format!(
        r#"cp {HERE}/classic/*.java .
        export CLASSPATH=$(hadoop classpath):.
        $HADOOP_HOME/sbin/start-dfs.sh --free-ports >&2; $HADOOP_HOME/sbin/start-yarn.sh >&2; jps >&2
        javac -d . Map.java Reduce.java WordCount.java
        jar cfm wordcounter.jar Manifest.txt com/
        hdfs dfs -mkdir -p ~/wordcount/input
        hdfs dfs -copyFromLocal input_one ~/wordcount/input/
        hadoop jar wordcounter.jar ~/wordcount/input ~/wordcount/output
        hadoop dfs -cat ~/wordcount/output/part-00000"#
    ));
    assert_eq!(output.ok(), COUNTS);
    assert!(output.stderr.contains(" map 100% reduce 100%"));
}

#[test]
fn hadoops_own_tutorial_compiles_and_runs_with_no_cluster() {
    let cluster = Cluster::unstarted("cluster");
    cluster.write_local("in", "Hello World Bye World\n");
    let output = cluster.sh(&format!(
        r#"export HADOOP_CLASSPATH=/no/such/tools.jar
        hadoop com.sun.tools.javac.Main -d . {HERE}/classic/*.java
        HADOOP_CLASSPATH=. hadoop com.example.wordcount.WordCount -D hadoop.tmp.dir=tmp in out
        cat out/part-00000"#
    ));
    assert_eq!(output.ok(), COUNTS);
}

#[test]
fn libraries_come_from_inside_the_jar_or_from_the_environment() {
    let cluster = prepared(1);
    cluster.put("in", "abc\nabd\n");
    let output = cluster.sh(
        "HADOOP_CLASSPATH=$(hadoop classpath):library.jar hadoop jar jobs.jar jobs.Stems in outer
        mkdir lib; mv library.jar lib/; jar uf jobs.jar lib; rm -r lib
        hadoop jar jobs.jar jobs.Stems -D howdah.java.ship=true -D mapreduce.map.java.opts=-Xmx99m in inner
        hdfs dfs -cat outer/part* inner/part*",
    );
    assert_eq!(output.ok(), "ab\t2\nab\t2\n");
}

#[test]
fn streaming_takes_java_classes_through_the_bridge() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("in", "b\tx\na\ty\nc\tx\n");
    let output = cluster.sh(
        "mapred streaming -input in -output out -inputformat KeyValueTextInputFormat \
            -mapper org.apache.hadoop.mapred.lib.InverseMapper -reducer 'cut -f 2' -D mapreduce.job.maps=1 >&2
        hdfs dfs -cat out/part-00000",
    );
    assert_eq!(output.ok(), "b\t\nc\t\na\t\n");
}

#[test]
fn zstandard_needs_no_libhadoop() {
    let cluster = prepared(1);
    cluster.put("in", "a b a\n");
    let output = cluster.sh(
        "compress=mapreduce.output.fileoutputformat.compress
        zstd=\"-D $compress=true -D $compress.codec=org.apache.hadoop.io.compress.ZStandardCodec\"
        hadoop jar jobs.jar jobs.WordCount $zstd in once
        hadoop jar jobs.jar jobs.WordCount $zstd \
            -D mapreduce.job.outputformat.class=org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat once twice
        hdfs dfs -text once/part-r-00000.zst twice/part-r-00000",
    );
    assert_eq!(output.ok(), "a\t2\nb\t1\n1\t1\n2\t1\na\t1\nb\t1\n");
}
