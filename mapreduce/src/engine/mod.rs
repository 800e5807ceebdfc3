//! The record engine, which every kind of job shares. It sees keys and values as bytes.
//!
//! ```text
//! map ─▶ Collector ─▶ hash table or sort buffer ─▶ combiner ─▶ spills ─▶ fetch ─▶ merge ─▶ Records ─▶ reduce
//! ```
//!
//! A task holds what its budget allows and spills the rest. Equal keys reach the reducer in the
//! order of their maps, then in the order emitted; no spill or combiner run depends on timing.

mod collector;
mod fetch;
mod grouping;
mod key_table;
mod memory;
mod merge;
mod prefix;
mod read_ahead;
mod records;
mod runs;
mod sort_buffer;

use std::cmp::Ordering;
use std::sync::Arc;

use protocol::{Error, Result, Settings};

pub use collector::Collector;
pub(crate) use fetch::{MapOutputs, with_partition};
pub use key_table::{Accumulate, InPlace};
pub(crate) use prefix::prefix;
pub use records::Records;

use crate::{TaskContext, keys};

/// The largest key and value together.
pub const MAX_RECORD_BYTES: usize = formats::lines::MAX_LINE_BYTES;

/// How a job's records travel from its maps to its reducers.
pub struct Shuffle {
    /// Which reducer gets a key.
    pub partitioner: Partitioner,
    /// The order of keys within a partition.
    pub order: Order,
    /// What shrinks a map's output before it leaves.
    pub combiner: Option<Box<dyn Combiner>>,
}

/// Gives a key's partition, from the key and the number of partitions.
pub type Partitioner = Arc<dyn Fn(&[u8], u32) -> Result<u32> + Send + Sync>;

/// Compares two keys.
pub type Comparator = Arc<dyn Fn(&[u8], &[u8]) -> Ordering + Send + Sync>;

/// Takes records, as a key and a value.
pub type Sink<'a> = dyn FnMut(&[u8], &[u8]) -> Result<()> + Send + 'a;

/// The order of keys.
#[derive(Clone, Default)]
pub enum Order {
    /// By unsigned bytes, a prefix first. This is much the faster, and allows hash aggregation.
    #[default]
    Bytes,
    /// By a comparator, under which equal keys may have different bytes.
    By(Comparator),
}

impl Order {
    /// Which key comes first.
    #[inline]
    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        match self {
            Self::Bytes => a.cmp(b),
            Self::By(compare) => compare(a, b),
        }
    }

    /// Whether neither key comes first.
    #[inline]
    pub fn is_equal(&self, a: &[u8], b: &[u8]) -> bool {
        match self {
            Self::Bytes => a == b,
            Self::By(compare) => compare(a, b).is_eq(),
        }
    }
}

/// Shrinks batches of a map's output. It may run any number of times, or never.
pub trait Combiner: Send {
    /// Reads one batch, sorted by partition and then key, and writes what replaces it. What it
    /// writes is partitioned and sorted again, so it may change keys.
    fn combine(&mut self, task: &TaskContext, batch: Records<'_>, out: &mut Sink<'_>)
    -> Result<()>;

    /// The same work as a running total of eight bytes at most, if it can be done so.
    fn in_place(&self) -> Option<Box<dyn InPlace>> {
        None
    }
}

/// Hadoop's hash of a `Text` or `BytesWritable`.
#[inline]
pub fn hash_bytes(bytes: &[u8]) -> i32 {
    let step = |hash: i32, &byte: &u8| {
        hash.wrapping_mul(31)
            .wrapping_add(byte.cast_signed().into())
    };
    // Four bytes at a time, so that their steps do not wait for those of the bytes before.
    let (quads, rest) = bytes.as_chunks::<4>();
    let leap = |hash: i32, quad: &[u8; 4]| {
        hash.wrapping_mul(31_i32.pow(4))
            .wrapping_add(quad.iter().fold(0, step))
    };
    rest.iter().fold(quads.iter().fold(1, leap), step)
}

/// The partition that Hadoop's `HashPartitioner` gives a key with this hash.
#[inline]
pub fn partition_of(hash: i32, partitions: u32) -> u32 {
    (hash & i32::MAX).cast_unsigned() % partitions
}

/// A task's memory, in bytes. With the largest record on top, addresses still fit a `u32`.
fn budget(settings: &Settings) -> Result<usize> {
    match settings.parse_or(keys::SORT_MB, 320_usize)? {
        megabytes @ 1..=2047 => Ok(megabytes << 20),
        _ => Err(Error::invalid(format!(
            "{} must be from 1 to 2047",
            keys::SORT_MB
        ))),
    }
}
