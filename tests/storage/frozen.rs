//! Datanodes that stop without closing their connections.

use std::io::{Read, Write};
use std::time::Instant;

use client::fs::{ChecksumMode, FileSystem};
use protocol::net;
use protocol::os::Process;
use rustix::process::Signal;

use crate::common::{Cluster, wait_until};
use crate::{MIB, assert_holds, begin, connect, connect_with, datanode, last_block, noise, write};

/// The namenode must not be what steers clients away.
const NEVER_DEAD: &str = "howdah.datanode.dead-after-sec=600";

struct Frozen(Process);

impl Drop for Frozen {
    fn drop(&mut self) {
        self.0.signal(Signal::CONT).unwrap();
    }
}

/// Does `work`, which must not wait out a timeout, while a datanode is stopped.
fn while_frozen(cluster: &Cluster, name: &str, work: impl FnOnce()) {
    let frozen = Frozen(datanode(cluster, name).process());
    frozen.0.signal(Signal::STOP).unwrap();
    let started = Instant::now();
    work();
    assert!(started.elapsed() < net::TIMEOUT);
}

#[test]
fn a_writer_drops_only_the_frozen_datanode() {
    // The writer finds the first by a full socket, and the others' neighbours by a late ack.
    std::thread::scope(|scope| {
        for (place, rest) in [(0, 12 * MIB), (1, 100), (2, 12 * MIB)] {
            scope.spawn(move || {
                let cluster = Cluster::start(3, &[NEVER_DEAD]);
                let (hdfs, content) = (connect(&cluster), noise(99 + rest));
                let mut writer = begin(&hdfs, "/f", &content[..99]);
                writer.hflush().unwrap();
                let block = last_block(&hdfs, "/f");
                while_frozen(&cluster, block.locs[place].node_name(), || {
                    writer.write_all(&content[99..]).unwrap();
                    writer.hflush().unwrap();
                    let left = last_block(&hdfs, "/f").locs;
                    assert!(left.len() == 2 && !left.contains(&block.locs[place]));
                    writer.close().unwrap();
                });
                assert_holds(&hdfs, "/f", &content);
            });
        }
    });
}

#[test]
fn readers_and_new_blocks_step_round_a_frozen_datanode() {
    let cluster = Cluster::start(2, &[NEVER_DEAD]);
    let beside = || connect_with(&cluster, &["howdah.node.name=node1", "dfs.replication=1"]);
    let (hdfs, content) = (connect(&cluster), noise(24 * MIB));
    write(&hdfs, "/f", &content);
    wait_until("both have reported", || {
        last_block(&hdfs, "/f").locs.len() == 2
    });
    let (mut midway, mut read) = (beside().open("/f").unwrap(), vec![0; 10]);
    midway.read_exact(&mut read).unwrap();
    let mut open = begin(&hdfs, "/open", b"open");
    open.hflush().unwrap();
    let checksum = || beside().checksum("/f", ChecksumMode::CompositeCrc).unwrap();
    let expected = checksum();
    while_frozen(&cluster, "node1", || {
        std::thread::scope(|scope| {
            scope.spawn(|| assert_holds(&beside(), "/open", b"open"));
            scope.spawn(|| assert_eq!(checksum(), expected));
            scope.spawn(|| assert_holds(&beside(), "/f", &content));
            scope.spawn(|| write(&beside(), "/new", b"new"));
            midway.read_to_end(&mut read).unwrap();
        });
    });
    assert!(read == content);
    assert_holds(&hdfs, "/new", b"new");
}
