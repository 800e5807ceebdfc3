//! Other people's HDFS clients, unmodified and on their default settings.
//!
//! Each moves the same awkward files from `/given` to `/moved` with its own calls. Howdah's shell
//! puts them and gets them back, so a client and server that mangle a name alike still fail.

#[path = "../common/mod.rs"]
mod common;

mod curl;
mod java;
mod python;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use common::{Cluster, run};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stock_clients");

const ODD_NAMES: &[&str] = &[
    "two words",
    "100%",
    "%20",
    "a+b",
    "a=b&c",
    "what?#1",
    "it's \"quoted\"",
    "données-象-🐘",
];

/// Checks that `client` moves every file of `/given` to `/moved`, on a cluster of `nodes`.
fn check_moves_files(nodes: usize, client: impl FnOnce(&Cluster)) {
    let cluster = Cluster::start(nodes, &["dfs.blocksize=1m"]);
    for (name, content) in awkward_files() {
        cluster.write_local(&format!("given/{name}"), content);
    }
    cluster.howdah(["dfs", "-put", "given", "/given"]).ok();

    client(&cluster);

    cluster.howdah(["dfs", "-get", "/moved", "moved"]).ok();
    check_holds_awkward_files(&cluster.local_dir().join("moved"));
    let listing = cluster.howdah(["dfs", "-ls", "/given"]);
    listing.fails("No such file or directory");
}

fn awkward_files() -> BTreeMap<&'static str, Vec<u8>> {
    let named = ODD_NAMES.iter().map(|name| (*name, name.as_bytes().into()));
    // A prime period shows any byte out of place, and no half ends on a chunk's edge.
    let blocks = (0..2_500_003).map(|at| (at % 251) as u8).collect();
    let sized = [("empty", Vec::new()), ("three-blocks", blocks)];
    named.chain(sized).collect()
}

#[track_caller]
fn check_holds_awkward_files(dir: &Path) {
    let expected = awkward_files();
    let entries = fs::read_dir(dir).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, Vec::from_iter(expected.keys().copied()));
    for (name, content) in expected {
        assert!(
            fs::read(dir.join(name)).unwrap() == content,
            "{name} differs"
        );
    }
}

fn http_url(cluster: &Cluster) -> String {
    let url = cluster.status().http;
    // Some clients take port 0 for none, and would call whatever is on their default port.
    assert!(!url.ends_with(":0"), "the web daemon has no port");
    url
}

/// The line that one of the commands in `scripts/` prints.
fn script(name: &str, args: &[&str]) -> String {
    let path = format!("{}/scripts/{name}", env!("CARGO_MANIFEST_DIR"));
    run(Command::new(path).args(args)).ok().trim_end().into()
}
