//! The `dfs` shell and `distcp`, through the real binary.

#[path = "../common/mod.rs"]
mod common;

mod apache;
mod bad_input;
mod conformance;
mod copies;
mod distcp;
mod trash;

use common::{Cluster, Output};

/// Runs `howdah` with the words of `line`, none of which holds a space.
fn howdah(cluster: &Cluster, line: &str) -> Output {
    cluster.howdah(line.split(' '))
}

/// The paths under `dir`, relative to it, apart by spaces.
fn tree(cluster: &Cluster, dir: &str) -> String {
    let listing = cluster.howdah(["dfs", "-ls", "-R", "-C", dir]).ok();
    let names = listing.lines().map(|path| &path[dir.len() + 1..]);
    names.collect::<Vec<_>>().join(" ")
}

/// Bytes in which any slip of position shows.
fn noise(length: usize) -> Vec<u8> {
    let scramble = |at: u64| (at.wrapping_mul(at).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
    (0..length as u64).map(scramble).collect()
}
