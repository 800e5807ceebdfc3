//! Worker processes, and the files that travel to them.

use std::collections::BTreeSet;
use std::fs;

use client::jobs::JobClient;
use protocol::jobs::{Counter, JobReport, JobSpec, Program, Split};
use protocol::{ErrorKind, Result};

use crate::common::Cluster;
use crate::harness::{Background, Gate, assert_ends, job, small_cluster, stream};

/// Submits a job of one map whose executable has this digest.
fn run_program(cluster: &Cluster, digest: String, setting: &str) -> Result<JobReport> {
    let mut settings = cluster.settings();
    settings.define(setting)?;
    let jobs = JobClient::new(&settings)?;
    let spec = JobSpec {
        name: "odd".into(),
        user: "ann".into(),
        settings,
        program: Program::Shipped { digest },
        entry: "odd".into(),
        files: Vec::new(),
        reducers: 0,
        output: None,
    };
    let split = Split {
        description: "nothing".into(),
        length: 0,
        nodes: Vec::new(),
        payload: Vec::new(),
    };
    jobs.wait(jobs.submit(spec, vec![split])?)
}

#[test]
fn an_executable_that_is_no_fit_worker_is_refused_by_name_and_not_retried() {
    let (cluster, jobs) = small_cluster(1);
    let logs = cluster.daemons("tasktracker").remove(0).dir.join("logs");
    let flood = format!(
        r"printf '\0\0\0\{:o}' >&0; for log in {}/*/*; do seq 9999 >> $log/stderr; done; sleep 60",
        protocol::jobs::worker::VERSION,
        logs.display()
    );
    let patient = "mapreduce.task.timeout=0";
    for (script, setting, cause) in [
        (
            r"printf '\0\0\0\143' >&0; sleep 60",
            patient,
            "speaks worker protocol 99",
        ),
        (
            "echo usage >&2; exit 3",
            patient,
            "usage\nthe job's executable ended with exit status: 3",
        ),
        (
            "sleep 60",
            "mapreduce.task.timeout=100",
            "said nothing for 100ms",
        ),
        (
            &flood,
            "howdah.task.log.limit=1k",
            "9999\nthe task printed over 1024 bytes",
        ),
    ] {
        let path = cluster.write_local("program", format!("#!/bin/sh\n{script}\n"));
        let report = run_program(&cluster, jobs.ship(&path).unwrap(), setting).unwrap();
        let error = report.failure.unwrap().error;
        assert!(error.message().contains(cause), "{error}");
        assert_eq!(report.counters.total(Counter::TOTAL_LAUNCHED_MAPS), 1);
    }
}

#[test]
fn a_missing_damaged_or_malformed_part_of_a_job_is_named() {
    let (cluster, jobs) = small_cluster(1);
    let never_shipped = run_program(&cluster, "0".repeat(64), "a=b");
    assert_eq!(never_shipped.unwrap_err().kind(), ErrorKind::NotFound);

    let digest = jobs.ship(&cluster.write_local("program", "sent")).unwrap();
    let malformed = run_program(&cluster, digest.clone(), "mapreduce.task.timeout=soon");
    assert!(malformed.unwrap_err().message().contains("timeout=soon"));

    let stored = cluster.daemons("jobtracker")[0]
        .dir
        .join("files")
        .join(&digest);
    fs::write(&stored, "rotten").unwrap();
    let failure = run_program(&cluster, digest, "a=b")
        .unwrap()
        .failure
        .unwrap();
    assert!(
        failure
            .error
            .message()
            .contains("does not match its digest")
    );
    jobs.ship(&cluster.local_dir().join("program")).unwrap();
    assert_eq!(
        fs::read(stored).unwrap(),
        b"sent",
        "the next upload mends it"
    );
}

#[test]
fn one_warm_worker_serves_task_after_task_and_job_after_job() {
    let (cluster, _) = small_cluster(1);
    cluster.write_local("m.sh", "cat >/dev/null; echo $PPID");
    for output in ["/out1", "/out2"] {
        stream(&cluster, output, &["-files", "m.sh", "-mapper", "sh m.sh"]).ok();
    }
    let workers = String::from_utf8(cluster.cat("/out?/part-*")).unwrap();
    assert_eq!(workers.lines().count(), 4);
    assert_eq!(workers.lines().collect::<BTreeSet<_>>().len(), 1);
}

#[test]
fn what_a_successful_task_leaves_running_is_ended() {
    let (cluster, _) = small_cluster(1);
    let gate = Gate::new(&cluster, "gate");
    let running = Background::start(&cluster, &job("/out", &["-mapper", &gate.command]));
    let processes = gate.arrival("m_000000_0");
    gate.open();
    running.finish().ok();
    assert_ends(&processes[1..]);
}

#[test]
fn files_folders_and_archives_reach_tasks_from_the_local_disk_and_hdfs() {
    let (cluster, _) = small_cluster(2);
    cluster.write_local(
        "m.sh",
        "#!/bin/sh\ncat >/dev/null; cat big | wc -c; cat */x renamed",
    );
    cluster.write_local("big", vec![7; 3 << 20]);
    cluster.write_local("folder/x", "local folder\n");
    cluster.write_local("x", "archive\n");
    cluster.sh("tar czf a.tgz x; hdfs dfs -mkdir /remote").ok();
    cluster.put("/remote/x", "remote\n");
    let files = "m.sh,big,folder,hdfs:///remote,hdfs:///remote/x#renamed";
    let args = [
        "-files",
        files,
        "-archives",
        "a.tgz#a",
        "-mapper",
        "m.sh",
        "-reducer",
        "NONE",
    ];
    stream(&cluster, "/out", &args).ok();
    let each = "3145728\t\narchive\t\nlocal folder\t\nremote\t\nremote\t\n";
    assert_eq!(
        String::from_utf8(cluster.cat("/out/part-*")).unwrap(),
        each.repeat(2)
    );
}

#[test]
fn long_partitions_and_many_short_ones_cross_the_shuffle_whole() {
    let (cluster, _) = small_cluster(3);
    let line = |number: usize| format!("c{number:04}\t{}\n", "x".repeat(1000 + number));
    let sorted: String = (0..3000).map(line).collect();
    cluster.put("/in/c", (0..3000).rev().map(line).collect::<String>());
    let args = ["-mapper", "cat", "-D", "mapreduce.job.maps=200"];
    for (output, args) in [("/few", &args[..2]), ("/many", &args)] {
        stream(&cluster, output, args).ok();
        let whole = cluster.cat(&format!("{output}/part-00000"));
        assert!(whole == format!("a\t\nb\t\n{sorted}").as_bytes());
    }
}
