//! Datanodes with several disks, which fail, fill, return and are replaced.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use client::fs::FileSystem;
use client::hdfs::Hdfs;
use protocol::hdfs::calls::{DatanodeReportType, RecoverLease};
use protocol::hdfs::{DatanodeInfo, DiskState};
use protocol::os::mount_point;
use tempfile::TempDir;

use crate::common::{Cluster, Output, wait_until};
use crate::{MIB, assert_holds, begin, connect, connect_with, datanode, noise, read, write};

use DiskState::{Failed, Full, Healthy, ReadOnly};

/// A cluster that is yet to start, and where its two disks will be.
fn with_two_disks() -> (Cluster, [PathBuf; 2]) {
    let cluster = Cluster::unstarted("cluster");
    let disks = ["a", "b"].map(|name| cluster.local_dir().join(name));
    (cluster, disks)
}

fn start(cluster: &Cluster, nodes: &str, [a, b]: &[PathBuf; 2]) -> Output {
    let list = format!(
        "dfs.datanode.data.dir={}, [SSD]file://{}",
        a.display(),
        b.display()
    );
    cluster.howdah([
        "start",
        "--free-ports",
        "--nodes",
        nodes,
        "-D",
        &list,
        "-D",
        "dfs.blocksize=128k",
    ])
}

/// Puts another file system at `disk`, in a way that needs no privileges.
fn mount(disk: &Path) -> TempDir {
    let device = tempfile::tempdir_in("/dev/shm").unwrap();
    assert_ne!(mount_point(device.path()), mount_point(disk));
    symlink(device.path(), disk).unwrap();
    device
}

fn node1(hdfs: &Hdfs) -> DatanodeInfo {
    let mut nodes = hdfs
        .datanodes(DatanodeReportType::Live)
        .unwrap()
        .into_iter();
    nodes.find(|node| node.node_name() == "node1").unwrap()
}

/// Waits until node1's disks have these states and numbers of replicas.
#[track_caller]
fn expect(hdfs: &Hdfs, expected: &[(DiskState, u64)]) {
    wait_until(&format!("the disks are {expected:?}"), || {
        let disks = node1(hdfs).vitals.unwrap().disks.into_iter();
        let disks = disks.map(|disk| (DiskState::try_from(disk.state).unwrap(), disk.replicas));
        disks.eq(expected.iter().copied())
    });
}

fn replica_dir(disk: &Path) -> PathBuf {
    let entries = fs::read_dir(disk.join("node1")).unwrap().flatten();
    entries
        .map(|entry| entry.path())
        .find(|path| path.is_dir())
        .unwrap()
}

#[test]
fn a_failed_disk_is_healed_from_other_nodes_and_may_return_or_be_replaced() {
    let (cluster, disks) = with_two_disks();
    start(&cluster, "2", &disks).ok();
    let (hdfs, content) = (connect(&cluster), noise(MIB));
    write(&hdfs, "/f", &content);
    expect(&hdfs, &[(Healthy, 4), (Healthy, 4)]);
    assert_eq!(node1(&hdfs).vitals.unwrap().bytes_written, MIB as u64);

    let (home, away) = (disks[0].join("node1"), disks[0].join("away"));
    fs::rename(&home, &away).unwrap();
    assert_holds(&hdfs, "/f", &content);
    expect(&hdfs, &[(Failed, 0), (Healthy, 8)]);
    let report = cluster.howdah(["dfsadmin", "-report"]).ok();
    let [a, b] = disks.each_ref().map(|disk| disk.display());
    assert!(
        report.contains(&format!("Disk: {a}/node1: Failed (")),
        "{report}"
    );
    assert!(
        report.contains(&format!(
            "Disk: {b}/node1: Healthy, 8 replicas, 1.00 MiB used"
        )),
        "{report}"
    );

    // Of its four old replicas, the one whose new copy has rotted is kept.
    let name = fs::read_dir(away.join(replica_dir(&disks[1]).file_name().unwrap()));
    let name = name.unwrap().next().unwrap().unwrap().file_name();
    fs::write(replica_dir(&disks[1]).join(&name), [1; 200_000]).unwrap();
    datanode(&cluster, "node2").kill();
    fs::rename(&away, &home).unwrap();
    expect(&hdfs, &[(Healthy, 1), (Healthy, 7)]);
    wait_until("the spares and the rotten copy are gone", || {
        let files = |disk: &PathBuf| fs::read_dir(replica_dir(disk)).unwrap().count();
        disks.each_ref().map(files) == [1, 7]
    });
    assert_holds(&hdfs, "/f", &content);

    cluster.howdah(["start"]).ok();
    fs::rename(&home, &away).unwrap();
    fs::create_dir(&home).unwrap();
    wait_until("the new disk is taken up", || {
        home.join("identity").exists()
    });
    wait_until("its replica is made up", || node1(&hdfs).num_blocks == 8);

    // A task finds its node's replicas on whichever disk has them.
    datanode(&cluster, "node1").kill();
    datanode(&cluster, "node2").kill();
    let list = format!("dfs.datanode.data.dir={a}/node1,{b}/node1");
    assert_holds(
        &connect_with(&cluster, &["howdah.node.name=node1", &list]),
        "/f",
        &content,
    );
}

#[test]
fn a_disk_that_is_not_mounted_is_not_written_and_loses_nothing() {
    let (cluster, disks) = with_two_disks();
    let device = mount(&disks[0]);
    start(&cluster, "1", &disks).ok();
    let hdfs = connect(&cluster);
    let open = ["/1", "/2"].map(|path| {
        let mut writer = begin(&hdfs, path, b"synced");
        writer.hsync().unwrap();
        (path, writer)
    });
    // Whichever way the disks took them, both are now on the first.
    cluster.howdah(["stop"]).ok();
    for file in fs::read_dir(replica_dir(&disks[1])).unwrap().flatten() {
        fs::copy(file.path(), replica_dir(&disks[0]).join(file.file_name())).unwrap();
        fs::remove_file(file.path()).unwrap();
    }
    fs::remove_file(&disks[0]).unwrap();
    fs::create_dir(&disks[0]).unwrap();
    cluster.howdah(["start"]).ok();

    let recover = |path: &str| {
        let call = RecoverLease {
            src: path.to_owned(),
            client_name: "other".to_owned(),
        };
        hdfs.call(&call).map(|closed| closed.result)
    };
    assert!(
        recover("/1")
            .unwrap_err()
            .message()
            .contains("cannot be closed")
    );
    write(&hdfs, "/new", &noise(MIB));
    expect(&hdfs, &[(Failed, 0), (Healthy, 8)]);
    assert!(
        cluster
            .howdah(["dfsadmin", "-report"])
            .ok()
            .contains("/dev/shm is not mounted")
    );
    read(&hdfs, "/1").unwrap_err();

    fs::remove_dir(&disks[0]).expect("nothing was written in its place");
    symlink(device.path(), &disks[0]).unwrap();
    expect(&hdfs, &[(Healthy, 2), (Healthy, 8)]);
    for (path, _) in open {
        wait_until("it is recovered", || recover(path) == Ok(true));
        assert_holds(&hdfs, path, b"synced");
    }

    // An empty disk at the same mount point is a new one.
    fs::rename(device.path().join("node1"), device.path().join("old")).unwrap();
    expect(&hdfs, &[(Healthy, 0), (Healthy, 8)]);
}

#[test]
fn full_and_read_only_disks_serve_what_they_have_and_take_no_more() {
    let (cluster, disks) = with_two_disks();
    let _device = mount(&disks[1]);
    start(&cluster, "1", &disks).ok();
    let (hdfs, content) = (connect(&cluster), noise(MIB));
    write(&hdfs, "/0", &content);
    let restart_with_reserve = |bytes: u64| {
        cluster.howdah(["stop"]).ok();
        cluster
            .howdah(["start", "-D", &format!("dfs.datanode.du.reserved={bytes}")])
            .ok();
    };

    // A reserve between what the two file systems have free fills only one of them.
    restart_with_reserve(0);
    let before = node1(&hdfs).vitals.unwrap().disks;
    restart_with_reserve(before[0].remaining.midpoint(before[1].remaining));
    write(&hdfs, "/1", &content);
    let smaller = usize::from(before[1].remaining < before[0].remaining);
    let mut expected = [0, 1].map(|disk| (Healthy, before[disk].replicas + 8));
    expected[smaller] = (Full, before[smaller].replicas);
    expect(&hdfs, &expected);

    // Not even root can write a file where a directory is.
    fs::create_dir(replica_dir(&disks[1 - smaller]).join("probe")).unwrap();
    restart_with_reserve(0);
    write(&hdfs, "/2", &content);
    expected[smaller] = (Healthy, expected[smaller].1 + 8);
    expected[1 - smaller].0 = ReadOnly;
    expect(&hdfs, &expected);

    // What could not be deleted from it goes when it can be written again.
    let dir = replica_dir(&disks[1 - smaller]);
    let files = || fs::read_dir(&dir).unwrap().map(|file| file.unwrap().path());
    let last = files().filter(|file| file.is_file()).max().unwrap();
    let undeletable = fs::read(&last).unwrap();
    hdfs.delete("/1", false).unwrap();
    expected[1 - smaller].1 -= 8;
    expect(&hdfs, &expected);
    fs::write(&last, undeletable).unwrap();
    fs::remove_dir(dir.join("probe")).unwrap();
    wait_until("it is deleted", || !last.exists());

    restart_with_reserve(u64::MAX);
    begin(&hdfs, "/3", b"x").close().unwrap_err();
    for path in ["/0", "/2"] {
        assert_holds(&hdfs, path, &content);
    }
}

#[test]
fn disks_can_be_added_to_a_cluster_but_not_mixed_up() {
    let (cluster, disks) = with_two_disks();
    let relative = ["start", "--free-ports", "-D", "dfs.datanode.data.dir=data"];
    cluster
        .howdah(relative)
        .fails("data is not an absolute path");
    cluster
        .howdah(["start", "--free-ports", "--nodes", "2"])
        .ok();
    cluster.put("/f", "old");
    cluster.howdah(["stop"]).ok();
    start(&cluster, "2", &disks).ok();
    expect(
        &connect(&cluster),
        &[(Healthy, 1), (Healthy, 0), (Healthy, 0)],
    );
    assert_eq!(cluster.cat("/f"), b"old");

    cluster.howdah(["stop"]).ok();
    fs::copy(
        disks[0].join("node2/identity"),
        disks[0].join("node1/identity"),
    )
    .unwrap();
    cluster
        .howdah(["start"])
        .fails("a/node1 is a disk of datanode");
    cluster.sh("hdfs namenode -format -force").ok();
    cluster.howdah(["start"]).ok();
    expect(&connect(&cluster), &[(Healthy, 0), (Healthy, 0)]);
}
