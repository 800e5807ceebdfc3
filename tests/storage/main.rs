//! The block data path, through real daemons: what is written comes back, whatever fails.

#[path = "../common/mod.rs"]
mod common;

mod admin;
mod backup;
mod bad_requests;
mod damage;
mod disks;
mod frozen;
mod java;
mod open_files;
mod port_mapping;
mod power_cut;
mod reading;
mod recovery;

use std::fs;
use std::io::{Read, Write};
use std::path::PathBuf;

use client::fs::{CreateOptions, FileSystem, FileWriter};
use client::hdfs::Hdfs;
use common::{Cluster, Daemon};
use protocol::Settings;
use protocol::hdfs::LocatedBlock;
use protocol::hdfs::calls::GetBlockLocations;

const MIB: usize = 1 << 20;
const SMALL_BLOCKS: &str = "dfs.blocksize=1m";

fn connect(cluster: &Cluster) -> Hdfs {
    connect_with(cluster, &[])
}

/// A client with `definitions`, each a `key=value`, over the cluster's settings.
fn connect_with(cluster: &Cluster, definitions: &[&str]) -> Hdfs {
    let mut settings = cluster.settings();
    for definition in definitions {
        settings.define(definition).unwrap();
    }
    connect_to(settings.require("fs.defaultFS").unwrap(), &settings)
}

fn connect_to(uri: &str, settings: &Settings) -> Hdfs {
    let user = protocol::trust::current_user().unwrap();
    Hdfs::connect(uri.strip_prefix("hdfs://").unwrap(), settings, &user).unwrap()
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(bytes as u64).fill(&mut noise);
    noise
}

/// Creates a file, writes `content` and leaves it open.
fn begin(hdfs: &Hdfs, path: &str, content: &[u8]) -> Box<dyn FileWriter> {
    let mut writer = hdfs.create(path, &CreateOptions::default()).unwrap();
    writer.write_all(content).unwrap();
    writer
}

fn write(hdfs: &Hdfs, path: &str, content: &[u8]) {
    begin(hdfs, path, content).close().unwrap();
}

fn read(hdfs: &Hdfs, path: &str) -> protocol::Result<Vec<u8>> {
    let mut content = Vec::new();
    hdfs.open(path)?.read_to_end(&mut content)?;
    Ok(content)
}

#[track_caller]
fn assert_holds(hdfs: &Hdfs, path: &str, expected: &[u8]) {
    let content = read(hdfs, path).unwrap();
    assert_eq!(content.len(), expected.len(), "the length of {path}");
    assert!(content == expected, "{path} has other bytes");
}

fn last_block(hdfs: &Hdfs, path: &str) -> LocatedBlock {
    let request = GetBlockLocations {
        src: path.to_owned(),
        offset: 0,
        length: 1 << 40,
    };
    hdfs.call(&request)
        .unwrap()
        .locations
        .unwrap()
        .last_block
        .unwrap()
}

fn datanode(cluster: &Cluster, name: &str) -> Daemon {
    let mut datanodes = cluster.daemons("datanode").into_iter();
    datanodes
        .find(|datanode| datanode.node.as_deref() == Some(name))
        .unwrap()
}

/// The files in which `datanode` keeps anything of `block`.
fn replica_files(datanode: &Daemon, block: &LocatedBlock) -> Vec<PathBuf> {
    let files = fs::read_dir(protocol::replica::directory(
        &datanode.dir,
        &block.b.pool_id,
    ))
    .unwrap();
    let prefix = format!("blk_{}_", block.b.block_id);
    let files = files
        .flatten()
        .filter(|file| file.file_name().to_string_lossy().starts_with(&prefix));
    files.map(|file| file.path()).collect()
}

/// A client as a task on `datanode`'s node has it.
fn connect_as_task(cluster: &Cluster, datanode: &Daemon) -> Hdfs {
    let name = format!("howdah.node.name={}", datanode.node.as_ref().unwrap());
    let dir = format!("dfs.datanode.data.dir={}", datanode.dir.display());
    connect_with(cluster, &[&name, &dir])
}
