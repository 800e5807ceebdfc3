//! The journal, sled and the export, with the damage that crashes and disks do.

use std::fs;
use std::path::{Path, PathBuf};

use namenode::{Checkpoint, Image, Namenode, Storage};
use protocol::ErrorKind::{Corrupt, Unsupported};
use protocol::Result;
use protocol::hdfs::calls::Concat;
use tempfile::TempDir;

use crate::cluster::{Cluster, assert_fails, create, format, user};
use crate::datanode::Node;
use crate::simulation::Simulation;
use crate::writer::Writer;

fn open(dir: &Path) -> Result<Storage> {
    Storage::open(dir, || Ok(format()))
}

/// Journals what the cluster has changed since this was last called, as one group.
fn sync(storage: &mut Storage, cluster: &mut Cluster) {
    storage.journal.append(&cluster.journal).unwrap();
    cluster.journal.clear();
}

fn checkpoint(storage: &mut Storage, cluster: &mut Cluster) {
    sync(storage, cluster);
    storage
        .snapshots
        .save(Checkpoint::take(
            &mut cluster.namenode,
            storage.journal.txid(),
        ))
        .unwrap();
}

fn segments(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir.join("journal")).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn change(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// A copy of a directory, as if its namenode had been killed.
fn copy(from: &Path) -> TempDir {
    fn copy_into(from: &Path, to: &Path) {
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let to = to.join(entry.file_name());
            if entry.path().is_dir() {
                fs::create_dir(&to).unwrap();
                copy_into(&entry.path(), &to);
            } else {
                fs::copy(entry.path(), to).unwrap();
            }
        }
    }
    let to = TempDir::new().unwrap();
    copy_into(from, to.path());
    to
}

fn root_of(image: Image) -> Vec<String> {
    Cluster::start_from(image, 0).list("/").unwrap()
}

/// A directory with some changes in the export, more in sled, and more again only in the journal.
fn layered(seed: u64) -> (TempDir, Cluster) {
    let dir = TempDir::new().unwrap();
    let (mut storage, mut simulation) = (open(dir.path()).unwrap(), Simulation::new(seed));
    for round in 0..12 {
        (0..300).for_each(|_| simulation.step());
        match round {
            0..9 => checkpoint(&mut storage, &mut simulation.cluster),
            _ => sync(&mut storage, &mut simulation.cluster),
        }
        if round == 4 {
            storage.snapshots.export().unwrap();
        }
    }
    (copy(dir.path()), simulation.cluster)
}

#[test]
fn whatever_befalls_sled_the_namespace_comes_back() {
    let mut random = fastrand::Rng::with_seed(3);
    for seed in 0..3 {
        let (whole, cluster) = layered(seed);
        for damage in 0..8 {
            let dir = copy(whole.path());
            let (sled, log) = (dir.path().join("sled"), dir.path().join("sled/db"));
            match damage {
                0 => {}
                1 => fs::remove_dir_all(sled).unwrap(),
                2 => change(&sled.join("conf"), |bytes| bytes.fill(0)),
                3 | 4 => change(&log, |bytes| bytes.truncate(random.usize(..20_000))),
                _ => change(&log, |bytes| bytes[random.usize(..10_000)] ^= 0x10),
            }
            assert!(
                cluster.namenode.matches(&open(dir.path()).unwrap().image),
                "seed {seed}, damage {damage}"
            );
            assert!(
                cluster
                    .namenode
                    .matches(&open(copy(dir.path()).path()).unwrap().image)
            );
        }
    }
}

#[test]
fn sled_serves_without_the_export_and_nothing_is_formatted_without_either() {
    let (whole, cluster) = layered(4);
    let dir = copy(whole.path());
    fs::remove_file(dir.path().join("export")).unwrap();
    assert!(cluster.namenode.matches(&open(dir.path()).unwrap().image));
    assert!(dir.path().join("export").exists());

    fs::remove_dir_all(whole.path().join("sled")).unwrap();
    change(&whole.path().join("export"), |bytes| {
        *bytes.last_mut().unwrap() ^= 1
    });
    assert_fails(open(whole.path()), Corrupt, "export: it fails its checksum");
    fs::remove_file(whole.path().join("export")).unwrap();
    assert!(open(whole.path()).is_err());
}

#[test]
fn a_torn_group_is_dropped_whole_and_damage_before_it_is_refused() {
    let whole = TempDir::new().unwrap();
    let (mut storage, mut cluster) = (open(whole.path()).unwrap(), Cluster::start(0));
    let written = || {
        fs::read(&segments(whole.path())[0])
            .unwrap()
            .iter()
            .rposition(|&byte| byte != 0)
            .unwrap()
    };
    cluster.mkdirs("/kept").unwrap();
    sync(&mut storage, &mut cluster);
    let start = written() + 1;
    cluster.mkdirs("/torn/a").unwrap();
    cluster.mkdirs("/torn/b").unwrap();
    sync(&mut storage, &mut cluster);

    for at in (start..written()).step_by(13) {
        let dir = copy(whole.path());
        // The end is missing, or a sector in the middle.
        change(&segments(dir.path())[0], |bytes| match at % 2 {
            0 => bytes.truncate(at),
            _ => bytes[at..at + 16].fill(0),
        });
        let mut storage = open(dir.path()).unwrap();
        let mut cluster = Cluster::start_from(storage.image.clone(), 0);
        cluster.mkdirs("/after").unwrap();
        sync(&mut storage, &mut cluster);
        assert_eq!(
            root_of(open(copy(dir.path()).path()).unwrap().image),
            ["after", "kept", "user"]
        );
    }
    for at in (1..start).step_by(5) {
        let dir = copy(whole.path());
        change(&segments(dir.path())[0], |bytes| bytes[at] ^= 1);
        assert_fails(open(dir.path()), Corrupt, "journal");
    }
}

#[test]
fn a_grown_journal_is_trimmed_to_an_export_and_keeps_its_receipts() {
    let dir = TempDir::new().unwrap();
    let (mut storage, mut cluster) = (open(dir.path()).unwrap(), Cluster::start(0));
    cluster.mkdirs("/d").unwrap();
    let deep = format!("/d/{}", "n".repeat(255)).repeat(4);
    let mut early = None;
    while segments(dir.path())[0].ends_with("00000000000000000001") {
        for _ in 0..1000 {
            cluster.mkdirs(&deep).unwrap();
            cluster.delete("/d").unwrap();
        }
        checkpoint(&mut storage, &mut cluster);
        early.get_or_insert_with(|| copy(&dir.path().join("sled")));
        assert!(segments(dir.path()).len() < 6);
    }
    let call = create("/last", 1, "client");
    let created = cluster.call(Namenode::create, &call);
    checkpoint(&mut storage, &mut cluster);

    // A power cut can leave sled whole, but as it was before the journal now begins.
    let stale = copy(dir.path());
    fs::remove_dir_all(stale.path().join("sled")).unwrap();
    fs::rename(early.unwrap().path(), stale.path().join("sled")).unwrap();
    for dir in [copy(dir.path()), stale] {
        let image = open(dir.path()).unwrap().image;
        assert!(cluster.namenode.matches(&image));
        cluster.restart_from(image);
        assert_eq!(cluster.repeat(Namenode::create, &call), created);
    }
}

#[test]
fn a_later_releases_files_are_refused_by_name() {
    let (whole, _) = layered(5);
    let dir = copy(whole.path());
    change(&segments(dir.path())[0], |bytes| bytes[0] = 3);
    assert_fails(open(dir.path()), Unsupported, "format version 3");
    fs::remove_dir_all(whole.path().join("sled")).unwrap();
    change(&whole.path().join("export"), |bytes| bytes[0] = 3);
    assert_fails(open(whole.path()), Unsupported, "format version 3");
}

/// `version2/` is what the first release wrote for these calls. It must open in every later one.
#[test]
fn the_first_releases_files_still_open() {
    let mut cluster = Cluster::start(2);
    cluster.put("/d/a", 2, b"in the export");
    cluster.put("/d/b", 1, b"and more");
    cluster.truncate("/d/a", 10).unwrap();
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/namenode/version2");
    cluster.nodes.push(Node::new(2));
    cluster.settle();
    cluster.user = user("alice", &["supergroup"]);
    cluster.put("/d/c", 1, b"in the journal");
    cluster.truncate("/d/c", 3).unwrap();
    cluster.settle();
    let call = Concat {
        trg: "/d/b".to_owned(),
        srcs: vec!["/d/c".to_owned()],
    };
    cluster.call(Namenode::concat, &call).unwrap();
    cluster.rename("/d/b", "/b", false).unwrap();
    cluster.set_replication("/b", 3).unwrap();
    cluster.decommission(2, true).unwrap();
    assert!(
        cluster
            .namenode
            .matches(&open(copy(&golden).path()).unwrap().image)
    );
}

/// 26,000 directories, whose long names make sled keep their records in files of their own.
fn fill(cluster: &mut Cluster, root: &str) {
    let deep = format!("/{}", "n".repeat(255)).repeat(25);
    for number in 0..1000 {
        cluster.mkdirs(&format!("{root}/{number}{deep}")).unwrap();
    }
}

#[test]
fn sled_that_fails_while_serving_is_built_again_from_memory() {
    let dir = TempDir::new().unwrap();
    let (mut storage, mut cluster) = (open(dir.path()).unwrap(), Cluster::start(0));
    fill(&mut cluster, "/d");
    sync(&mut storage, &mut cluster);
    fs::remove_dir_all(dir.path().join("sled")).unwrap();
    let changes = Checkpoint::take(&mut cluster.namenode, storage.journal.txid());
    storage.snapshots.save(changes).unwrap_err();
    assert!(storage.snapshots.is_broken());

    cluster.delete("/d/7").unwrap();
    sync(&mut storage, &mut cluster);
    let whole = Checkpoint::take_whole(&mut cluster.namenode, storage.journal.txid());
    storage.snapshots.save(whole).unwrap();
    cluster.mkdirs("/later").unwrap();
    checkpoint(&mut storage, &mut cluster);
    let dir = copy(dir.path());
    fs::remove_file(dir.path().join("export")).unwrap();
    assert!(cluster.namenode.matches(&open(dir.path()).unwrap().image));
}

#[test]
fn a_huge_tree_is_gone_at_once_and_taken_apart_across_a_restart() {
    let dir = TempDir::new().unwrap();
    let (mut storage, mut cluster) = (open(dir.path()).unwrap(), Cluster::start(1));
    fill(&mut cluster, "/d");
    cluster.put("/d/0/closed", 1, b"x");
    let by_id = format!(
        "/.reserved/.inodes/{}",
        cluster.status("/d/0/closed").unwrap().file_id
    );
    let mut writer = Writer::create(&mut cluster, "/d/0/open", 1).unwrap();
    cluster.delete("/d").unwrap();
    assert_eq!(cluster.list("/").unwrap(), ["user"]);
    cluster.blocks(&by_id).unwrap_err();
    writer.write(&mut cluster, b"x").unwrap_err();
    cluster.put("/d/new", 1, b"new");
    cluster.step(Namenode::tick);
    cluster.settle();
    assert_eq!(cluster.replica_counts(), [2]);

    checkpoint(&mut storage, &mut cluster);
    let image = open(copy(dir.path()).path()).unwrap().image;
    assert!(cluster.namenode.matches(&image));
    cluster.restart_from(image);
    cluster.wait(3);
    assert_eq!(cluster.replica_counts(), [1]);
    assert!(cluster.namenode.matches(&cluster.replayed()));
    assert_eq!(cluster.cat("/d/new"), b"new");
}
