//! Replicas that rot, shrink, vanish or come from elsewhere.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{FileExt, symlink};
use std::path::Path;

use client::fs::FileSystem;

use crate::common::{Cluster, wait_until};
use crate::recovery::recover_lease;
use crate::{
    MIB, SMALL_BLOCKS, assert_holds, begin, connect, connect_as_task, connect_with, datanode,
    last_block, noise, read, replica_files, write,
};

fn flip(file: &Path, at: usize) {
    let byte = fs::read(file).unwrap()[at] ^ 0x10;
    let file = fs::File::options().write(true).open(file).unwrap();
    file.write_all_at(&[byte], at as u64).unwrap();
}

#[test]
fn a_damaged_replica_is_never_served_and_is_replaced() {
    let cluster = Cluster::start(3, &[SMALL_BLOCKS]);
    let datanode = datanode(&cluster, "node1");
    let over_the_socket = connect_with(&cluster, &["howdah.node.name=node1"]);
    let from_the_file = connect_as_task(&cluster, &datanode);
    let content = noise(MIB - 100);
    let damages: [fn(&Path); 6] = [
        |file| flip(file, 10),
        |file| flip(file, 100),
        |file| flip(file, 700_000),
        |file| flip(file, fs::metadata(file).unwrap().len() as usize - 1),
        |file| {
            fs::File::options()
                .write(true)
                .open(file)
                .unwrap()
                .set_len(MIB as u64)
                .unwrap()
        },
        |file| fs::remove_file(file).unwrap(),
    ];
    for (reader, hdfs) in [over_the_socket, from_the_file].iter().enumerate() {
        for (number, damage) in damages.iter().enumerate() {
            let path = format!("/{reader}-{number}");
            write(hdfs, &path, &content);
            wait_until("all have reported", || {
                last_block(hdfs, &path).locs.len() == 3
            });
            let file = replica_files(&datanode, &last_block(hdfs, &path)).remove(0);
            let intact = fs::read(&file).unwrap();
            damage(&file);
            assert_holds(hdfs, &path, &content);
            wait_until(&format!("{path} is repaired"), || {
                fs::read(&file).is_ok_and(|bytes| bytes == intact)
            });
        }
    }
}

#[test]
fn the_scrubber_finds_rot_that_nobody_reads() {
    let cluster = Cluster::start(2, &["dfs.datanode.scan.period.hours=0.0001"]);
    let (hdfs, content) = (connect(&cluster), noise(600_000));
    write(&hdfs, "/twice", &content);
    wait_until("both have reported", || {
        last_block(&hdfs, "/twice").locs.len() == 2
    });
    let once = connect_with(&cluster, &["dfs.replication=1"]);
    write(&once, "/once", &content);
    let [twice, once] = ["/twice", "/once"].map(|path| {
        let block = last_block(&hdfs, path);
        let holder = datanode(&cluster, block.locs[0].node_name());
        let file = replica_files(&holder, &block).remove(0);
        let intact = fs::read(&file).unwrap();
        flip(&file, 590_000);
        (file, intact)
    });
    wait_until("the rotten replica is replaced", || {
        fs::read(&twice.0).is_ok_and(|bytes| bytes == twice.1)
    });
    wait_until("the only replica is marked", || {
        last_block(&hdfs, "/once").corrupt
    });

    // The mark outlives every daemon, with no help from another round.
    cluster.howdah(["stop"]).ok();
    cluster
        .howdah(["start", "-D", "dfs.datanode.scan.period.hours=-1"])
        .ok();
    assert!(last_block(&hdfs, "/once").corrupt);
    assert!(once.0.exists());

    // It goes when the replica reads well again.
    flip(&once.0, 590_000);
    cluster.howdah(["stop"]).ok();
    cluster
        .howdah(["start", "-D", "dfs.datanode.scan.period.hours=0.0001"])
        .ok();
    wait_until("it is cleared", || !last_block(&hdfs, "/once").corrupt);
    assert_eq!(fs::read_dir(once.0.parent().unwrap()).unwrap().count(), 2);
}

#[test]
fn the_scrubber_goes_on_from_where_it_was_and_takes_a_bad_sector_for_rot() {
    let cluster = Cluster::start(1, &[]);
    let (hdfs, datanode) = (connect(&cluster), datanode(&cluster, "node1"));
    let blocks = ["/before", "/after"].map(|path| {
        write(&hdfs, path, b"content");
        last_block(&hdfs, path)
    });
    cluster.howdah(["stop"]).ok();
    for block in &blocks {
        // Reading the start of this file fails as a bad sector does, with EIO.
        let file = replica_files(&datanode, block).remove(0);
        fs::remove_file(&file).unwrap();
        symlink("/proc/self/mem", file).unwrap();
    }
    let (place, began) = (datanode.dir.join("scrubbed"), protocol::now_ms());
    fs::write(&place, format!("1\n{began}\n{}\n", blocks[1].b.block_id)).unwrap();
    cluster.howdah(["start"]).ok();
    wait_until("the round is over", || {
        fs::read_to_string(&place).unwrap() == format!("1\n{began}\n{}\n", u64::MAX)
    });
    wait_until("it is marked", || last_block(&hdfs, "/after").corrupt);
    assert!(!last_block(&hdfs, "/before").corrupt);
}

#[test]
fn rot_that_nobody_has_seen_costs_no_good_replica() {
    let cluster = Cluster::start(2, &["dfs.datanode.scan.period.hours=-1"]);
    let (hdfs, content) = (connect(&cluster), noise(100_000));
    let [node1, node2] = ["node1", "node2"].map(|name| datanode(&cluster, name));
    let paths = ["/0", "/1", "/2", "/3", "/4", "/5", "/6", "/appended"];
    for path in paths {
        write(&hdfs, path, &content);
        wait_until("both have reported", || {
            last_block(&hdfs, path).locs.len() == 2
        });
        flip(&replica_files(&node1, &last_block(&hdfs, path))[0], 50_000);
    }
    for path in &paths[..7] {
        hdfs.set_replication(path, 1).unwrap();
        let block = last_block(&hdfs, path);
        wait_until("the rotten one goes", || {
            replica_files(&node1, &block).is_empty()
        });
    }

    // An append would leave the rotten replica as the only one with the new stamp.
    node2.kill();
    let mut writer = hdfs.append("/appended").unwrap();
    writer.write_all(b"more").unwrap();
    writer.close().unwrap_err();
    cluster.howdah(["start"]).ok();
    for path in paths {
        assert_holds(&hdfs, path, &content);
    }
}

#[test]
fn the_only_replica_with_a_flipped_byte_gives_an_error_and_is_kept() {
    let cluster = Cluster::start(1, &[]);
    let (hdfs, content) = (connect(&cluster), noise(MIB));
    write(&hdfs, "/f", &content);
    let file = replica_files(&datanode(&cluster, "node1"), &last_block(&hdfs, "/f")).remove(0);
    flip(&file, 4096 + 300_000);

    let output = cluster.howdah(["dfs", "-cat", "/f"]);
    output.fails("Checksum error at byte 299520");
    assert!(output.stdout.len() < 300_000 && content.starts_with(&output.stdout));
    let report = cluster.howdah(["fsck", "/"]);
    assert_eq!(report.code, 1);
    assert!(
        report.text().contains("/f: CORRUPT blockpool"),
        "{}",
        report.text()
    );
    write(&hdfs, "/sound", b"x");
    let list = |path| cluster.howdah(["fsck", path, "-list-corruptfileblocks"]);
    let id = last_block(&hdfs, "/f").b.block_id;
    let expected = format!(
        "The list of corrupt blocks under path '/' are:\nblk_{id}\t/f\n\
         The filesystem under path '/' has 1 CORRUPT blocks\n"
    );
    let listed = list("/");
    assert_eq!((listed.code, listed.text()), (1, expected));
    assert_eq!(
        list("/sound").ok(),
        "The filesystem under path '/sound' has 0 CORRUPT blocks\n"
    );

    flip(&file, 4096 + 300_000);
    assert_holds(&hdfs, "/f", &content);
}

#[test]
fn replicas_of_another_cluster_or_a_newer_release_are_set_aside() {
    let [(cluster, file), (_other, foreign)] = [(); 2].map(|()| {
        let cluster = Cluster::start(1, &[]);
        cluster.put("/f", "content");
        let block = last_block(&connect(&cluster), "/f");
        let file = replica_files(&datanode(&cluster, "node1"), &block).remove(0);
        (cluster, file)
    });
    let (hdfs, datanode) = (connect(&cluster), datanode(&cluster, "node1"));
    write(&hdfs, "/newer", b"content");
    let blocks = ["/f", "/newer"].map(|path| (path, last_block(&hdfs, path)));
    fs::copy(foreign, &file).unwrap();
    flip(&replica_files(&datanode, &blocks[1].1)[0], 0);
    let stray = file.with_file_name("blk_notes.txt");
    fs::write(&stray, "not a replica").unwrap();
    cluster.restart();

    for (path, block) in blocks {
        read(&hdfs, path).unwrap_err();
        let files = replica_files(&datanode, &block);
        assert!(
            files[0].to_string_lossy().contains(".set-aside-"),
            "{files:?}"
        );
    }
    assert!(stray.exists());
}

#[test]
fn a_directory_from_a_newer_release_is_refused_by_name() {
    let cluster = Cluster::start(1, &[]);
    let identity = datanode(&cluster, "node1").dir.join("identity");
    cluster.howdah(["stop"]).ok();
    fs::write(identity, "2\nwhatever comes next\n").unwrap();
    cluster
        .howdah(["start"])
        .fails("format 2, from a newer release");
}

#[test]
fn an_append_to_several_rotten_replicas_outdates_no_good_one() {
    let cluster = Cluster::start(3, &["dfs.datanode.scan.period.hours=-1"]);
    let (hdfs, content) = (connect(&cluster), noise(100_000));
    write(&hdfs, "/file", &content);
    wait_until("all have reported", || {
        last_block(&hdfs, "/file").locs.len() == 3
    });
    let block = last_block(&hdfs, "/file");
    for name in ["node1", "node2"] {
        flip(&replica_files(&datanode(&cluster, name), &block)[0], 50_000);
    }
    datanode(&cluster, "node3").kill();
    wait_until("the third is given up", || {
        last_block(&hdfs, "/file").locs.len() == 2
    });

    let mut writer = hdfs.append("/file").unwrap();
    writer.write_all(b"more").unwrap();
    writer.close().unwrap_err();
    cluster.howdah(["start"]).ok();
    recover_lease(&hdfs, "/file");
    assert_holds(&hdfs, "/file", &content);
}

#[test]
fn a_truncation_or_a_shrinking_pipeline_outdates_no_good_replica() {
    let cluster = Cluster::start(2, &["dfs.datanode.scan.period.hours=-1"]);
    let (hdfs, content) = (connect(&cluster), noise(100_000));
    let [node1, node2] = ["node1", "node2"].map(|name| datanode(&cluster, name));
    write(&hdfs, "/cut", &content);
    wait_until("both have reported", || {
        last_block(&hdfs, "/cut").locs.len() == 2
    });
    let mut writer = begin(&hdfs, "/open", &content);
    writer.hsync().unwrap();
    let [cut, _] = ["/cut", "/open"].map(|path| {
        let file = replica_files(&node1, &last_block(&hdfs, path)).remove(0);
        flip(&file, 50_000);
        file
    });
    node2.kill();

    writer.write_all(b"more").unwrap();
    writer.close().unwrap_err();
    hdfs.truncate("/cut", 90_000).unwrap();
    let mark = cut.with_file_name(format!("corrupt-{}", cut.file_name().unwrap().display()));
    wait_until("the rot is found", || mark.exists());
    cluster.howdah(["start"]).ok();
    recover_lease(&hdfs, "/cut");
    assert_holds(&hdfs, "/cut", &content[..90_000]);
    recover_lease(&hdfs, "/open");
    assert!(read(&hdfs, "/open").unwrap().starts_with(&content));
}

#[test]
fn rot_in_the_only_open_replica_is_an_error_and_not_a_shorter_file() {
    let cluster = Cluster::start(1, &[]);
    let (hdfs, content) = (connect(&cluster), noise(100_000));
    let node = datanode(&cluster, "node1");
    let mut synced = begin(&hdfs, "/synced", &content);
    synced.hsync().unwrap();
    write(&hdfs, "/appended", &content);
    let mut appender = hdfs.append("/appended").unwrap();
    appender.write_all(b"more").unwrap();
    appender.hflush().unwrap();
    let paths = ["/synced", "/appended"];
    let files = paths.map(|path| replica_files(&node, &last_block(&hdfs, path)).remove(0));
    node.kill();
    files.iter().for_each(|file| flip(file, 50_000));
    cluster.howdah(["start"]).ok();

    for (path, file) in paths.into_iter().zip(files) {
        recover_lease(&hdfs, path);
        assert_eq!(hdfs.status(path).unwrap().unwrap().length, 100_000);
        read(&hdfs, path).unwrap_err();
        let report = cluster.howdah(["fsck", "/", "-list-corruptfileblocks"]);
        assert!(
            report.code == 1 && report.text().contains(path),
            "{}",
            report.text()
        );
        assert!(file.exists());
    }
}
