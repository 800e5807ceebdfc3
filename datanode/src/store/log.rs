//! Makes a burst of small replicas durable with one sync for many.
//!
//! A replica's own file and name cost two syncs and about eight scattered writes. In a burst, a copy
//! of the file goes to the end of a log instead, and only that is synced. When the burst is over,
//! the files are synced together and the log is removed. One that is found at a start is replayed,
//! which may bring back a deleted replica, as a power cut always could.
//!
//! Numbers are big-endian. Each sync covers all earlier records, so only the end can be torn.
//!
//! ```text
//! version u8
//! for each replica: CRC-32 of the rest u32, size u32, block id u64, stamp u64, length u64, its file
//! ```

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::mem;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use protocol::datanode_calls::{Block, Replica, ReplicaState};
use protocol::disk::sync_dir;
use protocol::{Context, Error, Result, os, replica};
use tracing::warn;

use super::shared_sync::SharedSync;

const VERSION: u8 = 1;
const PREFIX: &str = "log-";
/// Above this, writing the bytes twice costs more than it saves.
const MAX_REPLICA_BYTES: u64 = 64 << 10;
/// How many small replicas between two calls of [`Log::retire`] make a burst.
const BURST: usize = 8;
/// A segment is retired at this size. At twice this, replicas sync themselves until it has been.
const SEGMENT_BYTES: u64 = 128 << 20;
/// From this many files on, it pays to sync the whole file system, with other programs' files.
const MANY_FILES: usize = 256;
/// Under many writers, processor time is what is short, and fewer syncs take less of it.
const WAIT_PER_WRITER: Duration = Duration::from_micros(500);

pub struct Log {
    dir: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How many small replicas have come since the last call of [`Log::retire`].
    recent: usize,
    last_number: u64,
    current: Option<Arc<Segment>>,
    sealed: Vec<Arc<Segment>>,
}

/// A file of the log. It is not retired while anybody holds it.
pub struct Segment {
    path: PathBuf,
    file: File,
    /// Its size, and the blocks in it.
    contents: Mutex<(u64, Vec<Block>)>,
    sync: SharedSync,
    has_failed: AtomicBool,
}

impl Log {
    /// Replays what is in `dir`.
    pub fn open(dir: PathBuf) -> Result<Self> {
        let mut state = State::default();
        for entry in fs::read_dir(&dir)? {
            let name = entry?.file_name();
            let number = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
            let Some(Ok(number)) = number.map(str::parse) else {
                continue;
            };
            state.last_number = state.last_number.max(number);
            let path = dir.join(name);
            let what = || format!("cannot replay {}", path.display());
            match Segment::replay(&dir, &path).context(what) {
                Ok(segment) => state.sealed.push(Arc::new(segment)),
                Err(error) if error.kind() == protocol::ErrorKind::Unsupported => {
                    return Err(error);
                }
                // The log stays for the next start. Meanwhile, checksums show up what is torn.
                Err(error) => warn!("{error}"),
            }
        }
        Ok(Self {
            dir,
            state: Mutex::new(state),
        })
    }

    /// Makes `file` durable as `block`, unless it had better be synced by itself. The caller holds
    /// the segment until the file has its final name.
    pub fn record(&self, file: &File, block: Block) -> Option<Arc<Segment>> {
        let segment = (block.length <= MAX_REPLICA_BYTES).then(|| self.segment())??;
        match segment.append(file, block) {
            Ok(is_recorded) => is_recorded.then_some(segment),
            Err(error) => {
                warn!("cannot write {}: {error}", segment.path.display());
                None
            }
        }
    }

    /// Ends a burst that is over, and removes the segments that are done with. To be called about
    /// once a second. After a failure, the segment stays on disk for the next start.
    pub fn retire(&self) -> Result<()> {
        let mut state = self.state.lock();
        let is_over = mem::take(&mut state.recent) < BURST;
        let is_done =
            |segment: &mut Arc<Segment>| is_over || segment.contents.lock().0 >= SEGMENT_BYTES;
        let done = state.current.take_if(is_done);
        state.sealed.extend(done);
        let idle = state
            .sealed
            .extract_if(.., |segment| Arc::strong_count(segment) == 1);
        let idle: Vec<_> = idle.collect();
        drop(state);
        idle.iter()
            .try_for_each(|segment| segment.retire(&self.dir))
    }

    fn segment(&self) -> Option<Arc<Segment>> {
        let mut state = self.state.lock();
        state.recent += 1;
        if state.current.is_none() && state.recent > BURST {
            state.last_number += 1;
            let path = self.dir.join(format!("{PREFIX}{}", state.last_number));
            state.current = Segment::create(&self.dir, path).ok().map(Arc::new);
        }
        state.current.clone()
    }
}

impl Segment {
    fn new(path: PathBuf, file: File, size: u64, blocks: Vec<Block>) -> Self {
        Self {
            path,
            file,
            contents: Mutex::new((size, blocks)),
            sync: SharedSync::gathering(WAIT_PER_WRITER),
            has_failed: AtomicBool::new(false),
        }
    }

    fn create(dir: &Path, path: PathBuf) -> Result<Self> {
        let file = File::create_new(&path)?;
        let begun = file.write_all_at(&[VERSION], 0).map_err(Error::from);
        begun
            .and_then(|()| sync_dir(dir))
            .inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(Self::new(path, file, 1, Vec::new()))
    }

    fn replay(dir: &Path, path: &Path) -> Result<Self> {
        let bytes = fs::read(path)?;
        let (&version, mut records) = bytes.split_first().unwrap_or((&VERSION, &[]));
        if version > VERSION {
            let message = format!("it has format {version}, from a newer release of Howdah");
            return Err(Error::new(protocol::ErrorKind::Unsupported, message));
        }
        let mut blocks = Vec::new();
        while let Some((block, content)) = take_record(&mut records) {
            // In place, since a task may be reading the file.
            let mut options = File::options();
            let file = options.write(true).create(true).open(path_of(dir, block))?;
            file.write_all_at(content, 0)?;
            file.set_len(content.len() as u64)?;
            blocks.push(block);
        }
        Ok(Self::new(path.to_owned(), File::open(path)?, 0, blocks))
    }

    fn append(&self, file: &File, block: Block) -> io::Result<bool> {
        // With a CRC for every few bytes, even a short replica has a long file.
        let size = file.metadata()?.len();
        if size > 2 * MAX_REPLICA_BYTES {
            return Ok(false);
        }
        let mut record = vec![0; 4];
        record.extend((size as u32).to_be_bytes());
        record.extend(
            [block.id, block.stamp, block.length]
                .map(u64::to_be_bytes)
                .as_flattened(),
        );
        let start = record.len();
        record.resize(start + size as usize, 0);
        file.read_exact_at(&mut record[start..], 0)?;
        let crc = crc32fast::hash(&record[4..]);
        record[..4].copy_from_slice(&crc.to_be_bytes());

        let mut contents = self.contents.lock();
        if contents.0 >= 2 * SEGMENT_BYTES {
            return Ok(false);
        }
        self.file.write_all_at(&record, contents.0)?;
        contents.0 += record.len() as u64;
        contents.1.push(block);
        drop(contents);
        // After a failed sync there may be a hole, and no record behind one is ever replayed.
        let sync = || {
            if self.has_failed.load(Ordering::Relaxed) {
                return Err(io::Error::other("an earlier sync failed"));
            }
            self.file
                .sync_data()
                .inspect_err(|_| self.has_failed.store(true, Ordering::Relaxed))
        };
        self.sync.run(sync).map(|()| true)
    }

    fn retire(&self, dir: &Path) -> Result<()> {
        let blocks = &self.contents.lock().1;
        if blocks.len() < MANY_FILES || !os::sync_file_system(&self.file)? {
            for &block in blocks {
                match File::open(path_of(dir, block)) {
                    // It was deleted, or synced before it was reopened.
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    file => file?.sync_data()?,
                }
            }
        }
        sync_dir(dir)?;
        Ok(fs::remove_file(&self.path)?)
    }
}

/// The next record, unless it is torn.
fn take_record<'a>(records: &mut &'a [u8]) -> Option<(Block, &'a [u8])> {
    let (crc, checked) = records.split_first_chunk()?;
    let (size, rest) = checked.split_first_chunk()?;
    let (numbers, rest) = rest.split_first_chunk::<24>()?;
    let (content, rest) = rest.split_at_checked(u32::from_be_bytes(*size) as usize)?;
    let [id, stamp, length] = [0, 1, 2].map(|at| u64::from_be_bytes(numbers.as_chunks().0[at]));
    *records = rest;
    let is_whole = crc32fast::hash(&checked[..checked.len() - rest.len()]).to_be_bytes() == *crc;
    is_whole.then_some((Block { id, stamp, length }, content))
}

fn path_of(dir: &Path, block: Block) -> PathBuf {
    let state = ReplicaState::Finalized;
    dir.join(replica::file_name(Replica { block, state }))
}
