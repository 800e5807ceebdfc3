//! Clusters on several hosts, each a set of namespaces, and the ports that they open.

#[path = "../common/mod.rs"]
mod common;

mod certificates;
mod crowds;
mod faults;
mod joining;
mod refusals;
mod services;

use std::collections::BTreeSet;

use common::{Cluster, Output, run};

/// Runs any program on `place`'s host.
fn on(place: &Cluster, line: &str) -> Output {
    run(place.program("sh").args(["-ec", line]))
}

/// Runs `howdah` with the words of `line`.
fn howdah(place: &Cluster, line: &str) -> Output {
    place.howdah(line.split_whitespace())
}

/// For each block of `path`, the hosts that have a replica, by their numbers.
fn holders(place: &Cluster, path: &str) -> Vec<BTreeSet<u8>> {
    let report = howdah(place, &format!("fsck {path} -files -blocks -locations")).text();
    let hosts = |line: &str| {
        let after_network = line.split("192.0.2.").skip(1);
        after_network
            .map(|rest| rest.as_bytes()[0] - b'0')
            .collect()
    };
    let blocks = report.lines().filter(|line| line.contains(" len="));
    blocks.map(hosts).collect()
}
