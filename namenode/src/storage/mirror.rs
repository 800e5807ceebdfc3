//! The namespace's records in sled. No other module knows of sled.
//!
//! Sled 0.34.7 does not sync, and may drop or revive records when it recovers. So each batch ends
//! with a seal, which gives its last transaction and a sum over every record there should be.

use std::panic::catch_unwind;
use std::path::Path;
use std::{fs, iter, mem};

use foldhash::HashMap;
use protocol::{Context, Error, Result};
use sled::{Batch, Db, IVec};

use super::{VERSION, check_version};
use crate::namespace::{Key, Loader, Namespace, Record};

const SEAL: &[u8] = b"seal";
/// Calls are served from our own tables, so sled's cache need only hold what is being written.
const CACHE_BYTES: u64 = 1 << 20;
/// Eight reads of each record in a leaf fill one of the queues that [`release`] describes.
const READS_TO_RELEASE: usize = 8;

pub struct Mirror {
    db: Db,
    /// Of each record, so that the sum can be kept without reading what a batch replaces.
    checksums: HashMap<Key, u32>,
    sum: u64,
    txid: u64,
}

impl Mirror {
    /// The namespace in `dir`, and its last transaction.
    pub fn load(dir: &Path) -> Result<(Self, Namespace, u64)> {
        if !dir.try_exists()? {
            return Err(Error::corrupt("it is missing"));
        }
        let load = || {
            let mut mirror = Self::open(dir)?;
            let seal = mirror.db.get(SEAL).map_err(Error::corrupt)?;
            let seal = seal.ok_or_else(|| Error::corrupt("it was never finished"))?;
            let sum;
            (mirror.txid, sum) =
                rmp_serde::from_slice(check_version(&seal)?).map_err(Error::corrupt)?;
            let mut loader = Loader::default();
            for record in unchecked_records(&mirror.db.clone()) {
                let (key, value) = record?;
                mirror.count(key, Some(&value));
                loader.add(key, &value)?;
            }
            check_sum(mirror.sum, sum)?;
            let txid = mirror.txid;
            Ok((mirror, loader.finish()?, txid))
        };
        catch_unwind(load).unwrap_or_else(|_| Err(Error::corrupt("sled panicked on it")))
    }

    /// An empty sled in place of whatever is in `dir`.
    pub fn create(dir: &Path) -> Result<Self> {
        if dir.try_exists()? {
            fs::remove_dir_all(dir).context(|| format!("cannot remove {}", dir.display()))?;
        }
        Self::open(dir)
    }

    /// Adds a record from an export. Until the next batch, the seal is missing.
    pub fn restore(&mut self, key: Key, value: &[u8]) -> Result<()> {
        self.count(key, Some(value));
        self.db.insert(key.0, value).map_err(failed)?;
        release(&self.db, &key.0)
    }

    /// Writes the records that changed up to transaction `txid`, all or none.
    pub fn apply(&mut self, records: Vec<Record>, txid: u64) -> Result<()> {
        let mut batch = Batch::default();
        let keys: Vec<_> = records.iter().map(|&(key, _)| key).collect();
        for (key, value) in records {
            self.count(key, value.as_deref());
            match value {
                Some(value) => batch.insert(&key.0, value),
                None => batch.remove(&key.0),
            }
        }
        self.txid = txid;
        let mut seal = vec![VERSION];
        rmp_serde::encode::write(&mut seal, &(txid, self.sum)).map_err(Error::other)?;
        batch.insert(SEAL, seal);
        self.db.apply_batch(batch).map_err(failed)?;
        self.db.flush().map_err(failed)?;
        keys.iter().try_for_each(|key| release(&self.db, &key.0))
    }

    /// Leaks it. After a failed write, dropping it would hang while holding a lock that every sled
    /// in the process needs.
    pub fn abandon(self) {
        mem::forget(self.db);
    }

    pub fn txid(&self) -> u64 {
        self.txid
    }

    /// Every record, and then an error if they do not add up.
    pub fn records(&self) -> impl Iterator<Item = Result<(Key, IVec)>> {
        let (mut records, mut sum) = (unchecked_records(&self.db).fuse(), 0);
        iter::from_fn(move || match records.next() {
            Some(record) => {
                Some(record.inspect(|(key, value)| sum += u64::from(checksum(*key, value))))
            }
            None => check_sum(sum, self.sum).err().map(Err),
        })
    }

    fn open(dir: &Path) -> Result<Self> {
        let config = sled::Config::new().path(dir).cache_capacity(CACHE_BYTES);
        let db = config.flush_every_ms(None).open().map_err(failed)?;
        Ok(Self {
            db,
            checksums: HashMap::default(),
            sum: 0,
            txid: 0,
        })
    }

    fn count(&mut self, key: Key, value: Option<&[u8]>) {
        self.sum -= self.checksums.remove(&key).map_or(0, u64::from);
        if let Some(checksum) = value.map(|value| checksum(key, value)) {
            self.sum += u64::from(checksum);
            self.checksums.insert(key, checksum);
        }
    }
}

fn unchecked_records(db: &Db) -> impl Iterator<Item = Result<(Key, IVec)>> {
    let record = |entry: sled::Result<(IVec, IVec)>| {
        let (key, value) = entry.map_err(failed)?;
        release(db, &key)?;
        Ok(key.as_ref().try_into().ok().map(|key| (Key(key), value)))
    };
    db.iter().map(record).filter_map(Result::transpose)
}

/// Lets sled drop a record from memory. It enforces its cache's size only after 64 accesses to one of
/// 256 shards, so records that are touched once would all stay: a second copy of the namespace.
fn release(db: &Db, key: &[u8]) -> Result<()> {
    (0..READS_TO_RELEASE).try_for_each(|_| db.contains_key(key).map(drop).map_err(failed))
}

fn checksum(key: Key, value: &[u8]) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&key.0);
    crc.update(value);
    crc.finalize()
}

fn check_sum(found: u64, expected: u64) -> Result<()> {
    if found != expected {
        return Err(Error::corrupt("sled's records do not add up"));
    }
    Ok(())
}

fn failed(error: sled::Error) -> Error {
    Error::other(format!("sled: {error}"))
}
