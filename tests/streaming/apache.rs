//! Replays cases.txt, and expects what Apache's Streaming did with it.

use std::fmt::Write;
use std::path::Path;

use crate::common::{Cluster, run};

const COUNTERS: [&str; 3] = [
    "Map input records=",
    "Map output records=",
    "Reduce output records=",
];

#[test]
fn local_jobs_agree_with_apache() {
    let place = Cluster::unstarted("none");
    copy_data(&place);
    replay(&place, &["-fs", "file:///", "-jt", "local"]);
}

#[test]
fn cluster_jobs_agree_with_apache() {
    // The recordings come from the local runner, which neither halves small files nor retries.
    let cluster = Cluster::start(2, &[]);
    copy_data(&cluster);
    cluster.sh("hdfs dfs -put * .").ok();
    replay(
        &cluster,
        &["-Dmapreduce.job.maps=1", "-Dmapreduce.map.maxattempts=1"],
    );
}

fn copy_data(place: &Cluster) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for (from, to) in [
        ("tests/streaming/data/.", "."),
        ("formats/tests/hadoop/recorded", "formats"),
    ] {
        run(place.program("cp").arg("-R").arg(root.join(from)).arg(to)).ok();
    }
}

fn replay(place: &Cluster, generic: &[&str]) {
    let cases: Vec<_> = include_str!("cases.txt").split("\n= ").skip(1).collect();
    let recorded: Vec<_> = include_str!("recorded.txt")[2..].split("\n= ").collect();
    assert_eq!(cases.len(), recorded.len(), "run tests/streaming/record");
    let mut differences = String::new();
    for (index, (case, expected)) in cases.iter().zip(recorded).enumerate() {
        let (found, log) = transcript(place, generic, case, &format!("out-{index}"));
        if found.trim_end() != expected.trim_end() {
            writeln!(differences, "Apache: {expected}\nHowdah: {found}{log}").unwrap();
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

/// What the recorder would write for this run, and the job's log.
fn transcript(place: &Cluster, generic: &[&str], case: &str, output: &str) -> (String, String) {
    let (name, options) = case.trim_end().split_once('\n').unwrap();
    let mut command = place.command(["streaming"]);
    command
        .args(generic)
        .args(options.lines().flat_map(|option| option.splitn(2, ' ')));
    let job = run(command.args(["-output", output]));
    let mut text = format!("{name}\nexit {}\n", job.code);
    let dfs = |args: &[&str]| place.howdah([&["dfs"], generic, args].concat());
    if job.code != 0 {
        assert_eq!(
            dfs(&["-test", "-e", output]).code,
            1,
            "{name} left its output"
        );
        assert!(
            job.stderr.ends_with("Streaming Command Failed!\n"),
            "{}",
            job.stderr
        );
        return (text, job.stderr);
    }
    let log = || job.stderr.lines().map(str::trim);
    let stock = log().filter(|line| COUNTERS.iter().any(|name| line.starts_with(name)));
    let own = log()
        .skip_while(|line| *line != "app")
        .skip(1)
        .take_while(|line| line.contains('='));
    for counter in stock.chain(own).filter(|line| !line.ends_with("=0")) {
        writeln!(text, "{counter}").unwrap();
    }
    for file in dfs(&["-ls", "-C", output]).ok().lines() {
        writeln!(text, "{}", file.rsplit('/').next().unwrap()).unwrap();
        let content = dfs(&["-text", file]);
        content.ok();
        for line in content.stdout.split_inclusive(|byte| *byte == b'\n') {
            writeln!(text, "  {}", line.escape_ascii()).unwrap();
        }
    }
    (text, job.stderr)
}
