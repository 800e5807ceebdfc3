//! What is wrong with a jar or with the set-up is named in a line.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::common::{Cluster, Output, run};
use crate::{job, prepared};

#[track_caller]
fn fails_in_a_line(output: &Output, cause: &str) {
    assert_eq!(
        output.fails(cause).stderr.lines().count(),
        1,
        "{}",
        output.stderr
    );
}

#[test]
fn a_bad_jar_or_class_is_named() {
    let cluster = prepared(1);
    let whole = fs::read(cluster.local_dir().join("jobs.jar")).unwrap();
    for bytes in [&whole[..whole.len() / 2], b"<html>Not found</html>"] {
        cluster.write_local("bad.jar", bytes);
        fails_in_a_line(
            &cluster.howdah(["jar", "bad.jar"]),
            "bad.jar is not a valid jar",
        );
    }
    fails_in_a_line(&job(&cluster, ""), "jobs.jar names no main class");
    fails_in_a_line(
        &job(&cluster, "WordCount"),
        "has no class WordCount; it has ",
    );
    fails_in_a_line(
        &job(&cluster, "jobs.Sale"),
        "has no public static void main",
    );

    cluster.sh("jar xf jobs.jar jobs/Filter.class").ok();
    let mut class = fs::read(cluster.local_dir().join("jobs/Filter.class")).unwrap();
    class[7] = 44 + 99;
    cluster.write_local("jobs/Filter.class", class);
    let output = cluster.sh("HADOOP_CLASSPATH=. hadoop jobs.Filter");
    fails_in_a_line(&output, "jobs.Filter was built for Java 99");

    cluster.put("utf16", b"\xff\xfea\0b\0\n\0");
    job(&cluster, "jobs.WordCount utf16 out").fails("the file is UTF-16");
}

#[test]
fn a_class_built_for_hadoop_1_is_refused_before_submission() {
    let cluster = prepared(1);
    cluster.put("in", "a\n");
    cluster.write_local(
        "Counter.java",
        "package org.apache.hadoop.mapreduce; public class Counter { public void increment(long n) {} }",
    );
    cluster.write_local(
        "Old.java",
        "public class Old extends org.apache.hadoop.mapreduce.Partitioner<Object, Object> {
           org.apache.hadoop.mapreduce.Counter counter;
           public int getPartition(Object k, Object v, int n) { counter.increment(1); return 0; } }",
    );
    cluster
        .sh(r#"javac -cp "$(hadoop classpath)" -d . *.java; jar uf jobs.jar Old.class"#)
        .ok();
    job(
        &cluster,
        "jobs.WordCount -D mapreduce.job.partitioner.class=Old in out",
    )
    .fails("Old was built for Hadoop 1: compile it again");
    assert!(
        !cluster
            .howdah(["job", "-list", "all"])
            .ok()
            .contains("job_")
    );
}

#[test]
fn what_the_set_up_lacks_is_named_with_its_fix() {
    let cluster = Cluster::unstarted("cluster");
    let dir = cluster.local_dir();
    let class_path = |variables: &[(&str, &str)]| {
        let mut command = cluster.command(["classpath"]);
        command.env_clear().env("XDG_CACHE_HOME", dir.join("cache"));
        run(command.envs(variables.iter().copied()).env("PATH", &dir))
    };
    class_path(&[])
        .fails("there is none")
        .fails("install JDK 17");

    let java = cluster.write_local("jdk/bin/java", "");
    fs::set_permissions(java, fs::Permissions::from_mode(0o755)).unwrap();
    cluster.write_local("jdk/release", "JAVA_VERSION=\"1.8.0_402\"\n");
    class_path(&[("JAVA_HOME", "jdk")]).fails("is Java 1.8.0_402, which is too old");

    cluster.write_local("jdk/release", "JAVA_VERSION=\"21\"\n");
    class_path(&[("JAVA_HOME", "jdk")])
        .fails("Maven is missing")
        .fails("HOWDAH_JAVA_JARS");
}

#[test]
fn a_folder_of_jars_stands_in_for_maven() {
    let cluster = Cluster::unstarted("cluster");
    let output = cluster.sh(
        "mkdir jars; ln -s $(hadoop classpath | tr : '\\n' | grep '[0-9].jar$') jars/
        XDG_CACHE_HOME=$PWD/cache HOWDAH_JAVA_JARS=jars hadoop classpath; ls cache/howdah/java",
    );
    assert!(output.ok().contains("/cache/howdah/java/bridge-"));
    assert!(!output.ok().contains("\njars-"));
}
