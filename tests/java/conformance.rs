//! The cases of `cases.txt` give on Howdah what `record` saw them give on Apache Hadoop.

use std::thread;

use crate::{cases, counter, job, prepared};

#[test]
fn jobs_give_hadoops_part_files_and_counters() {
    let cluster = prepared(3);
    cluster.howdah(["dfs", "-put", "in", "in"]).ok();
    let lines = include_str!("cases.txt").lines();
    let lines: Vec<_> = lines.filter(|line| !line.starts_with('#')).collect();
    let replay = |line: &&str| {
        let (name, command) = line.split_once(' ').unwrap();
        let output = job(&cluster, &format!("{command} out/{name}"));
        cluster.write_local(&format!("logs/{name}.out"), output.ok());
        cluster.write_local(&format!("logs/{name}.err"), &output.stderr);
    };
    // JobControl sleeps for five seconds between jobs, during which the others can run.
    let (sleepy, others): (Vec<_>, Vec<_>) = lines.iter().partition(|it| it.contains("Histogram"));
    thread::scope(|scope| {
        scope.spawn(|| sleepy.iter().for_each(replay));
        others.iter().for_each(replay);
    });
    cluster.howdah(["dfs", "-get", "out", "out"]).ok();
    let (ours, hadoops) = (cases(&cluster, "report"), include_str!("recorded.txt"));
    let pairs = ours.split("== ").zip(hadoops.split("== "));
    let differing = pairs.filter(|(ours, hadoops)| ours != hadoops);
    let shown = differing.map(|(ours, hadoops)| format!("Howdah: {ours}Hadoop: {hadoops}"));
    assert!(ours == hadoops, "{}", shown.collect::<String>());
}

#[test]
fn maps_run_beside_their_blocks_and_jobs_are_listed() {
    let cluster = prepared(3);
    cluster
        .sh("hdfs dfs -D dfs.replication=1 -put in/text/a.txt in")
        .ok();
    for (driver, out) in [
        ("jobs.WordCount", "new"),
        ("com.example.wordcount.WordCount", "old"),
    ] {
        let output = job(
            &cluster,
            &format!("{driver} -D mapreduce.job.maps=1 in {out}"),
        );
        output.ok();
        assert_eq!(
            counter(&output, "Data-local map tasks"),
            1,
            "{}",
            output.stderr
        );
    }
    let listed = cluster.howdah(["job", "-list", "all"]).ok();
    assert_eq!(listed.matches("SUCCEEDED").count(), 2, "{listed}");
}

#[test]
fn a_combiner_runs_while_a_large_map_goes_on() {
    let cluster = prepared(1);
    let words = (0..200_000).map(|number| format!("w{}\n", number % 50_000));
    cluster.put("in", words.collect::<String>());
    let small = "-D mapreduce.task.io.sort.mb=1 -D mapreduce.job.reduces=2";
    let output = job(&cluster, &format!("jobs.WordCount {small} in out"));
    output.ok();
    assert!(counter(&output, "Combine output records") > 50_000);
    let counts = String::from_utf8(cluster.cat("out/part-*")).unwrap();
    assert_eq!(counts.lines().count(), 50_000);
    assert!(counts.lines().all(|line| line.ends_with("\t4")));
}

#[test]
fn a_jobs_files_may_be_in_hdfs_or_oddly_named() {
    let cluster = prepared(1);
    let script = r#"set -e
        hdfs dfs -put in stop.txt lists.zip library.jar /
        cp jobs.jar 'jobs #2.jar'
        for from in "file://$PWD" hdfs://; do
            out=${from%%:*}
            hadoop jar 'jobs #2.jar' jobs.StopWords -files $from/stop.txt -archives $from/lists.zip#lists \
                /in/stop.txt.cached /in/text $out/words
            hadoop jar jobs.jar jobs.Stems -libjars $from/library.jar /in/text $out/stems
        done"#;
    cluster.sh(script).ok();
    assert_eq!(cluster.cat("hdfs/*/part-*"), cluster.cat("file/*/part-*"));
}
