//! Records held in memory until they are sorted.

use protocol::{Error, Result};

use super::memory::{Region, prefetch};
use super::prefix::{self, Entry, prefix};
use super::records::{self, Bounds, FRAME_BYTES, Frames};
use super::{MAX_RECORD_BYTES, Order, Partitioner};

/// How many bytes of key an [`Index`] holds.
const WIDTH: usize = 11;

/// Where keys go, and in what order.
#[derive(Clone)]
pub struct Layout {
    pub partitioner: Partitioner,
    pub partitions: u32,
    pub order: Order,
    /// Puts the last of equal keys first, for `--check`.
    pub reversed: bool,
}

impl Layout {
    #[inline]
    pub fn partition(&self, key: &[u8]) -> Result<u32> {
        if self.partitions == 1 {
            return Ok(0);
        }
        match (self.partitioner)(key, self.partitions)? {
            partition if partition < self.partitions => Ok(partition),
            partition => Err(Error::invalid(format!(
                "the partitioner chose partition {partition}, but there are {} reducers",
                self.partitions
            ))),
        }
    }
}

/// A key's prefix, then its record's address. The address makes the sort stable.
#[derive(Clone, Copy)]
struct Index(u128);

impl Entry<WIDTH> for Index {
    #[inline(always)]
    fn rank(&self) -> u128 {
        self.0
    }

    #[inline(always)]
    fn set_prefix(&mut self, prefix: u128) {
        self.0 = prefix | self.address() as u128;
    }

    #[inline(always)]
    fn address(&self) -> usize {
        self.0 as u32 as usize
    }
}

/// Records in the order emitted, and an index for each partition.
pub struct SortBuffer {
    layout: Layout,
    records: Region,
    used: usize,
    count: usize,
    partitions: Vec<Vec<Index>>,
    budget: usize,
}

impl SortBuffer {
    pub fn new(layout: Layout, budget: usize) -> Result<Self> {
        Ok(Self {
            // The record that fills the buffer may be the largest allowed.
            records: Region::new(budget + MAX_RECORD_BYTES + FRAME_BYTES)?,
            partitions: vec![Vec::new(); layout.partitions as usize],
            used: 0,
            count: 0,
            layout,
            budget,
        })
    }

    /// Adds a record. The buffer must not be full.
    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        check_size(key, value)?;
        let partition = self.layout.partition(key)?;
        let bounds = records::write(&mut self.records, self.used, key, value);
        let prefix = prefix::<WIDTH>(&self.records[bounds.key.start..], key.len());
        self.partitions[partition as usize].push(Index(prefix | self.used as u128));
        self.used = bounds.end;
        self.count += 1;
        Ok(())
    }

    pub fn count(&self) -> u64 {
        self.count as u64
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.used + self.count * size_of::<Index>() >= self.budget
    }

    /// Empties the buffer into a sorted run for each partition.
    pub fn drain(&mut self) -> Vec<Box<dyn Frames + '_>> {
        (self.used, self.count) = (0, 0);
        let (records, layout) = (&self.records[..], &self.layout);
        let run = |index: &mut Vec<Index>| {
            let mut index = std::mem::take(index);
            sort(&mut index, records, layout);
            in_order(index, records)
        };
        self.partitions.iter_mut().map(run).collect()
    }
}

/// Refuses a record past [`MAX_RECORD_BYTES`].
#[inline]
pub fn check_size(key: &[u8], value: &[u8]) -> Result<()> {
    match key.len() + value.len() {
        0..=MAX_RECORD_BYTES => Ok(()),
        size => Err(Error::invalid(format_args!(
            "a map wrote a record of {size} bytes, and the limit is {} MiB",
            MAX_RECORD_BYTES >> 20
        ))),
    }
}

fn sort(index: &mut [Index], records: &[u8], layout: &Layout) {
    let key = |entry: &Index| &records[Bounds::read(records, entry.address()).key];
    match &layout.order {
        Order::Bytes => prefix::sort(index, records),
        Order::By(compare) => index.sort_by(|a, b| compare(key(a), key(b))),
    }
    if layout.reversed {
        let equals = index.chunk_by_mut(|a, b| layout.order.is_equal(key(a), key(b)));
        equals.for_each(<[Index]>::reverse);
    }
}

fn in_order(index: Vec<Index>, records: &[u8]) -> Box<dyn Frames + '_> {
    let mut next = 0;
    Box::new(move |frame: &mut Vec<u8>| {
        while next < index.len() && frame.len() < FRAME_BYTES {
            if let Some(ahead) = index.get(next + 16) {
                for line in [0, 64, 128] {
                    prefetch(records, ahead.address() + line);
                }
            }
            let at = index[next].address();
            frame.extend_from_slice(&records[at..Bounds::read(records, at).end]);
            next += 1;
        }
        Ok(())
    })
}
