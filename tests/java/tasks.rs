//! What a task may do to its JVM, and what becomes of a job's output.

use std::collections::HashSet;
use std::process::Stdio;

use crate::common::{Cluster, Output, wait_until};
use crate::{counter, exists, job, prepared};

/// Runs a map for each line of `orders`, in turn.
fn mischief(cluster: &Cluster, name: &str, orders: &str, options: &str) -> Output {
    cluster.put(&format!("{name}.in"), orders);
    job(
        cluster,
        &format!("jobs.Mischief {options} {name}.in {name}"),
    )
}

fn one_slot() -> Cluster {
    let cluster = Cluster::start(1, &["mapreduce.tasktracker.map.tasks.maximum=1"]);
    crate::cases(&cluster, "prepare");
    cluster
}

fn word_after<'a>(text: &'a str, prefix: &str) -> &'a str {
    let rest = text.split_once(prefix).expect(text).1;
    rest.split([' ', ',', '\n']).next().unwrap()
}

#[test]
fn tasks_share_a_jvm_and_nothing_else() {
    let cluster = one_slot();
    let jvms = |name: &str| {
        let seen = String::from_utf8(cluster.cat(&format!("{name}/part-*"))).unwrap();
        let clean = "tasks=0 thread=false file=false property=null jvm=";
        let jvm = |line: &str| line.strip_prefix(clean).expect(&seen).to_owned();
        seen.lines().map(jvm).collect::<HashSet<_>>()
    };
    let first = mischief(&cluster, "first", "look\nlook\nlook\n", "");
    first.ok();
    mischief(&cluster, "second", "look\n", "").ok();
    assert_eq!(jvms("first").len(), 1);
    assert_eq!(jvms("first"), jvms("second"));

    mischief(&cluster, "thread", "thread\n", "").ok();
    mischief(&cluster, "third", "look\n", "").ok();
    assert_ne!(jvms("first"), jvms("third"));

    let logs = cluster
        .howdah(["job", "-logs", word_after(&first.stderr, "Running job: ")])
        .ok();
    assert_eq!(logs.matches("out: look").count(), 3, "{logs}");
    assert_eq!(logs.matches("err: look").count(), 3, "{logs}");
}

#[test]
fn a_failure_is_explained_and_leaves_no_output() {
    let cluster = one_slot();
    let once = "-D mapreduce.map.maxattempts=1";
    let thrown = mischief(&cluster, "throw", "throw\n", once);
    thrown
        .fails("NumberFormatException: For input string: \"seven\"\n\tat jobs.Mischief$Obey.map(");
    thrown.fails("/throw.in:0+5");
    let attempt = word_after(&thrown.stderr, "-rerun ");
    cluster
        .howdah(["job", "-rerun", attempt])
        .fails("\"seven\"");

    mischief(&cluster, "exit", "exit\n", once).fails("called System.exit\n\tat jobs.Mischief$Obey");
    let small = format!("{once} -D mapred.child.java.opts=-Xmx64m");
    mischief(&cluster, "hoard", "hoard\n", &small)
        .fails("OutOfMemoryError")
        .fails("-Xmx");
    let impatient = format!("{once} -D mapreduce.task.timeout=1500");
    mischief(&cluster, "hang", "hang\n", &impatient).fails("Timed out");
    for name in ["throw", "exit", "hoard", "hang"] {
        assert!(!exists(&cluster, name), "{name}");
    }

    let retried = mischief(&cluster, "retried", "exit once\nfine\n", "");
    retried.ok();
    assert_eq!(counter(&retried, "Failed map tasks"), 1);
    let listed = cluster.sh("hdfs dfs -ls -C retried").ok();
    assert_eq!(
        listed,
        "retried/_SUCCESS\nretried/part-m-00000\nretried/part-m-00001\n"
    );
}

#[test]
fn what_a_jvm_sets_once_does_not_hold_for_later_tasks() {
    let cluster = one_slot();
    mischief(&cluster, "few", "fine\n", "").ok();
    let options = "-D mapreduce.map.maxattempts=1 -D mapreduce.job.counters.max=300";
    let many = mischief(&cluster, "many", "counters\n", options);
    many.ok();
    assert_eq!(counter(&many, "c199"), 1);

    let options = "-D mapreduce.map.maxattempts=1 -D howdah.java.reuse=false";
    mischief(&cluster, "own", "url\nurl\n", options).ok();
    let retried = mischief(&cluster, "retried", "url\nurl\n", "");
    retried.ok();
    assert_eq!(counter(&retried, "Failed map tasks"), 1);
}

#[test]
fn a_running_job_holds_its_folder_and_a_killed_one_gives_it_up() {
    let cluster = prepared(1);
    cluster.put("hang", "hang\n");
    let mut driver = cluster.command(["jar", "jobs.jar", "jobs.Mischief", "hang", "out"]);
    let mut driver = driver.stderr(Stdio::null()).spawn().unwrap();
    let running = || cluster.howdah(["job", "-list"]).ok();
    wait_until("the job runs", || running().contains("job_"));
    job(&cluster, "jobs.WordCount hang out").fails("already exists");

    // The job needs no driver.
    driver.kill().unwrap();
    driver.wait().unwrap();
    let id = format!("job_{}", word_after(&running(), "job_"));
    cluster.howdah(["job", "-kill", id.trim()]).ok();
    assert!(!exists(&cluster, "out"));
}

#[test]
fn of_two_jobs_racing_for_a_folder_one_wins_whole() {
    let cluster = prepared(1);
    let racers = ["a", "b"].map(|name| {
        cluster.put(name, format!("{name}\n{name}\n"));
        let mut driver = cluster.command(["jar", "jobs.jar", "jobs.Mischief", name, "out"]);
        (name, driver.stderr(Stdio::null()).spawn().unwrap())
    });
    let ended = racers.map(|(name, mut driver)| driver.wait().unwrap().success().then_some(name));
    let winners: Vec<_> = ended.into_iter().flatten().collect();
    assert_eq!(winners.len(), 1);
    assert_eq!(
        cluster.cat("out/part-*"),
        format!("{0}\n{0}\n", winners[0]).as_bytes()
    );
}

#[test]
fn a_job_and_its_driver_outlive_the_jobtracker_and_a_straggler() {
    let cluster = prepared(2);
    cluster.put("in", "straggle\nfine\n");
    let mut driver = cluster.command(["jar", "jobs.jar", "jobs.Mischief", "in", "out"]);
    let mut driver = driver.stderr(Stdio::null()).spawn().unwrap();
    wait_until("a map has committed", || {
        exists(&cluster, "out/_temporary/0/task_*/part-m-00001")
    });
    cluster.daemons("jobtracker")[0].kill();
    cluster.howdah(["start"]).ok();

    assert!(driver.wait().unwrap().success());
    assert_eq!(cluster.cat("out/part-*"), b"straggle\nfine\n");
    assert_eq!(
        cluster.sh("hdfs dfs -ls -C out").ok(),
        "out/_SUCCESS\nout/part-m-00000\nout/part-m-00001\n"
    );
}
