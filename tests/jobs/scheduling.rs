//! Where and when tasks run.

use std::collections::BTreeMap;

use client::jobs::JobClient;
use protocol::jobs::{Counter, JobState, TaskKind, Wait};

use crate::common::Cluster;
use crate::harness::{Background, Gate, job, small_cluster, stream};

#[test]
fn maps_run_where_fsck_says_that_their_blocks_are() {
    let settings = [
        "dfs.replication=1",
        "dfs.blocksize=1m",
        "mapreduce.tasktracker.map.tasks.maximum=1",
    ];
    let cluster = Cluster::start(3, &settings);
    let line = format!("{}\n", "x".repeat((1 << 16) - 1));
    cluster.put("/text", line.repeat(60 * 16));
    let log = cluster.howdah(["jar", "examples", "wordcount", "/text", "/out"]);
    log.ok();

    let fsck = cluster
        .howdah(["fsck", "/text", "-files", "-blocks", "-locations"])
        .ok();
    let blocks: Vec<&str> = fsck.lines().filter(|row| row.contains(" len=")).collect();
    assert_eq!(blocks.len(), 60);
    let jobs = JobClient::new(&cluster.settings()).unwrap();
    let report = jobs.list().unwrap().remove(0);
    let details = jobs.details(report.id).unwrap();
    let mut local = BTreeMap::<_, i64>::new();
    for map in details
        .attempts
        .iter()
        .filter(|it| it.id.task.kind == TaskKind::Map)
    {
        let split = &details.splits[map.id.task.index as usize].description;
        let (start, _) = split.rsplit(':').next().unwrap().split_once('+').unwrap();
        let block = blocks[start.parse::<usize>().unwrap() >> 20];
        *local.entry(&map.node).or_default() += i64::from(block.contains(&*map.node));
    }
    assert_eq!(local.len(), 3);
    let local: i64 = local.values().sum();
    assert!(local >= 57, "{local} of 60 maps were local\n{fsck}");
    assert_eq!(report.counters.total(Counter::DATA_LOCAL_MAPS), local);
    assert!(log.stderr.contains("\t\tLaunched map tasks=60\n"));
    assert!(
        log.stderr
            .contains(&format!("\t\tData-local map tasks={local}\n"))
    );
}

#[test]
fn a_small_job_says_that_it_waits_and_then_passes_a_large_one() {
    let (cluster, jobs) = small_cluster(1);
    let (first, rest) = (Gate::new(&cluster, "first"), Gate::new(&cluster, "rest"));
    let script = format!(
        "case $mapreduce_task_partition in 0) exec {};; *) exec {};; esac",
        first.command, rest.command
    );
    cluster.write_local("large.sh", script);
    let large = job("/large", &["-files", "large.sh", "-mapper", "sh large.sh"]);
    let large = Background::start(&cluster, &large);
    first.arrival("m_000000_0");
    let small = "-input /in/a -output /small -mapper cat -numReduceTasks 0 -D mapreduce.job.maps=1";
    let small = Background::start(&cluster, &small.split(' ').collect::<Vec<_>>());
    assert_eq!(jobs.status(small.id).unwrap().waiting, Some(Wait::Slot));
    let list = cluster.howdah(["job", "-list"]).ok();
    assert!(list.contains("waiting for a slot: other jobs hold them all"));

    first.open();
    small.finish().ok();
    assert_eq!(jobs.status(large.id).unwrap().state, JobState::Running);
    rest.open();
    large.finish().ok();
}

#[test]
fn an_early_reducer_gives_its_slot_to_another_jobs_maps() {
    let (cluster, jobs) = small_cluster(3);
    let gate = Gate::new(&cluster, "gate");
    let slow = Background::start(&cluster, &job("/slow", &["-mapper", &gate.command]));
    slow.wait_for(&jobs, "the reducer starts", |it| it.reduces.running == 1);
    stream(&cluster, "/quick", &["-mapper", "cat"]).ok();
    gate.open();
    assert!(slow.finish().stderr.contains("Killed reduce tasks=1"));
    assert_eq!(cluster.cat("/slow/part-*"), b"a\t\nb\t\n");
}
