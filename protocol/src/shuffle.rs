//! A map's sorted output, on disk and on its way to a reducer.
//!
//! The file holds one *segment* of sorted records for each spill and partition, in that order. Only
//! the engine looks inside a segment, which carries its own checksums. Integers are little-endian.
//!
//! ```text
//! version: u8 | segments… | the end of each segment: u64… | spills: u32 | partitions: u32 | crc32
//! ```
//!
//! The checksum covers what follows the segments. A tasktracker answers `GET` of [`path`] with the
//! partition's segments that are not empty, in spill order, each after its length as a `u64`, and
//! then a length of zero.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::jobs::{AttemptId, JobId};
use crate::{Context, Error, Result};

/// The first byte of the file.
pub const HEADER: [u8; 1] = [1];

/// The route that [`path`] fills in.
pub const ROUTE: &str = "/v1/shuffle/{attempt}/{partition}";

const FOOTER_BYTES: u64 = 12;

/// The URL path of one partition of a map's output.
pub fn path(attempt: AttemptId, partition: u32) -> String {
    format!("/v1/shuffle/{attempt}/{partition}")
}

/// The job whose output a URL [`path`] names.
pub fn job_of(path: &str) -> Option<JobId> {
    let (attempt, _) = path.strip_prefix("/v1/shuffle/")?.split_once('/')?;
    Some(attempt.parse::<AttemptId>().ok()?.task.job)
}

/// What ends a file whose segments end at `ends`.
pub fn trailer(ends: &[u64], partitions: u32) -> Vec<u8> {
    let spills = (ends.len() / partitions as usize) as u32;
    let mut trailer: Vec<u8> = ends.iter().flat_map(|end| end.to_le_bytes()).collect();
    trailer.extend(spills.to_le_bytes());
    trailer.extend(partitions.to_le_bytes());
    trailer.extend(crc32fast::hash(&trailer).to_le_bytes());
    trailer
}

/// One partition of a map's output file.
#[derive(Debug)]
pub struct MapOutput {
    /// The open file.
    pub file: File,
    /// The partition's segments that are not empty, in spill order.
    pub segments: Vec<Range<u64>>,
}

impl MapOutput {
    /// Finds `partition` in the file at `path`.
    pub fn open(path: &Path, partition: u32) -> Result<Self> {
        let open = || -> Result<Self> {
            let file = File::open(path)?;
            let segments = segments(&file, partition)?;
            Ok(Self { file, segments })
        };
        open().context(|| format!("map output {}", path.display()))
    }
}

fn segments(file: &File, partition: u32) -> Result<Vec<Range<u64>>> {
    let damaged = || Error::corrupt("its index is damaged");
    let mut version = [0];
    file.read_exact_at(&mut version, 0)?;
    if version != HEADER {
        return Err(Error::corrupt(format!("unknown version {}", version[0])));
    }
    let footer_at = file
        .metadata()?
        .len()
        .checked_sub(FOOTER_BYTES)
        .ok_or_else(damaged)?;
    let mut footer = [[0; 4]; 3];
    file.read_exact_at(footer.as_flattened_mut(), footer_at)?;
    let [spills, partitions, checksum] = footer.map(u32::from_le_bytes);

    let index_bytes = (u64::from(spills) * u64::from(partitions)).saturating_mul(8);
    let index_at = footer_at.checked_sub(index_bytes).ok_or_else(damaged)?;
    let mut covered = vec![0; index_bytes as usize + 8];
    file.read_exact_at(&mut covered, index_at)?;
    if crc32fast::hash(&covered) != checksum {
        return Err(damaged());
    }
    if partition >= partitions {
        return Err(Error::invalid(format!("it has no partition {partition}")));
    }

    let ends = covered.as_chunks().0;
    let end = |segment: usize| u64::from_le_bytes(ends[segment]);
    let segments = (0..spills as usize)
        .map(|spill| spill * partitions as usize + partition as usize)
        .map(|segment| segment.checked_sub(1).map_or(HEADER.len() as u64, end)..end(segment));
    Ok(segments.filter(|segment| !segment.is_empty()).collect())
}
