//! Datanodes and writers that die.

use std::io::{Read, Write};

use client::fs::FileSystem;
use client::hdfs::Hdfs;
use protocol::hdfs::calls::RecoverLease;

use crate::common::{Cluster, wait_until};
use crate::{
    MIB, SMALL_BLOCKS, assert_holds, begin, connect, datanode, last_block, noise, replica_files,
    write,
};

pub fn recover_lease(hdfs: &Hdfs, path: &str) {
    let request = RecoverLease {
        src: path.to_owned(),
        client_name: "heir".to_owned(),
    };
    wait_until("the file is closed", || hdfs.call(&request).unwrap().result);
}

#[test]
fn a_write_outlives_any_datanode_of_its_pipeline() {
    let cluster = Cluster::start(3, &["dfs.blocksize=8m"]);
    // With nothing more to write, it is the closing of the block that meets the failure.
    for rest in [0, 100, 9 * MIB] {
        for place in 0..3 {
            let (hdfs, path) = (connect(&cluster), &format!("/{rest}-{place}"));
            let content = noise(MIB + 99 + rest);
            let mut writer = begin(&hdfs, path, &content[..MIB + 99]);
            writer.hflush().unwrap();
            let block = last_block(&hdfs, path);
            let victim = datanode(&cluster, block.locs[place].node_name());
            victim.kill();
            writer.write_all(&content[MIB + 99..]).unwrap();
            writer.close().unwrap();
            assert_holds(&hdfs, path, &content);
            // Only the dead datanode was dropped.
            wait_until("two have reported", || {
                last_block(&hdfs, path).locs.len() == 2
            });

            let stale = replica_files(&victim, &block);
            cluster.howdah(["start"]).ok();
            wait_until("the stale replica is replaced", || {
                let (_, blocks) = hdfs.list_located(path).unwrap().remove(0);
                !stale[0].exists() && blocks.iter().all(|block| block.nodes.len() == 3)
            });
        }
    }
}

#[test]
fn writers_appenders_and_readers_step_round_dead_datanodes() {
    let cluster = Cluster::start(3, &[SMALL_BLOCKS]);
    let (hdfs, content) = (connect(&cluster), noise(4 * MIB));
    write(&hdfs, "/old", &content[..3 * MIB - 5]);
    wait_until("all have reported", || {
        last_block(&hdfs, "/old").locs.len() == 3
    });
    let mut reader = hdfs.open("/old").unwrap();
    let mut appender = hdfs.append("/old").unwrap();
    datanode(&cluster, "node1").kill();
    datanode(&cluster, "node3").kill();

    let mut read = Vec::new();
    reader.read_to_end(&mut read).unwrap();
    assert!(read == content[..3 * MIB - 5]);
    appender.write_all(&content[3 * MIB - 5..]).unwrap();
    appender.close().unwrap();
    cluster.put("/new", &content);
    assert!(cluster.cat("/{old,new}") == content.repeat(2));
}

#[test]
fn a_write_that_loses_its_last_datanode_fails_and_stays_failed() {
    let cluster = Cluster::start(1, &[]);
    let hdfs = connect(&cluster);
    let mut writer = begin(&hdfs, "/f", b"kept");
    writer.hsync().unwrap();
    datanode(&cluster, "node1").kill();
    writer.write_all(b"lost").unwrap();
    let error = writer.hflush().unwrap_err();
    assert!(
        error
            .message()
            .starts_with("cannot write /f: datanode 127.0.0.1:"),
        "{error}"
    );
    cluster.howdah(["start"]).ok();
    assert_eq!(writer.close(), Err(error));

    recover_lease(&hdfs, "/f");
    assert_holds(&hdfs, "/f", b"kept");
}

#[test]
fn lease_recovery_keeps_what_was_flushed_and_shuts_the_writer_out() {
    let cluster = Cluster::start(3, &[SMALL_BLOCKS]);
    let (hdfs, content) = (connect(&cluster), noise(MIB + 1234));
    let mut writer = begin(&hdfs, "/f", &content);
    writer.hflush().unwrap();
    recover_lease(&hdfs, "/f");

    writer.write_all(b"too late").unwrap();
    writer.hflush().unwrap_err();
    assert_holds(&hdfs, "/f", &content);
    assert_eq!(
        hdfs.status("/f").unwrap().unwrap().length,
        content.len() as u64
    );
}

#[test]
fn synced_bytes_outlive_every_daemon() {
    let cluster = Cluster::start(3, &[SMALL_BLOCKS]);
    let (hdfs, content) = (connect(&cluster), noise(MIB + 700_001));
    write(&hdfs, "/f", &content[..MIB + 5]);
    let mut writer = hdfs.append("/f").unwrap();
    writer.write_all(&content[MIB + 5..]).unwrap();
    writer.hsync().unwrap();
    for daemon in cluster.status().daemons {
        daemon.kill();
    }
    cluster.howdah(["start"]).ok();

    assert_holds(&hdfs, "/f", &content);
    recover_lease(&hdfs, "/f");
    assert_holds(&hdfs, "/f", &content);
}

#[test]
fn a_writer_outlives_the_namenode() {
    let cluster = Cluster::start(3, &[SMALL_BLOCKS]);
    let (hdfs, content) = (connect(&cluster), noise(3 * MIB));
    let mut writer = begin(&hdfs, "/f", &content[..MIB + 5]);
    writer.hflush().unwrap();
    cluster.daemons("namenode")[0].kill();
    cluster.howdah(["start"]).ok();
    writer.write_all(&content[MIB + 5..]).unwrap();
    writer.close().unwrap();
    assert_holds(&hdfs, "/f", &content);
}
