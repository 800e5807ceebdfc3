//! Giving several small files to one map, whose start would otherwise cost more than its work.
//!
//! The job's code cannot tell: each file has its own mapper, split and index. Only neighbours are
//! packed, so values keep the order of the input.

use protocol::{Result, Settings};

use super::InputSplit;
use crate::keys;

/// A map takes about as long to start as to count the words of this much text.
const SMALL_BYTES: u64 = 1 << 20;
/// Packing leaves at least this many maps, as a small file may yet be a lot of work.
const FEWEST_MAPS: usize = 100;

/// The splits of a job's maps, from those that Hadoop would give it.
pub fn pack(splits: Vec<InputSplit>, settings: &Settings) -> Result<Vec<InputSplit>> {
    let allowed = settings.parse_or(keys::FILES_PER_MAP, 128_usize)?;
    let (most, count) = (allowed.min(splits.len() / FEWEST_MAPS), splits.len() as u32);
    if most < 2 {
        return Ok(splits);
    }
    let mut packs: Vec<InputSplit> = Vec::new();
    for (index, mut split) in (0..).zip(splits) {
        split.place = Some((index, count));
        match packs.last_mut() {
            Some(pack) if pack.packed.len() + 1 < most && is_small(pack) && is_small(&split) => {
                pack.packed.push(split);
            }
            _ => packs.push(split),
        }
    }
    Ok(packs)
}

/// A part of a file is small because the user asked for that.
fn is_small(split: &InputSplit) -> bool {
    !split.uri.is_empty() && split.range == (0..split.file_length) && split.length() <= SMALL_BYTES
}
