//! Power cuts, at each step of starting, writing and checkpointing.
//!
//! The real daemons run under `strace`. Their calls are then played to a model of a disk, which says
//! what a power cut after each could leave. A new cluster starts on every such disk, and must have
//! all that was acknowledged by then. `HOWDAH_POWER_CUTS=N` tries every moment, torn in N ways.

mod disk;
mod recording;
mod trace;

use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, thread};

use client::fs::{CreateOptions, FileSystem, FileWriter};
use client::hdfs::Hdfs;

use crate::common::{Cluster, wait_until};
use crate::{connect, connect_with, noise, write};
use recording::{DIR, Promise, Recorder, recover, start_arguments};

#[test]
fn a_first_start_can_be_cut_anywhere() {
    let cluster = Cluster::unstarted("cluster");
    let recorder = Recorder::start(&cluster);
    put(&recorder, &connect(&cluster), "/d/first", 10);
    let recording = recorder.finish();
    recording.assert_survives(0, 1);
    recording.assert_needs_syncs(u64::MAX, |path| path.ends_with("export.new"));
    recording.assert_needs_syncs(u64::MAX, |path| path.ends_with("cluster"));
}

#[test]
fn writes_keep_what_was_synced_or_closed() {
    let cluster = Cluster::unstarted("cluster");
    let recorder = Recorder::start(&cluster);
    let (hdfs, first) = (
        connect_with(&cluster, &["dfs.blocksize=8k"]),
        recorder.now(),
    );

    // The lengths end inside chunks, whose CRCs are then replaced, and cross into a second block.
    let mut file = OpenFile::create(&recorder, &hdfs, "/d/a");
    file.hflush(700);
    file.hsync(100);
    file.hflush(5000);
    file.hsync(3000);
    let mut file = OpenFile::append(&recorder, &hdfs, "/d/a", file.close());
    file.hsync(50);
    file.hflush(900);
    let mut a = file.close();
    truncate(&recorder, &hdfs, "/d/a", &mut a, 9000);

    put(&recorder, &hdfs, "/d/b", 100);
    recorder.step(&[("/d/a", None), ("/d/b", Some(&a))], || {
        hdfs.rename("/d/a", "/d/b", true)
    });

    let mut file = OpenFile::create(&recorder, &hdfs, "/d/c");
    file.hflush(600);
    file.promise.durable = 600;
    recorder.step(&[("/d/c", Some(&file.promise))], || recover(&hdfs, "/d/c"));
    let written = recorder.now();
    recorder.step(&[("/d/c", None)], || hdfs.delete("/d/c", false));

    let recording = recorder.finish();
    recording.assert_survives(first, 1);
    recording.assert_needs_syncs(written, |path| path.parent().unwrap().ends_with("journal"));
    recording.assert_needs_syncs(written, |path| is_named(path, "blk_"));
    recording.assert_needs_syncs(written, |path| is_named(path, "replicas-"));
}

#[test]
fn a_burst_of_small_files_is_kept_by_its_log() {
    let cluster = Cluster::unstarted("cluster");
    let recorder = Recorder::start(&cluster);
    let hdfs = connect(&cluster);
    for round in (0..).take_while(|_| logs(&cluster).len() < 2) {
        put_at_once(&recorder, &hdfs, round..round + 1);
    }
    let first = recorder.now();
    let [a, mut b] = ["/d/a", "/d/b"].map(|path| put(&recorder, &hdfs, path, 1000));
    let logged = recorder.now();
    let mut file = OpenFile::append(&recorder, &hdfs, "/d/a", a);
    file.hflush(10);
    truncate(&recorder, &hdfs, "/d/b", &mut b, 600);
    wait_until("the logs are retired", || logs(&cluster).is_empty());
    // Its name is synced, and with it the removal of the log.
    ["/d/c", "/d/e"]
        .into_iter()
        .for_each(|path| drop(put(&recorder, &hdfs, path, 10)));

    let recording = recorder.finish();
    recording.assert_survives(first, 2);
    recording.assert_needs_syncs(logged, |path| {
        is_named(path, "log-") || is_named(path, "blk_")
    });
}

#[test]
fn a_long_burst_from_many_writers_is_kept() {
    let cluster = Cluster::unstarted("cluster");
    let recorder = Recorder::start(&cluster);
    let hdfs = connect(&cluster);
    put_at_once(&recorder, &hdfs, 0..20);
    wait_until("the logs are retired", || logs(&cluster).is_empty());
    ["/d/a", "/d/b"]
        .into_iter()
        .for_each(|path| drop(put(&recorder, &hdfs, path, 10)));
    recorder.finish().assert_survives_sampled(4);
}

#[test]
fn checkpoints_lose_no_change() {
    let cluster = Cluster::unstarted("cluster");
    let namenode = cluster.dir().join("namenode");
    let segments = || fs::read_dir(namenode.join("journal")).unwrap().count();
    let churn = |hdfs: &Hdfs, levels| {
        hdfs.mkdirs(&format!("/{}", "n".repeat(255)).repeat(levels), None)?;
        hdfs.delete(&format!("/{}", "n".repeat(255)), true)
    };
    cluster.howdah(start_arguments(&cluster)).ok();
    let hdfs = connect(&cluster);
    hdfs.mkdirs(DIR, None).unwrap();
    write(&hdfs, "/d/old", b"old");
    // Up to where the zeros that are written ahead reach the end of the first segment.
    let first_segment = namenode.join("journal/00000000000000000001");
    while first_segment.metadata().unwrap().len() < 8 << 20 {
        churn(&hdfs, 30).unwrap();
    }
    cluster.howdah(["stop"]).ok();

    let recorder = Recorder::start(&cluster);
    recorder.inherit("/d/old", b"old");
    let (hdfs, mut first) = (connect(&cluster), 0);
    while segments() < 2 {
        first = recorder.now();
        recorder.step(&[], || churn(&hdfs, 30));
    }
    let promise = put(&recorder, &hdfs, "/d/next", 10);
    recorder.finish().assert_survives(first, 3);

    // A segment is trimmed once it is 10,000 changes behind an export.
    cluster.howdah(start_arguments(&cluster)).ok();
    let hdfs = connect(&cluster);
    thread::scope(|scope| {
        for first in 0..20 {
            let (hdfs, times) = (&hdfs, (first..10_200).step_by(20));
            scope.spawn(move || times.for_each(|ms| hdfs.set_times(DIR, Some(ms), None).unwrap()));
        }
    });
    cluster.howdah(["stop"]).ok();
    fs::write(namenode.join("sled/db"), "damaged").unwrap();

    let recorder = Recorder::start(&cluster);
    recorder.inherit("/d/old", b"old");
    recorder.inherit("/d/next", &promise.written);
    let backup = tempfile::tempdir().unwrap();
    cluster
        .howdah(["dfsadmin", "-fetchImage", backup.path().to_str().unwrap()])
        .ok();
    assert!(!first_segment.exists());
    let trimmed = recorder.now();
    let recording = recorder.finish();
    recording.assert_survives(0, 1);
    recording.assert_needs_syncs(trimmed, |path| path.ends_with("namenode"));
}

/// A file that is being written, and what is promised of it.
struct OpenFile<'a> {
    recorder: &'a Recorder<'a>,
    path: &'a str,
    writer: Box<dyn FileWriter>,
    promise: Promise,
}

impl<'a> OpenFile<'a> {
    fn create(recorder: &'a Recorder, hdfs: &Hdfs, path: &'a str) -> Self {
        let promise = Promise::default();
        let writer = recorder.step(&[(path, Some(&promise))], || {
            hdfs.create(path, &CreateOptions::default())
        });
        Self {
            recorder,
            path,
            writer,
            promise,
        }
    }

    fn append(recorder: &'a Recorder, hdfs: &Hdfs, path: &'a str, promise: Promise) -> Self {
        let writer = hdfs.append(path).unwrap();
        Self {
            recorder,
            path,
            writer,
            promise,
        }
    }

    fn write(&mut self, bytes: usize) {
        let bytes = noise(bytes);
        self.promise.written.extend(&bytes);
        self.recorder.step(&[(self.path, Some(&self.promise))], || {
            Ok(self.writer.write_all(&bytes)?)
        });
    }

    fn hflush(&mut self, bytes: usize) {
        self.write(bytes);
        self.writer.hflush().unwrap();
    }

    fn hsync(&mut self, bytes: usize) {
        self.write(bytes);
        self.promise.durable = self.promise.written.len();
        self.recorder
            .step(&[(self.path, Some(&self.promise))], || self.writer.hsync());
    }

    fn close(mut self) -> Promise {
        self.promise.durable = self.promise.written.len();
        self.recorder
            .step(&[(self.path, Some(&self.promise))], || self.writer.close());
        self.promise
    }
}

fn put(recorder: &Recorder, hdfs: &Hdfs, path: &str, bytes: usize) -> Promise {
    let mut file = OpenFile::create(recorder, hdfs, path);
    file.write(bytes);
    file.close()
}

/// Thirty writers put a file for each of `numbers`.
fn put_at_once(recorder: &Recorder, hdfs: &Hdfs, numbers: Range<u32>) {
    thread::scope(|scope| {
        for writer in 0..30 {
            let paths = numbers
                .clone()
                .map(move |number| format!("/d/{writer}-{number}"));
            scope.spawn(move || paths.for_each(|path| drop(put(recorder, hdfs, &path, 50))));
        }
    });
}

fn truncate(recorder: &Recorder, hdfs: &Hdfs, path: &str, promise: &mut Promise, length: usize) {
    promise.written.truncate(length);
    promise.durable = length;
    recorder.step(&[(path, Some(promise))], || {
        hdfs.truncate(path, length as u64)
    });
    recover(hdfs, path).unwrap();
}

fn is_named(path: &Path, prefix: &str) -> bool {
    path.file_name()
        .unwrap()
        .to_string_lossy()
        .starts_with(prefix)
}

/// The segments of the datanode's logs of small replicas.
fn logs(cluster: &Cluster) -> Vec<PathBuf> {
    let within = |dir| {
        fs::read_dir(dir)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let disks = ["a/node1", "b/node1"].map(|disk| cluster.dir().join(disk));
    let files = disks.into_iter().flat_map(within).flat_map(within);
    files.filter(|file| is_named(file, "log-")).collect()
}
