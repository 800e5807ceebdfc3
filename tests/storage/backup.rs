//! Exports of the namespace, and namenodes whose namespace is empty, older or another cluster's.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use protocol::hdfs::calls::{Create, DRAFT_SUFFIX, IsFileClosed, create_flag};

use crate::common::{Cluster, wait_until};
use crate::connect;

/// Every replica's file on a one-node cluster.
fn replicas(cluster: &Cluster) -> BTreeSet<PathBuf> {
    let entries = |dir: PathBuf| {
        fs::read_dir(dir)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    entries(cluster.dir().join("node1/datanode"))
        .flat_map(entries)
        .collect()
}

fn restore(cluster: &Cluster, export: &str) {
    cluster.howdah(["stop"]).ok();
    cluster.howdah(["dfsadmin", "-restoreImage", export]).ok();
}

#[test]
fn an_older_namespace_deletes_nothing_and_a_newer_one_brings_all_back() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("/old", "old");
    cluster.howdah(["dfsadmin", "-fetchImage", "older"]).ok();
    cluster.put("/later", "later");
    let newer = cluster.howdah(["dfsadmin", "-fetchImage", "."]).ok();
    let before = replicas(&cluster);
    assert_eq!(before.len(), 2);

    restore(&cluster, "older");
    cluster.howdah(["start"]).ok();
    assert_eq!(cluster.cat("/old"), b"old");
    cluster
        .howdah(["dfs", "-cat", "/later"])
        .fails("No such file");
    // Deletions are obeyed in order, so any that the start called for come before this one.
    cluster.put("/marker", "x");
    cluster.howdah(["dfs", "-rm", "-skipTrash", "/marker"]).ok();
    wait_until("only the marker is gone", || replicas(&cluster) == before);

    restore(&cluster, newer.trim_end());
    cluster.howdah(["start"]).ok();
    assert_eq!(cluster.cat("/{later,old}").len(), 8);
}

#[test]
fn datanodes_refuse_an_empty_or_foreign_namespace_and_keep_their_replicas() {
    let [cluster, other] = [(); 2].map(|()| Cluster::start(1, &[]));
    cluster.put("/f", "kept");
    cluster.howdah(["dfsadmin", "-fetchImage", "own"]).ok();
    let foreign = other.howdah(["dfsadmin", "-fetchImage", "foreign"]).ok();
    let before = replicas(&cluster);

    cluster.howdah(["stop"]).ok();
    fs::remove_dir_all(cluster.dir().join("namenode")).unwrap();
    cluster.howdah(["start"]).fails("Incompatible clusterIDs");
    restore(&cluster, foreign.trim_end());
    cluster.howdah(["start"]).fails("Incompatible clusterIDs");
    assert_eq!(replicas(&cluster), before);

    restore(&cluster, "own");
    cluster.howdah(["start"]).ok();
    assert_eq!(cluster.cat("/f"), b"kept");
}

#[test]
fn a_restore_that_is_refused_changes_nothing() {
    let cluster = Cluster::start(1, &[]);
    cluster.howdah(["dfsadmin", "-fetchImage", "export"]).ok();
    cluster.put("/f", "kept");
    let try_restore = |file| cluster.howdah(["dfsadmin", "-restoreImage", file]);
    try_restore("export").fails("run `howdah stop` first");
    let elsewhere = ["dfsadmin", "-fs", "file:///", "-fetchImage", "export"];
    cluster.howdah(elsewhere).fails("choose a cluster");

    cluster.howdah(["stop"]).ok();
    let export = fs::read(cluster.local_dir().join("export")).unwrap();
    cluster.write_local("short", &export[..export.len() - 1]);
    cluster.write_local("text", "this is some other kind of file");
    try_restore("short").fails("it ends too soon");
    try_restore("text").fails("it is no export");
    try_restore("absent").fails("cannot restore absent");
    cluster.howdah(["start"]).ok();
    assert_eq!(cluster.cat("/f"), b"kept");
}

#[test]
fn the_namenode_serves_on_while_checkpoints_fail() {
    let cluster = Cluster::start(1, &[]);
    let obstacle = cluster.daemons("namenode")[0].dir.join("export.new");
    fs::create_dir(&obstacle).unwrap();
    for path in ["/a", "/b"] {
        cluster
            .howdah(["dfsadmin", "-fetchImage", "backup"])
            .fails("export.new");
        cluster.put(path, "kept");
    }
    fs::remove_dir(obstacle).unwrap();
    cluster.howdah(["dfsadmin", "-fetchImage", "backup"]).ok();
    cluster.restart();
    assert_eq!(cluster.cat("/?"), b"keptkept");
}

#[test]
fn an_upload_that_an_export_caught_midway_is_not_deleted() {
    let cluster = Cluster::start(1, &[]);
    let upload = Create {
        src: "/upload".to_owned(),
        client_name: format!("web{DRAFT_SUFFIX}"),
        create_flag: create_flag::CREATE,
        replication: 1,
        block_size: 1 << 20,
        ..Create::default()
    };
    connect(&cluster).call(&upload).unwrap();
    cluster.howdah(["dfsadmin", "-fetchImage", "midway"]).ok();
    restore(&cluster, "midway");
    cluster.howdah(["start"]).ok();

    // It stays an ordinary file after the start that restored it.
    cluster.howdah(["stop"]).ok();
    cluster
        .howdah(["start", "-D", "dfs.namenode.lease-hard-limit-sec=1"])
        .ok();
    let (hdfs, is_closed) = (connect(&cluster), IsFileClosed { src: upload.src });
    wait_until("it is closed", || hdfs.call(&is_closed).unwrap().result);
}
