//! Files that are written once and read back.

use std::io::{BufRead, Read, Seek, SeekFrom};
use std::{fs, thread};

use client::fs::{ChecksumMode, FileSystem};
use client::hdfs::Hdfs;

use crate::common::Cluster;
use crate::{
    MIB, SMALL_BLOCKS, assert_holds, connect, connect_as_task, connect_with, datanode, last_block,
    noise, write,
};

#[test]
fn real_text_comes_back_byte_for_byte_also_after_a_restart() {
    let cluster = Cluster::start(3, &[SMALL_BLOCKS]);
    let text = fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/LICENSE"))
        .unwrap()
        .repeat(300);
    cluster.put("/text", &text);
    assert!(cluster.cat("/text") == text);
    cluster.restart();
    assert!(cluster.cat("/text") == text);

    let report = cluster
        .howdah(["fsck", "/text", "-files", "-blocks", "-locations"])
        .ok();
    let file = format!(
        "/text {} bytes, replicated: replication=3, 4 block(s):  OK\n",
        text.len()
    );
    assert!(report.contains(&file), "{report}");
    assert_eq!(
        report.matches(" len=1048576 Live_repl=3  [").count(),
        3,
        "{report}"
    );
    for node in ["node1", "node2", "node3"] {
        assert_eq!(
            report.matches(&format!(",{node},DISK]")).count(),
            4,
            "{report}"
        );
    }
    assert!(report.ends_with("The filesystem under path '/text' is HEALTHY\n"));
    cluster
        .howdah(["fsck", "/none"])
        .fails("Path '/none' does not exist");
    cluster
        .howdah(["fsck", "/", "-bogus"])
        .fails("Illegal option -bogus");
}

#[test]
fn lengths_at_every_boundary_come_back_from_many_threads() {
    let cluster = Cluster::start(3, &[SMALL_BLOCKS]);
    let hdfs = &connect(&cluster);
    // A chunk, a connection's buffer, a replica's first index page, a packet and blocks.
    let boundaries = [1, 512, 16 << 10, 1008 * 512, MIB / 2, MIB, 2 * MIB];
    thread::scope(|scope| {
        for length in boundaries.into_iter().flat_map(|at| at - 1..=at + 1) {
            scope.spawn(move || {
                let (path, content) = (format!("/{length}"), noise(length));
                write(hdfs, &path, &content);
                assert_holds(hdfs, &path, &content);
            });
        }
    });
}

#[test]
fn a_long_file_is_located_piece_by_piece_even_when_another_takes_its_path() {
    let cluster = Cluster::start(1, &["dfs.blocksize=4k"]);
    let (hdfs, content) = (connect(&cluster), noise(100 * 4096 + 5));
    write(&hdfs, "/long", &content);
    let mut reader = hdfs.open("/long").unwrap();
    hdfs.rename("/long", "/moved", false).unwrap();
    write(&hdfs, "/long", &vec![0; content.len()]);
    for start in [300_000, 50_000, 40_000, 400_000, 200_000] {
        let mut piece = [0; 9000];
        reader.seek(SeekFrom::Start(start as u64)).unwrap();
        reader.expect_end(start as u64 + 5000);
        reader.read_exact(&mut piece).unwrap();
        assert!(content[start..].starts_with(&piece));
    }
    let mut whole = Vec::new();
    reader.rewind().unwrap();
    reader.read_to_end(&mut whole).unwrap();
    assert!(whole == content);
    assert_holds(&hdfs, "/moved", &content);

    // A path in a snapshot is located whole, and never by its id.
    hdfs.mkdirs("/.snapshot", None).unwrap();
    hdfs.rename("/moved", "/.snapshot/f", false).unwrap();
    let mut reader = hdfs.open("/.snapshot/f").unwrap();
    cluster.daemons("namenode")[0].kill();
    whole.clear();
    reader.read_to_end(&mut whole).unwrap();
    assert!(whole == content);
}

#[test]
fn seeks_and_reads_of_any_size_give_the_files_bytes() {
    let cluster = Cluster::start(1, &[SMALL_BLOCKS]);
    let content = noise(3 * MIB + 777);
    let task = connect_as_task(&cluster, &datanode(&cluster, "node1"));
    for (kind, chunk) in [("CRC32C", 512), ("CRC32", 100), ("CRC32C", 65536)] {
        let path = format!("/{kind}-{chunk}");
        let kind = format!("dfs.checksum.type={kind}");
        let hdfs = connect_with(
            &cluster,
            &[&kind, &format!("dfs.bytes-per-checksum={chunk}")],
        );
        write(&hdfs, &path, &content);
        read_at_random(&hdfs, &path, &content);
        read_at_random(&task, &path, &content);
    }
}

pub fn read_at_random(hdfs: &Hdfs, path: &str, content: &[u8]) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut reader = hdfs.open(path).unwrap();
    let mut position = 0;
    for _ in 0..150 {
        let most = [10, 2_000, 70_000, 700_000][random.usize(..4)];
        let expected = &content[content.len().min(position)..];
        match random.u8(..6) {
            0 | 1 => {
                position = random.usize(..content.len() + 1000);
                reader.seek(SeekFrom::Start(position as u64)).unwrap();
            }
            2 => reader.expect_end((position + random.usize(..most)) as u64),
            3 => {
                let buffered = reader.fill_buf().unwrap();
                assert!(expected.starts_with(buffered), "at {position}");
                assert_eq!(buffered.is_empty(), expected.is_empty());
            }
            _ => {
                let mut bytes = vec![0; random.usize(..most).min(expected.len())];
                reader.read_exact(&mut bytes).unwrap();
                assert!(expected.starts_with(&bytes), "at {position}");
                position += bytes.len();
            }
        }
    }
}

#[test]
fn a_task_writes_to_its_own_node_and_reads_there_without_the_datanode() {
    let cluster = Cluster::start(3, &[SMALL_BLOCKS, "dfs.replication=1"]);
    let datanode = datanode(&cluster, "node2");
    let (task, content) = (connect_as_task(&cluster, &datanode), noise(6 * MIB));
    write(&task, "/f", &content);
    let (_, blocks) = task.list_located("/f").unwrap().remove(0);
    assert!(
        blocks.iter().all(|block| block.nodes == ["node2"]),
        "{blocks:?}"
    );

    let mut reader = task.open("/f").unwrap();
    datanode.kill();
    let mut read = Vec::new();
    reader.read_to_end(&mut read).unwrap();
    assert!(read == content);
}

#[test]
fn a_reader_never_gets_the_bytes_of_a_file_that_replaced_its_own() {
    let cluster = Cluster::start(1, &[SMALL_BLOCKS]);
    let hdfs = connect(&cluster);
    write(&hdfs, "/f", &noise(2 * MIB));
    let (mut reader, block) = (hdfs.open("/f").unwrap(), last_block(&hdfs, "/f"));
    hdfs.delete("/f", false).unwrap();
    write(&hdfs, "/f", &[0; 2 * MIB]);
    let datanode = datanode(&cluster, "node1");
    crate::common::wait_until("the replica is deleted", || {
        crate::replica_files(&datanode, &block).is_empty()
    });
    let error = reader.read_to_end(&mut Vec::new()).unwrap_err();
    assert!(
        error.to_string().contains("Could not obtain block"),
        "{error}"
    );
}

#[test]
fn a_composite_checksum_is_the_crc_of_the_content_however_it_is_cut() {
    let cluster = Cluster::start(1, &[SMALL_BLOCKS]);
    let content = noise(2 * MIB + 333);
    for (kind, crc) in [
        ("CRC32C", crc_fast::crc32_iscsi(&content)),
        ("CRC32", crc_fast::crc32_iso_hdlc(&content)),
    ] {
        let hdfs = connect_with(&cluster, &[&format!("dfs.checksum.type={kind}")]);
        let path = format!("/{kind}");
        write(&hdfs, &path, &content);
        let checksum = hdfs
            .checksum(&path, ChecksumMode::CompositeCrc)
            .unwrap()
            .unwrap();
        assert_eq!(checksum.algorithm, format!("COMPOSITE-{kind}"));
        assert_eq!(checksum.bytes, crc.to_be_bytes());
    }
}
