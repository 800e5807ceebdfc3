//! Unmodified Hadoop jars on real clusters.

#[path = "../common/mod.rs"]
mod common;

mod bad_input;
mod conformance;
mod habits;
mod tasks;
mod tutorial;

use common::{Cluster, Output, run};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java");

/// A cluster whose local folder has `jobs.jar`, `library.jar` and the cases' inputs.
fn prepared(nodes: usize) -> Cluster {
    let cluster = Cluster::start(nodes, &[]);
    cases(&cluster, "prepare");
    // A first use builds the bridge, which no test should wait for or hear of.
    cluster.howdah(["classpath"]).ok();
    cluster
}

fn cases(cluster: &Cluster, step: &str) -> String {
    let script = format!("{HERE}/cases.py");
    run(cluster.program("python3").args([&script, step])).ok()
}

/// Runs `howdah jar jobs.jar` with the words of `line`.
fn job(cluster: &Cluster, line: &str) -> Output {
    cluster.howdah(
        ["jar", "jobs.jar"]
            .into_iter()
            .chain(line.split_whitespace()),
    )
}

/// The value of the counter with this label in a job's log.
fn counter(output: &Output, label: &str) -> u64 {
    let prefix = format!("\t\t{label}=");
    let mut lines = output.stderr.lines();
    let value = lines.find_map(|line| line.strip_prefix(&prefix));
    value.map_or(0, |value| value.parse().unwrap())
}

fn exists(cluster: &Cluster, path: &str) -> bool {
    cluster.howdah(["dfs", "-test", "-e", path]).code == 0
}
