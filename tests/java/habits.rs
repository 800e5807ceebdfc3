//! Jobs that bend the rules in ways that Hadoop puts up with.

use crate::common::{Cluster, Output};
use crate::{job, prepared};

/// Runs a habit, with no retries, into a folder of its name.
fn habit(cluster: &Cluster, options: &str, name: &str, input: &str) -> Output {
    let once = "-D mapreduce.map.maxattempts=1 -D mapreduce.reduce.maxattempts=1";
    job(
        cluster,
        &format!("jobs.Habits {once} {options} {name} {input} {name}"),
    )
}

#[test]
fn a_key_that_is_never_equal_is_sorted() {
    let cluster = prepared(1);
    let mut scores: Vec<u64> = (0..40_000_u64).map(|it| it * it % 10_007 % 40).collect();
    let lines =
        |scores: &[u64], end| -> String { scores.iter().map(|it| format!("{it}{end}")).collect() };
    cluster.put("in", lines(&scores, "\n"));
    habit(&cluster, "", "rank", "in").ok();
    scores.sort_by(|a, b| b.cmp(a));
    assert!(cluster.cat("rank/part-*") == lines(&scores, "\t\n").as_bytes());
}

#[test]
fn a_mapper_cannot_swallow_its_combiners_failure() {
    let cluster = prepared(1);
    cluster.put("in", "a\n");
    let options = "-D mapreduce.task.io.sort.mb=1 -D mapreduce.task.timeout=20000";
    for name in ["swallow", "swallow-in-jvm"] {
        habit(&cluster, options, name, "in").fails("the tenth group\n\tat jobs.Habits$FailOnce");
    }
}

#[test]
fn unusual_values_and_committers_work() {
    let cluster = prepared(1);
    cluster.put("in", "a\n");
    habit(&cluster, "", "serializable", "in").ok();
    assert_eq!(cluster.cat("serializable/part-*"), b"a\tNote[text=a]\n");

    habit(&cluster, "", "elsewhere", "in").ok();
    assert_eq!(cluster.cat("elsewhere/today/part-*"), b"a\t1\n");
    assert!(!crate::exists(&cluster, "elsewhere/_temporary"));

    // Its first key starts as a UTF-16 file does.
    habit(&cluster, "", "binary", "in").ok();
    habit(&cluster, "", "read-binary", "binary").ok();
    assert_eq!(cluster.cat("read-binary/part-*"), b"\xff\xfe\0\0\ta\n");
}

#[test]
fn a_job_with_its_own_committer_claims_its_folder_and_spares_anothers() {
    let cluster = prepared(1);
    cluster.put("in", "a\n");
    habit(&cluster, "", "raced", "in").fails("raced already exists");
    habit(&cluster, "", "overtaken", "in").fails("was removed while the job ran");
    let left = cluster.howdah(["dfs", "-ls", "-R", "-C"]).ok();
    assert_eq!(
        left,
        "in\novertaken\novertaken/_SUCCESS\nraced\nraced/theirs\n"
    );
}

#[test]
fn reading_a_groups_values_is_progress() {
    let cluster = prepared(1);
    cluster.put("in", "a ".repeat(100));
    habit(&cluster, "-D mapreduce.task.timeout=6000", "ponder", "in").ok();
}
