//! Jobs on five hosts, of which one is cut off and another lost while the maps run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::thread;

use crate::common::hosts::Hosts;
use crate::common::{Cluster, wait_until};
use crate::{holders, howdah, on};

const CUT_OFF: usize = 4;
const LOST: usize = 5;

/// No reducer has any map's output before the faults, and no backup hides them.
const JOB_SETTINGS: &str = "-D mapreduce.job.reduce.slowstart.completedmaps=1 \
                            -D mapreduce.map.speculative=false -D mapreduce.job.reduces=3";

#[test]
fn terasort_outlasts_a_partition_and_a_lost_host() {
    let hosts = five_hosts("256k", |_| {});
    let master = &hosts[1];
    howdah(
        master,
        "jar examples teragen -D mapreduce.job.maps=5 100000 /rows",
    )
    .ok();
    let replicas = "-D mapreduce.terasort.output.replication=3";
    let sort = format!("jar examples terasort {JOB_SETTINGS} {replicas} /rows /sorted");
    run_through_faults(&hosts, &sort);

    let rows = master.cat("/rows/part-*");
    let mut expected: Vec<_> = rows.chunks(100).collect();
    expected.sort_by_key(|row| &row[..10]);
    assert_eq!(expected.len(), 100_000);
    assert!(hosts[CUT_OFF].cat("/sorted/part-*") == expected.concat());
    wait_until("the lost replicas are made again", || {
        let blocks = holders(master, "/rows");
        blocks.len() >= 39
            && blocks
                .iter()
                .all(|it| it.len() == 3 && !it.contains(&(LOST as u8)))
    });
}

#[test]
fn a_java_job_does_too_on_hosts_that_have_only_a_jvm() {
    let class_path = Cluster::unstarted("none").howdah(["classpath"]).ok();
    let mut entries = class_path.split(':');
    let (cache, _) = entries
        .find_map(|it| it.split_once("/java/bridge-"))
        .unwrap();
    let hosts = five_hosts("64k", |host| {
        let hide = format!(
            "mount -t tmpfs none {cache}
             for tool in javac mvn; do mount --bind /bin/false $(command -v $tool); done"
        );
        on(host, &hide).ok();
    });
    let master = &hosts[1];
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java/jobs");
    let build = format!(
        "javac -cp '{}' -d classes {sources}/Driver.java {sources}/WordCount.java
         jar cf count.jar -C classes .",
        class_path.trim()
    );
    on(master, &build).ok();

    let (mut random, mut counts) = (fastrand::Rng::with_seed(9), BTreeMap::<_, u32>::new());
    let mut text = String::new();
    for _ in 0..250_000 {
        let word = format!("w{}", random.u32(..5000));
        text.extend([&word, "\n"]);
        *counts.entry(word).or_default() += 1;
    }
    // From the master, each block would have a replica there, and its node would take most maps.
    for (host, part) in text.lines().collect::<Vec<_>>().chunks(50_000).enumerate() {
        howdah(master, "dfs -mkdir -p /text").ok();
        hosts[host + 1].put(&format!("/text/{host}"), part.join("\n"));
    }
    run_through_faults(
        &hosts,
        &format!("jar count.jar jobs.WordCount {JOB_SETTINGS} /text /counts"),
    );

    let output = String::from_utf8(master.cat("/counts/part-*")).unwrap();
    let mut lines: Vec<_> = output.lines().collect();
    lines.sort_unstable();
    let expected: Vec<_> = counts
        .iter()
        .map(|(word, count)| format!("{word}\t{count}"))
        .collect();
    assert!(lines == expected);
}

/// `prepare` is given each host but the master before it joins.
fn five_hosts(block_size: &str, prepare: impl Fn(&Cluster)) -> Hosts {
    let hosts = Hosts::new(5);
    let one_slot = "-Dmapreduce.tasktracker.map.tasks.maximum=1";
    hosts.open(&[one_slot, &format!("-Ddfs.blocksize={block_size}")]);
    for host in 2..=5 {
        prepare(&hosts[host]);
        hosts.join(host, &[one_slot]);
    }
    hosts
}

/// Strikes each of the two hosts once it holds a map's output, and heals the partition once the
/// jobtracker has given that host up. Asserts that the job succeeds, by doing their work again.
fn run_through_faults(hosts: &Hosts, line: &str) {
    let master = &hosts[1];
    let [cut_off, lost] = [CUT_OFF, LOST].map(|host| hosts[host].daemons("tasktracker").remove(0));
    // Among the logs that a failing test prints.
    let log = master.dir().join("logs/job.log");
    let mut job = master.command(line.split_whitespace());
    let mut job = job.stderr(File::create(&log).unwrap()).spawn().unwrap();
    let [first, second] = thread::scope(|scope| {
        let strike = |dir, fault: fn(&Hosts, usize), host| {
            scope.spawn(move || {
                let mut held = None;
                wait_until("the host has a map's output", || {
                    held = map_output_in(dir);
                    held.is_some()
                });
                fault(hosts, host);
                held.unwrap()
            })
        };
        let strikes = [
            strike(&cut_off.dir, Hosts::cut, CUT_OFF),
            strike(&lost.dir, Hosts::crash, LOST),
        ];
        strikes.map(|strike| strike.join().unwrap())
    });
    assert!(
        job.try_wait().unwrap().is_none(),
        "the job ended before the faults"
    );

    let is_active = || {
        let trackers = howdah(master, "job -list-active-trackers").ok();
        trackers.contains(cut_off.node.as_deref().unwrap())
    };
    wait_until("the host is given up", || !is_active());
    hosts.heal(CUT_OFF);
    let status = job.wait().unwrap();
    assert!(status.success(), "{}", fs::read_to_string(log).unwrap());
    wait_until("the host is back", is_active);

    for attempt in [first, second] {
        let (task, number) = attempt.rsplit_once('_').unwrap();
        let again = format!("{task}_{}", number.parse::<u32>().unwrap() + 1);
        let said = howdah(master, &format!("job -logs {again}")).text();
        assert!(said.contains(&again), "{attempt} was not run again: {said}");
    }
}

/// The attempt of a map whose output is in a tasktracker's directory.
fn map_output_in(dir: &Path) -> Option<String> {
    let jobs = fs::read_dir(dir.join("jobs")).ok()?.flatten();
    let mut files = jobs
        .filter_map(|job| fs::read_dir(job.path()).ok())
        .flatten()
        .flatten();
    files.find_map(|file| Some(file.file_name().to_str()?.strip_suffix(".out")?.to_owned()))
}
