//! The ways in which people and tools start a Streaming job.

use std::path::Path;
use std::process::Command;

use crate::common::{Cluster, run, wait_until};
use crate::{assert_says, stream};

#[test]
fn hadoops_spellings_need_no_java() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("in", "b\na\n");
    let jar = "hadoop jar $HADOOP_HOME/share/hadoop/tools/lib/hadoop-streaming*.jar";
    for start in ["mapred streaming", jar] {
        let script = format!(
            "{start} -input in -output out -mapper cat; hdfs dfs -cat 'out/*'; hdfs dfs -rm -r out >&2"
        );
        assert_eq!(cluster.sh(&script).ok(), "a\t\nb\t\n");
    }
    assert!(
        cluster
            .howdah(["streaming", "-help"])
            .ok()
            .starts_with("Usage: ")
    );
}

#[test]
fn tasks_know_their_place() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("in", "first\nagain\n");
    cluster.write_local("stop.tgz", include_bytes!("data/stop.tgz"));
    let mapper = "sh -c 'cat; echo $map_input_file $map_input_start $mapred_job_id; head -n1 stop.tgz/stop.txt; \
        echo beside | hdfs dfs -put - $mapreduce_task_output_dir/side-$mapreduce_task_partition'";
    cluster.write_local("mapper", mapper);
    let job = cluster.sh("mapred streaming -archives stop.tgz -input in -output out -mapper \"$(cat mapper)\" -reducer NONE");
    job.ok();
    let id = job
        .stderr
        .split_once("Running job: ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    let uri = format!(
        "{}/user/{}/in",
        cluster.status().fs,
        protocol::trust::current_user().unwrap()
    );
    // A small file is halved, and a line that starts on the boundary belongs to the first half.
    let expected =
        format!("first\t\nagain\t\n{uri} 0 {id}\t\nthe\t\n{uri} 6 {id}\t\nthe\t\nbeside\nbeside\n");
    assert_eq!(String::from_utf8(cluster.cat("out/*")).unwrap(), expected);
}

#[test]
fn a_background_job_runs_on() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("in", "a\n");
    let gate = cluster.local_dir().join("gate");
    let mapper = format!(
        "sh -c 'until [ -e {} ]; do sleep 0.01; done; cat'",
        gate.display()
    );
    assert_says(
        &stream(&cluster, &["-background", "-mapper", &mapper]),
        "running in background",
    );
    cluster.write_local("gate", "");
    wait_until("the job ends", || {
        cluster.howdah(["dfs", "-test", "-e", "out/_SUCCESS"]).code == 0
    });
    assert_eq!(cluster.cat("out/part-00000"), b"a\t\n");
}

#[test]
fn mrjob_runs_unmodified() {
    let cluster = Cluster::start(2, &[]);
    let python = run(Command::new(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/python-path"),
    )
    .arg("clients"))
    .ok();
    let python = python.trim();
    cluster.write_local("job.py", include_str!("top_words.py"));
    cluster.write_local("text", include_str!("data/words.txt"));
    let command = format!(
        "{python} job.py --no-conf -r hadoop --python-bin {python} -D mapreduce.job.reduces=2 text"
    );

    let job = cluster.sh(&command);
    assert_eq!(job.ok(), "\"top\"\t[\"the\", \"sits\"]\n");
    assert_says(&job, "lines=4");
    assert!(!job.stderr.contains("STDERR"), "{}", job.stderr);

    cluster.write_local("text", "poison\n");
    let job = cluster.sh(&command);
    assert_says(job.fails("Probable cause of failure"), "ValueError: poison");
}
