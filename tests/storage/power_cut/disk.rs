//! A file system that promises no more than POSIX does.
//!
//! Syncing a file keeps its bytes and length, but not its name. Syncing a directory keeps its names.
//! Of the rest, any may survive: each creation, removal or rename whole or not at all, each sector as
//! it was at some moment, and the length as it was at another.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use crc_fast::{CrcAlgorithm, checksum};
use fastrand::Rng;

use super::trace::{Call, Event, is_watched};

const SECTOR_BYTES: usize = 512;

/// What survives of that which was not synced.
#[derive(Clone, Copy, Debug)]
pub enum Luck {
    Nothing,
    Names,
    Some { seed: u64 },
    Everything,
}

#[derive(Clone)]
pub struct Disk {
    root: PathBuf,
    /// The root comes first.
    inodes: Vec<Inode>,
    /// For each thread that is syncing: which inodes, and up to which change.
    syncs: HashMap<u32, Vec<(usize, usize)>>,
}

#[derive(Clone)]
struct Inode {
    durable: Content,
    current: Content,
    unsynced: Vec<Change>,
    /// How many changes are in `durable`.
    synced: usize,
}

#[derive(Clone)]
enum Content {
    File(Vec<u8>),
    Dir(BTreeMap<OsString, usize>),
    Symlink(PathBuf),
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    SetLength(usize),
    Names(Vec<(OsString, Option<usize>)>),
}

/// What is found after a power cut, parents first.
pub struct Image(Vec<(PathBuf, Content)>);

impl Disk {
    /// One on which all that is now under `root` is durable.
    pub fn load(root: &Path) -> Self {
        let mut disk = Self {
            root: root.to_owned(),
            inodes: Vec::new(),
            syncs: HashMap::new(),
        };
        disk.load_inode(root);
        disk
    }

    pub fn apply(&mut self, Event { path, call, .. }: &Event) {
        let found = self.find(path);
        let id = || found.unwrap_or_else(|| panic!("{} is unknown", path.display()));
        match *call {
            Call::Create { .. } if found.is_none() => self.create(path, Content::File(Vec::new())),
            Call::Create { truncate: false } => {}
            Call::Create { truncate: true } => self.change(id(), Change::SetLength(0)),
            Call::MakeDir => self.create(path, Content::Dir(BTreeMap::new())),
            Call::Symlink(ref target) => self.create(path, Content::Symlink(target.clone())),
            Call::RenameTo(ref to) => self.set_names(&[(path, None), (to, Some(id()))]),
            Call::Remove => self.set_names(&[(path, None)]),
            Call::Write(offset, ref bytes) => {
                let offset = offset.unwrap_or(self.inodes[id()].current.bytes().len());
                self.change(id(), Change::Write(offset, bytes.clone()));
            }
            Call::SetLength(length) => self.change(id(), Change::SetLength(length)),
            Call::BeginSync {
                thread,
                is_of_everything,
            } => {
                let inodes = self.inodes.iter().enumerate();
                let covered = inodes.filter(|&(id, _)| is_of_everything || found == Some(id));
                let covered = covered.map(|(id, inode)| (id, inode.synced + inode.unsynced.len()));
                self.syncs.insert(thread, covered.collect());
            }
            Call::EndSync { thread } => {
                for (id, changes) in self.syncs.remove(&thread).unwrap() {
                    let inode = &mut self.inodes[id];
                    for change in inode.unsynced.drain(..changes.saturating_sub(inode.synced)) {
                        inode.durable.apply(&change);
                        inode.synced += 1;
                    }
                }
            }
        }
    }

    pub fn cut_power(&self, luck: Luck) -> Image {
        let (mut image, mut pending) = (Vec::new(), vec![(PathBuf::new(), 0)]);
        while let Some((path, id)) = pending.pop() {
            let inode = &self.inodes[id];
            let content = match (luck, &inode.current) {
                (Luck::Everything, _) | (Luck::Names, Content::Dir(_)) => inode.current.clone(),
                (Luck::Nothing | Luck::Names, _) => inode.durable.clone(),
                (Luck::Some { seed }, _) => inode.tear(Rng::with_seed(seed << 20 | id as u64)),
            };
            if let Content::Dir(names) = &content {
                pending.extend(names.iter().map(|(name, &id)| (path.join(name), id)));
            }
            image.push((path, content));
        }
        Image(image)
    }

    fn load_inode(&mut self, path: &Path) -> usize {
        if let Ok(target) = fs::read_link(path) {
            return self.add(Content::Symlink(target));
        } else if path.is_file() {
            return self.add(Content::File(fs::read(path).unwrap()));
        }
        let (id, mut names) = (self.add(Content::Dir(BTreeMap::new())), BTreeMap::new());
        for entry in fs::read_dir(path).unwrap().map(Result::unwrap) {
            if is_watched(&entry.path(), &self.root) {
                names.insert(entry.file_name(), self.load_inode(&entry.path()));
            }
        }
        self.inodes[id].durable = Content::Dir(names.clone());
        self.inodes[id].current = Content::Dir(names);
        id
    }

    fn find(&self, path: &Path) -> Option<usize> {
        let mut names = path.strip_prefix(&self.root).ok()?.iter();
        names.try_fold(0, |id, name| match &self.inodes[id].current {
            Content::Dir(names) => names.get(name).copied(),
            _ => None,
        })
    }

    fn add(&mut self, current: Content) -> usize {
        let (durable, unsynced) = (current.clone(), Vec::new());
        self.inodes.push(Inode {
            durable,
            current,
            unsynced,
            synced: 0,
        });
        self.inodes.len() - 1
    }

    fn create(&mut self, path: &Path, content: Content) {
        let id = self.add(content);
        self.set_names(&[(path, Some(id))]);
    }

    fn set_names(&mut self, names: &[(&Path, Option<usize>)]) {
        let dir = names[0].0.parent().unwrap();
        let names = names.iter().map(|&(path, id)| {
            assert_eq!(
                path.parent(),
                Some(dir),
                "only a rename within a directory is atomic"
            );
            (path.file_name().unwrap().to_owned(), id)
        });
        self.change(self.find(dir).unwrap(), Change::Names(names.collect()));
    }

    fn change(&mut self, id: usize, change: Change) {
        self.inodes[id].current.apply(&change);
        self.inodes[id].unsynced.push(change);
    }
}

impl Inode {
    fn tear(&self, mut random: Rng) -> Content {
        let (mut content, count) = (self.durable.clone(), self.unsynced.len());
        if count == 0 || !matches!(content, Content::File(_)) {
            let kept = self.unsynced.iter().filter(|_| random.bool());
            kept.for_each(|change| content.apply(change));
            return content;
        }
        let sectors = self
            .current
            .bytes()
            .len()
            .max(content.bytes().len())
            .div_ceil(SECTOR_BYTES);
        let moments: Vec<_> = (0..=sectors).map(|_| random.usize(..=count)).collect();
        let (mut torn, mut length) = (vec![0; sectors * SECTOR_BYTES], 0);
        for moment in 0..=count {
            let sectors = torn
                .chunks_mut(SECTOR_BYTES)
                .zip(content.bytes().chunks(SECTOR_BYTES));
            for ((to, from), _) in sectors.zip(&moments[1..]).filter(|(_, at)| **at == moment) {
                to[..from.len()].copy_from_slice(from);
            }
            if moment == moments[0] {
                length = content.bytes().len();
            }
            self.unsynced
                .get(moment)
                .into_iter()
                .for_each(|change| content.apply(change));
        }
        torn.resize(length, 0);
        Content::File(torn)
    }
}

impl Content {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::File(bytes) => bytes,
            Self::Dir(_) | Self::Symlink(_) => &[],
        }
    }

    fn apply(&mut self, change: &Change) {
        match (self, change) {
            (Self::File(file), Change::Write(offset, bytes)) => {
                file.resize(file.len().max(offset + bytes.len()), 0);
                file[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
            (Self::File(file), Change::SetLength(length)) => file.resize(*length, 0),
            (Self::Dir(dir), Change::Names(names)) => {
                for (name, id) in names {
                    dir.remove(name);
                    dir.extend(id.map(|id| (name.clone(), id)));
                }
            }
            _ => panic!("the change is for another kind of inode"),
        }
    }
}

impl Image {
    /// Each path, with a checksum of what it holds.
    pub fn summary(&self) -> Vec<(PathBuf, u64)> {
        let sum = |content: &Content| checksum(CrcAlgorithm::Crc64Nvme, content.bytes());
        self.0
            .iter()
            .map(|(path, content)| (path.clone(), sum(content)))
            .collect()
    }

    pub fn write_to(&self, root: &Path) {
        for (path, content) in &self.0 {
            let (path, mut file) = (root.join(path), File::options());
            let file = file.write(true).create_new(true).mode(0o600);
            match content {
                Content::File(bytes) => file.open(path).and_then(|mut file| file.write_all(bytes)),
                Content::Dir(_) => DirBuilder::new().recursive(true).mode(0o700).create(path),
                Content::Symlink(target) => symlink(target, path),
            }
            .unwrap();
        }
    }
}
