//! Appends, flushes and truncation, with readers of the open file.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use client::fs::{ChecksumMode, FileSystem};
use client::hdfs::Hdfs;
use protocol::hdfs::calls::IsFileClosed;
use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Cluster, wait_until};
use crate::reading::read_at_random;
use crate::{
    MIB, SMALL_BLOCKS, assert_holds, begin, connect, connect_to, connect_with, noise, read, write,
};

/// Writes, flushes, reopens and truncates a file at random, beside a copy in memory.
fn edit_at_random(hdfs: &Hdfs, seed: u64, steps: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (path, mut expected) = (&format!("/edited-{seed}"), Vec::new());
    let mut writer = begin(hdfs, path, b"");
    for _ in 0..steps {
        let to_block_end = MIB - expected.len() % MIB;
        let sizes = [
            0,
            random.usize(..20),
            random.usize(..2000),
            random.usize(..700_000),
            to_block_end,
        ];
        let bytes = noise(sizes[random.usize(..sizes.len())]);
        writer.write_all(&bytes).unwrap();
        expected.extend(bytes);
        match random.u8(..5) {
            0 | 1 => writer.hflush().unwrap(),
            2 => writer.hsync().unwrap(),
            step => {
                writer.close().unwrap();
                if step == 4 {
                    let most = [600, 2 * MIB][random.usize(..2)];
                    expected.truncate(expected.len().saturating_sub(random.usize(..most)));
                    hdfs.truncate(path, expected.len() as u64).unwrap();
                    let is_closed = IsFileClosed { src: path.clone() };
                    wait_until("the cut is made", || hdfs.call(&is_closed).unwrap().result);
                }
                writer = hdfs.append(path).unwrap();
            }
        }
        assert_holds(hdfs, path, &expected);
    }
    writer.close().unwrap();
    assert_holds(hdfs, path, &expected);

    // The stored CRCs are those of a file that was written in one go.
    let plain = &format!("/plain-{seed}");
    write(hdfs, plain, &expected);
    let checksum = |path| hdfs.checksum(path, ChecksumMode::Md5OfMd5).unwrap();
    assert_eq!(checksum(path), checksum(plain));
    expected
}

#[test]
fn random_edits_read_back_on_three_nodes_and_on_one() {
    // Both files ask for three replicas.
    for nodes in [3, 1] {
        let cluster = Cluster::start(nodes, &[SMALL_BLOCKS]);
        let hdfs = connect(&cluster);
        let expected = edit_at_random(&hdfs, nodes as u64, 60);
        cluster.restart();
        assert_holds(&hdfs, &format!("/edited-{nodes}"), &expected);
        assert!(
            cluster
                .howdah(["fsck", "/"])
                .ok()
                .contains("Under-replicated blocks:\t0 ")
        );
    }
}

#[test]
fn random_edits_read_back_from_apache_hdfs_with_the_same_checksums() {
    let cluster = Cluster::start(1, &[SMALL_BLOCKS]);
    let mut script = cluster.program(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/scripts/hadoop-cluster"
    ));
    script.args([
        "--nodes",
        "3",
        "-D",
        "dfs.heartbeat.interval=1",
        "--seconds",
        "300",
    ]);
    let mut server = script.stdout(Stdio::piped()).spawn().unwrap();
    let addresses = BufReader::new(server.stdout.take().unwrap()).lines().next();
    let addresses: serde_json::Value = serde_json::from_str(&addresses.unwrap().unwrap()).unwrap();

    let apache = connect_to(addresses["fs"].as_str().unwrap(), &cluster.settings());
    let content = edit_at_random(&apache, 7, 15);
    read_at_random(&apache, "/edited-7", &content);
    let howdah = connect(&cluster);
    for length in [0, 1, 700, MIB, MIB + 1, 5 * MIB - 1] {
        let path = format!("/{length}");
        let [ours, theirs] = [&howdah, &apache].map(|hdfs| {
            write(hdfs, &path, &noise(length));
            [ChecksumMode::Md5OfMd5, ChecksumMode::CompositeCrc]
                .map(|mode| hdfs.checksum(&path, mode).unwrap())
        });
        assert_eq!(ours, theirs);
    }
    // An interrupt lets the script remove its directory.
    kill_process(Pid::from_child(&server), Signal::INT).unwrap();
    server.wait().unwrap();
}

#[test]
fn readers_of_a_growing_file_see_a_start_of_it() {
    let cluster = Cluster::start(3, &[SMALL_BLOCKS]);
    let (hdfs, content) = (connect(&cluster), noise(40_000));
    let mut writer = begin(&hdfs, "/log", b"");
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    assert!(content.starts_with(&read(&hdfs, "/log").unwrap()));
                }
            });
        }
        let written = content.chunks(77).try_for_each(|record| {
            writer.write_all(record)?;
            writer.hflush()
        });
        is_done.store(true, Ordering::Relaxed);
        written.unwrap();
    });
    assert_holds(&hdfs, "/log", &content);
}

#[test]
fn an_appender_may_use_another_checksum_than_the_file() {
    let cluster = Cluster::start(1, &[]);
    let content = noise(10_000);
    let creator = connect_with(
        &cluster,
        &["dfs.checksum.type=CRC32", "dfs.bytes-per-checksum=4096"],
    );
    write(&creator, "/f", &content[..777]);
    let mut writer = connect(&cluster).append("/f").unwrap();
    writer.write_all(&content[777..]).unwrap();
    writer.close().unwrap();
    assert_holds(&creator, "/f", &content);
}
