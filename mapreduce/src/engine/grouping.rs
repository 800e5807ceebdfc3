//! Aggregation before sorting: records are grouped by hash, and only the distinct keys are sorted.

use std::iter::repeat_n;

use protocol::Result;

use super::key_table::{Accumulate, InPlace, KeyTable, Slot};
use super::records::{self, Bounds, FRAME_BYTES, Frames};
use super::sort_buffer::{Layout, check_size};

/// A map's output so far, grouped by key.
pub struct Grouping {
    table: KeyTable,
    values: Values,
    records: u64,
}

enum Values {
    /// Each key's state is its running total.
    Totals(Box<dyn InPlace>),
    /// Every value waits for the combiner.
    Logged(ValueLog),
}

impl Grouping {
    pub fn new(in_place: Option<Box<dyn InPlace>>, budget: usize) -> Result<Self> {
        let values = in_place.map_or_else(|| Values::Logged(ValueLog::default()), Values::Totals);
        Ok(Self {
            table: KeyTable::new(budget)?,
            values,
            records: 0,
        })
    }

    /// Adds a record, and says whether [`Self::absorb`] is due. `window` starts with `key`.
    #[inline(always)]
    pub fn push(&mut self, key: &[u8], window: &[u8], value: &[u8]) -> Result<bool> {
        match &mut self.values {
            Values::Totals(_) => {
                let (mut bytes, width) = ([0; 8], value.len().min(8));
                bytes[..width].copy_from_slice(&value[..width]);
                self.table.push(key, window, u64::from_le_bytes(bytes))
            }
            Values::Logged(log) => {
                let entry = log.push(key, value, &self.table)?;
                Ok(self.table.push(key, window, entry)? || value.len() >= FRAME_BYTES)
            }
        }
    }

    /// Groups the records pushed so far, and says whether the budget has room for more.
    pub fn absorb(&mut self) -> Result<bool> {
        self.records += self.table.batched() as u64;
        let others = match &mut self.values {
            Values::Totals(totals) => totals.absorb(&mut self.table).map(|()| 0)?,
            Values::Logged(log) => self.table.absorb(log).map(|()| log.peak_bytes())?,
        };
        self.table.make_room(others)
    }

    /// How many records have been absorbed.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// How many distinct keys they have.
    pub fn distinct(&self) -> u64 {
        self.table.distinct() as u64
    }

    /// Whether [`Self::drain`] gives records that are combined already.
    pub fn combines(&self) -> bool {
        matches!(self.values, Values::Totals(_))
    }

    /// A sorted run for each partition. The grouping takes no more records.
    pub fn drain(&mut self, layout: &Layout) -> Result<Vec<Box<dyn Frames + '_>>> {
        let (partitions, keys) = self.table.sort(layout)?;
        Ok(match &mut self.values {
            Values::Totals(totals) => {
                let width = totals.value_width();
                partitions
                    .into_iter()
                    .map(|slots| totals_run(slots, keys, width))
                    .collect()
            }
            Values::Logged(log) => {
                if !log.varies {
                    let run = |slots| repeated_run(slots, keys, &log.values);
                    return Ok(partitions.into_iter().map(run).collect());
                }
                let mut rest = log.arrange(partitions.iter().copied().flatten());
                let run = |slots| {
                    let values;
                    (values, rest) = rest.split_at(ValueLog::bytes_of(slots));
                    logged_run(slots, keys, values)
                };
                partitions.into_iter().map(run).collect()
            }
        })
    }
}

fn totals_run<'a>(mut slots: &'a [Slot], keys: &'a [u8], width: usize) -> Box<dyn Frames + 'a> {
    Box::new(move |frame: &mut Vec<u8>| {
        while frame.len() < FRAME_BYTES
            && let Some(slot) = slots.split_off_first()
        {
            slots.get(16).inspect(|ahead| ahead.prefetch_key(keys));
            let total = slot.state.to_le_bytes();
            slot.with_key(keys, |key| records::append(frame, key, &total[..width]));
        }
        Ok(())
    })
}

/// Every record has the value of the record `only`.
fn repeated_run<'a>(mut slots: &'a [Slot], keys: &'a [u8], only: &'a [u8]) -> Box<dyn Frames + 'a> {
    let (value, mut written) = (&only[Bounds::read(only, 0).key.end..], 0);
    Box::new(move |frame: &mut Vec<u8>| {
        while frame.len() < FRAME_BYTES
            && let Some(slot) = slots.first()
        {
            slots.get(16).inspect(|ahead| ahead.prefetch_key(keys));
            slot.with_key(keys, |key| {
                while written < ValueLog::size(slot.state) && frame.len() < FRAME_BYTES {
                    records::append(frame, key, value);
                    written += only.len();
                }
            });
            if written == ValueLog::size(slot.state) {
                (slots, written) = (&slots[1..], 0);
            }
        }
        Ok(())
    })
}

fn logged_run<'a>(mut slots: &'a [Slot], keys: &'a [u8], values: &'a [u8]) -> Box<dyn Frames + 'a> {
    let (mut at, mut group_start) = (0, 0);
    Box::new(move |frame: &mut Vec<u8>| {
        while frame.len() < FRAME_BYTES
            && let Some(slot) = slots.first()
        {
            let group_end = group_start + ValueLog::size(slot.state);
            slot.with_key(keys, |key| {
                while at < group_end && frame.len() < FRAME_BYTES {
                    let bounds = Bounds::read(values, at);
                    records::append(frame, key, &values[bounds.key.end..bounds.end]);
                    at = bounds.end;
                }
            });
            if at == group_end {
                (slots, group_start) = (&slots[1..], group_end);
            }
        }
        Ok(())
    })
}

/// Values in the order emitted, as records with no key. A key's state is the number of its group in
/// the high half, and the size of the group's values in the low half.
///
/// Many maps write one value throughout, such as `1` or nothing. Until another comes, the log holds
/// only the first, and no groups.
#[derive(Default)]
struct ValueLog {
    values: Vec<u8>,
    /// The group of each value.
    groups: Vec<u32>,
    group_count: u32,
    count: usize,
    varies: bool,
}

impl ValueLog {
    /// Logs a value, and gives its size for [`Accumulate`].
    #[inline(always)]
    fn push(&mut self, key: &[u8], value: &[u8], table: &KeyTable) -> Result<u64> {
        check_size(key, value)?;
        if !self.varies && self.count > 0 {
            let first = &self.values[Bounds::read(&self.values, 0).key.end..];
            // Such values are short, and a call of `memcmp` would cost more than this loop.
            if first.iter().eq(value) {
                self.count += 1;
                return Ok(self.values.len() as u64);
            }
            self.spell_out(table);
        }
        let start = self.values.len();
        records::append(&mut self.values, &[], value);
        self.count += 1;
        Ok((self.values.len() - start) as u64)
    }

    /// Logs the values so far after all. As they are equal, their order does not matter.
    #[cold]
    fn spell_out(&mut self, table: &KeyTable) {
        for state in table.states() {
            let count = Self::size(state) / self.values.len();
            self.groups.extend(repeat_n((state >> 32) as u32, count));
        }
        self.values = self.values.repeat(self.count);
        self.varies = true;
    }

    /// The memory in use during [`Self::arrange`], should it come to that.
    fn peak_bytes(&self) -> usize {
        let values = self.values.len() * if self.varies { 1 } else { self.count };
        2 * values + size_of::<u32>() * (self.count + self.group_count as usize)
    }

    fn size(state: u64) -> usize {
        state as u32 as usize
    }

    fn bytes_of(slots: &[Slot]) -> usize {
        slots.iter().map(|slot| Self::size(slot.state)).sum()
    }

    /// Puts the values in the order of their keys, by a counting sort, which is stable.
    fn arrange<'s>(&mut self, sorted: impl Iterator<Item = &'s Slot>) -> &[u8] {
        let (mut places, mut end) = (vec![0_u32; self.group_count as usize], 0);
        for slot in sorted {
            places[(slot.state >> 32) as usize] = end;
            end += Self::size(slot.state) as u32;
        }
        let (mut arranged, mut at) = (vec![0; self.values.len()], 0);
        for group in std::mem::take(&mut self.groups) {
            let value = &self.values[at..Bounds::read(&self.values, at).end];
            let place = &mut places[group as usize];
            arranged[*place as usize..][..value.len()].copy_from_slice(value);
            *place += value.len() as u32;
            at += value.len();
        }
        self.values = arranged;
        &self.values
    }
}

impl Accumulate for ValueLog {
    #[inline(always)]
    fn first(&mut self, size: u64) -> u64 {
        let group = self.group_count;
        self.group_count += 1;
        self.groups.extend(self.varies.then_some(group));
        u64::from(group) << 32 | size
    }

    #[inline(always)]
    fn next(&mut self, state: u64, size: u64) -> Result<u64> {
        self.groups
            .extend(self.varies.then_some((state >> 32) as u32));
        Ok(state + size)
    }

    fn width(&self) -> usize {
        size_of::<u64>()
    }
}
