//! The whole namespace in one file. Numbers are big-endian.
//!
//! ```text
//! version u8, "howdah export\n", last transaction u64
//! for each record: length of the value u32, key, value
//! 0 u32, CRC-32 of all before it u32
//! ```

use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::Path;

use crc32fast::Hasher;
use protocol::disk::sync_dir;
use protocol::{Context, Error, Result};

use super::{VERSION, check_version};
use crate::namespace::Key;

pub const NAME: &str = "export";
const MAGIC: &[u8; 14] = b"howdah export\n";
const BUFFER_BYTES: usize = 1 << 20;

/// Replaces the export in `dir`. A crash or an error leaves the old one.
pub fn write<V: AsRef<[u8]>>(
    dir: &Path,
    txid: u64,
    records: impl Iterator<Item = Result<(Key, V)>>,
) -> Result<()> {
    let unfinished = dir.join(NAME).with_extension("new");
    let write = || -> Result<()> {
        let mut file = BufWriter::with_capacity(BUFFER_BYTES, File::create(&unfinished)?);
        let mut crc = Hasher::new();
        let mut put = |parts: &[&[u8]]| {
            parts.iter().try_for_each(|part| {
                crc.update(part);
                file.write_all(part)
            })
        };
        put(&[&[VERSION], MAGIC, &txid.to_be_bytes()])?;
        for record in records {
            let (key, value) = record?;
            let length = u32::try_from(value.as_ref().len()).map_err(Error::other)?;
            put(&[&length.to_be_bytes(), &key.0, value.as_ref()])?;
        }
        put(&[&[0; 4]])?;
        file.write_all(&crc.finalize().to_be_bytes())?;
        file.flush()?;
        file.get_ref().sync_all()?;
        Ok(fs::rename(&unfinished, dir.join(NAME))?)
    };
    // What it had written may be what filled the disk.
    let written = write().inspect_err(|_| drop(fs::remove_file(&unfinished)));
    written.context(|| format!("cannot write {}", unfinished.display()))?;
    sync_dir(dir)
}

/// Passes on each record, and returns the last transaction if the file proves whole.
pub fn read(path: &Path, mut take: impl FnMut(Key, &[u8]) -> Result<()>) -> Result<u64> {
    let (mut input, txid) = Input::open(path)?;
    while let length @ 1.. = u32::from_be_bytes(input.array()?) {
        let key = Key(input.array()?);
        take(key, &input.bytes(length.into())?)?;
    }
    if input.crc.clone().finalize().to_be_bytes() != input.array()? {
        return Err(Error::corrupt("it fails its checksum"));
    }
    Ok(txid)
}

/// The last transaction that an export holds.
pub fn txid(path: &Path) -> Result<u64> {
    Ok(Input::open(path)
        .context(|| format!("cannot read {}", path.display()))?
        .1)
}

struct Input {
    file: BufReader<File>,
    crc: Hasher,
}

impl Input {
    fn open(path: &Path) -> Result<(Self, u64)> {
        let file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
        let mut input = Self {
            file,
            crc: Hasher::new(),
        };
        let head = input.bytes(1 + MAGIC.len() as u64)?;
        if !head.ends_with(MAGIC) {
            return Err(Error::corrupt("it is no export"));
        }
        check_version(&head)?;
        let txid = u64::from_be_bytes(input.array()?);
        Ok((input, txid))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.bytes(N as u64)?.try_into().expect("all were read"))
    }

    /// Memory grows only as bytes arrive, since the length may be damaged.
    fn bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if ((&mut self.file).take(length).read_to_end(&mut bytes)? as u64) < length {
            return Err(Error::corrupt("it ends too soon"));
        }
        self.crc.update(&bytes);
        Ok(bytes)
    }
}
