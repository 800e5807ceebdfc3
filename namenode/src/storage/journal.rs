//! The journal: transactions in order, synced in groups.
//!
//! It is a folder of segments, each named for its first transaction. Numbers are big-endian.
//!
//! ```text
//! version u8, CRC-32 of the cluster's id u32, marker u64
//! for each group: marker u64, CRC-32 of the rest u32, length u64, transactions in MessagePack
//! zeros
//! ```
//!
//! One group is written at a time, and synced before the next. So a bad group with no good one after
//! it was torn by a crash and never acknowledged, and one that has is damage. The marker, which is
//! random, lets a reader look for later groups without taking a file's name for one.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use protocol::disk::{create_private_dir, sync_dir, write_durably};
use protocol::{Context, Error, Result};

use super::{VERSION, check_version};
use crate::Transaction;

const HEADER_BYTES: usize = 13;
const SEGMENT_BYTES: u64 = 8 << 20;
/// Zeros are written ahead, since a sync that does not grow the file needs no second disk write.
const RESERVE_BYTES: usize = 256 << 10;

/// The end of the journal.
pub struct Journal {
    dir: PathBuf,
    cluster: [u8; 4],
    segment: Segment,
    txid: u64,
    is_new: bool,
}

struct Segment {
    file: File,
    marker: [u8; 8],
    end: u64,
    reserved: u64,
}

impl Journal {
    /// Makes transactions durable, with one sync.
    pub fn append(&mut self, transactions: &[Transaction]) -> Result<()> {
        if self.segment.end >= SEGMENT_BYTES {
            self.segment = Segment::create(&self.dir, self.cluster, self.txid + 1)?;
        }
        let appended = self.segment.append(transactions);
        appended.context(|| format!("cannot write to {}", self.dir.display()))?;
        self.txid += transactions.len() as u64;
        Ok(())
    }

    /// The number of the last durable transaction.
    pub fn txid(&self) -> u64 {
        self.txid
    }

    /// Passes on every transaction after `known`, and up to `recalled` before it.
    pub(super) fn open(
        dir: &Path,
        cluster_id: &str,
        known: u64,
        recalled: u64,
        mut take: impl FnMut(u64, Transaction),
    ) -> Result<Self> {
        let cluster = crc32fast::hash(cluster_id.as_bytes()).to_be_bytes();
        let segments = segments(dir)?;
        let (_, segments) =
            segments.split_at(count_before(&segments, known.saturating_sub(recalled)));
        let mut txid = segments
            .first()
            .map_or(known, |&first| known.min(first - 1));
        let mut last = None;
        for &first in segments {
            let path = segment_path(dir, first);
            // A gap is harmless only if the namespace already has all that is missing.
            if first != txid + 1 && !(txid..=known).contains(&(first - 1)) {
                let message = format!(
                    "the journal is damaged: {} does not follow transaction {txid}",
                    path.display()
                );
                return Err(Error::corrupt(message));
            }
            txid = first - 1;
            let segment = Segment::read(&path, cluster, |transaction| {
                txid += 1;
                if txid + recalled > known {
                    take(txid, transaction);
                }
            });
            last = Some(segment.context(|| format!("cannot read {}", path.display()))?);
        }

        let last = last.filter(|_| txid >= known);
        let (is_new, txid) = (last.is_none(), txid.max(known));
        let segment = match last {
            Some(segment) => segment
                .resume()
                .context(|| format!("cannot write to {}", dir.display()))?,
            None => Segment::create(dir, cluster, txid + 1)?,
        };
        Ok(Self {
            dir: dir.to_owned(),
            cluster,
            segment,
            txid,
            is_new,
        })
    }

    /// Whether it had to begin afresh, for lack of the transactions up to its end.
    pub(super) fn is_new(&self) -> bool {
        self.is_new
    }
}

/// The first transaction that is still in the journal.
pub fn oldest_txid(dir: &Path) -> Result<Option<u64>> {
    Ok(segments(dir)?.first().copied())
}

pub fn size(dir: &Path) -> Result<u64> {
    let size = |first| Ok(segment_path(dir, first).metadata()?.len());
    segments(dir)?.into_iter().map(size).sum()
}

/// Removes the segments that hold nothing after `txid`.
pub fn trim(dir: &Path, txid: u64) -> Result<()> {
    let segments = segments(dir)?;
    for &first in &segments[..count_before(&segments, txid)] {
        fs::remove_file(segment_path(dir, first))?;
    }
    sync_dir(dir)
}

impl Segment {
    fn create(dir: &Path, cluster: [u8; 4], first: u64) -> Result<Self> {
        let (path, marker) = (
            segment_path(dir, first),
            getrandom::u64().map_err(Error::other)?.to_be_bytes(),
        );
        create_private_dir(dir)?;
        write_durably(&path, &[&[VERSION][..], &cluster, &marker].concat())?;
        let file = File::options().write(true).open(path)?;
        Ok(Self {
            file,
            marker,
            end: HEADER_BYTES as u64,
            reserved: 0,
        })
    }

    fn read(path: &Path, cluster: [u8; 4], mut take: impl FnMut(Transaction)) -> Result<Self> {
        let bytes = fs::read(path)?;
        let header = check_version(&bytes)?.strip_prefix(&cluster);
        let header = header.and_then(<[u8]>::split_first_chunk);
        let (&marker, mut rest) =
            header.ok_or_else(|| Error::corrupt("it is not this cluster's journal"))?;
        // Its own marker comes first in a group, so that a damaged header cannot pass for a tear.
        if rest
            .first_chunk()
            .is_some_and(|&other| other != marker && split_group(rest, other).is_some())
        {
            return Err(Error::corrupt("its header is damaged"));
        }
        while let Some((mut group, after)) = split_group(rest, marker) {
            while !group.is_empty() {
                take(rmp_serde::from_read(&mut group).map_err(Error::corrupt)?);
            }
            rest = after;
        }
        let end = (bytes.len() - rest.len()) as u64;
        if memchr::memmem::find_iter(rest, &marker)
            .any(|at| split_group(&rest[at..], marker).is_some())
        {
            return Err(Error::corrupt(format!("it is damaged at byte {end}")));
        }
        let file = File::options().write(true).open(path)?;
        Ok(Self {
            file,
            marker,
            end,
            reserved: 0,
        })
    }

    /// Drops a torn group. What was read may be only in the page cache, so it is synced too.
    fn resume(self) -> Result<Self> {
        self.file.set_len(self.end)?;
        self.file.sync_all()?;
        Ok(self)
    }

    fn append(&mut self, transactions: &[Transaction]) -> Result<()> {
        let mut group = [&self.marker[..], &[0; 12]].concat();
        for transaction in transactions {
            rmp_serde::encode::write(&mut group, transaction).map_err(Error::other)?;
        }
        let length = group.len() as u64;
        group[12..20].copy_from_slice(&(length - 20).to_be_bytes());
        let crc = crc32fast::hash(&group[12..]);
        group[8..12].copy_from_slice(&crc.to_be_bytes());
        if self.end + length > self.reserved {
            group.resize(group.len() + RESERVE_BYTES, 0);
            self.reserved = self.end + group.len() as u64;
        }
        self.file.write_all_at(&group, self.end)?;
        self.file.sync_data()?;
        self.end += length;
        Ok(())
    }
}

/// The transactions of the good group that `bytes` starts with, and what follows it.
fn split_group(bytes: &[u8], marker: [u8; 8]) -> Option<(&[u8], &[u8])> {
    let (crc, checked) = bytes.strip_prefix(&marker)?.split_first_chunk()?;
    let (length, rest) = checked.split_first_chunk()?;
    let (group, after) = rest.split_at_checked(u64::from_be_bytes(*length).try_into().ok()?)?;
    let checked = &checked[..length.len() + group.len()];
    (crc32fast::hash(checked).to_be_bytes() == *crc).then_some((group, after))
}

/// The first transaction of each segment, in order.
fn segments(dir: &Path) -> Result<Vec<u64>> {
    let mut segments = Vec::new();
    if dir.try_exists()? {
        for entry in fs::read_dir(dir).context(|| format!("cannot list {}", dir.display()))? {
            let first = entry?
                .file_name()
                .to_str()
                .and_then(|name| name.parse::<u64>().ok());
            segments.extend(first.filter(|&first| first > 0));
        }
    }
    segments.sort_unstable();
    Ok(segments)
}

/// How many segments hold nothing after `txid`, and are not the last.
fn count_before(segments: &[u64], txid: u64) -> usize {
    segments
        .partition_point(|&first| first <= txid + 1)
        .saturating_sub(1)
}

fn segment_path(dir: &Path, first: u64) -> PathBuf {
    dir.join(format!("{first:020}"))
}
