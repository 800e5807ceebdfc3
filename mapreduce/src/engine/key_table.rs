//! A hash table of distinct keys, each with eight bytes of state.
//!
//! A table of real keys is far larger than the cache, so a lookup mostly waits for memory. Records
//! therefore queue in a batch while their slots are prefetched, and a slot holds the first fifteen
//! bytes of its key, so that most lookups touch one cache line. `hashbrown` offers neither.

use std::hash::BuildHasher;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use foldhash::fast::RandomState;
use protocol::Result;

use super::MAX_RECORD_BYTES;
use super::memory::{Region, prefetch};
use super::prefix::{self, Entry, is_cut, prefix, shown};
use super::records::{self, Bounds, FRAME_BYTES};
use super::sort_buffer::{Layout, check_size};

/// How many bytes of key a [`Slot`] holds.
const WIDTH: usize = 15;
const BATCH: usize = 128;
const FIRST_BITS: u32 = 12;

/// Merges a value into its key's state.
pub trait Accumulate {
    /// The state of a key whose first value this is.
    #[inline(always)]
    fn first(&mut self, value: u64) -> u64 {
        value
    }

    /// The state after one more value.
    fn next(&mut self, state: u64, value: u64) -> Result<u64>;

    /// How many bytes each value has. They are the low bytes of a little-endian `u64`.
    fn width(&self) -> usize;
}

/// An [`Accumulate`] behind a pointer. It takes a batch at a time, so each merge is inlined.
pub trait InPlace: Send {
    #[doc(hidden)]
    fn absorb(&mut self, table: &mut KeyTable) -> Result<()>;

    #[doc(hidden)]
    fn value_width(&self) -> usize;
}

impl<A: Accumulate + Send> InPlace for A {
    fn absorb(&mut self, table: &mut KeyTable) -> Result<()> {
        table.absorb(self)
    }

    fn value_width(&self) -> usize {
        self.width()
    }
}

/// A distinct key, or a record waiting in the batch. A free slot is all zeros.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Slot {
    prefix: u128,
    pub state: u64,
    /// The key's hash, and once the table is sorted, its partition.
    hash: u32,
    /// Where the whole key is, if the prefix cuts it short. Otherwise zero.
    address: u32,
}

impl Entry<WIDTH> for Slot {
    #[inline(always)]
    fn rank(&self) -> u128 {
        self.prefix
    }

    #[inline(always)]
    fn set_prefix(&mut self, prefix: u128) {
        self.prefix = prefix;
    }

    #[inline(always)]
    fn address(&self) -> usize {
        self.address as usize
    }
}

impl Slot {
    /// Calls `visit` with the key. `keys` is where the long ones are.
    #[inline(always)]
    pub fn with_key<R>(&self, keys: &[u8], visit: impl FnOnce(&[u8]) -> R) -> R {
        let inline = self.prefix.to_be_bytes();
        visit(match self.address {
            0 => &inline[..shown::<WIDTH>(self.prefix)],
            _ => self.long_key(keys),
        })
    }

    #[inline(always)]
    pub fn prefetch_key(&self, keys: &[u8]) {
        prefetch(keys, self.address());
        prefetch(keys, self.address() + 48);
    }

    #[inline(always)]
    fn long_key<'k>(&self, keys: &'k [u8]) -> &'k [u8] {
        &keys[Bounds::read(keys, self.address()).key]
    }
}

/// Open addressing with linear probing. A key's home is the top bits of its hash, so growing
/// reads and writes the slots in order.
pub struct KeyTable {
    slots: Region,
    /// `32 - log2` of the number of slots.
    shift: u32,
    distinct: usize,
    /// The keys that do not fit a slot, as records with no value. None is at zero.
    long_keys: Region,
    long_keys_end: usize,
    batch: Box<[Slot; BATCH]>,
    batched: usize,
    /// The batch's long keys, in the same form.
    batch_keys: Vec<u8>,
    hasher: RandomState,
    seeds: [u64; 2],
    budget: usize,
}

impl KeyTable {
    pub(super) fn new(budget: usize) -> Result<Self> {
        let hasher = RandomState::default();
        Ok(Self {
            slots: Region::new(size_of::<Slot>() << FIRST_BITS)?,
            shift: u32::BITS - FIRST_BITS,
            distinct: 0,
            long_keys: Region::new(budget + MAX_RECORD_BYTES + 2 * FRAME_BYTES)?,
            long_keys_end: 1,
            batch: Box::new([Slot::zeroed(); BATCH]),
            batched: 0,
            batch_keys: Vec::new(),
            seeds: [0, 1].map(|seed| hasher.hash_one(seed)),
            hasher,
            budget,
        })
    }

    /// Queues a record, and says whether the batch must now be absorbed. `window` starts with `key`.
    #[inline(always)]
    pub(super) fn push(&mut self, key: &[u8], window: &[u8], value: u64) -> Result<bool> {
        let prefix = prefix::<WIDTH>(window, key.len());
        if key.len() > WIDTH {
            return self.push_long(key, prefix, value);
        }
        let product = u128::from(prefix as u64 ^ self.seeds[0])
            * u128::from((prefix >> 64) as u64 ^ self.seeds[1]);
        let hash = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Ok(self.enqueue(Slot {
            prefix,
            state: value,
            hash: (hash >> 32) as u32,
            address: 0,
        }))
    }

    #[inline(never)]
    fn push_long(&mut self, key: &[u8], prefix: u128, value: u64) -> Result<bool> {
        check_size(key, &[])?;
        let (hash, address) = (
            self.hasher.hash_one(key) as u32,
            self.batch_keys.len() as u32,
        );
        records::append(&mut self.batch_keys, key, &[]);
        let full = self.enqueue(Slot {
            prefix,
            state: value,
            hash,
            address,
        });
        Ok(full || self.batch_keys.len() >= FRAME_BYTES)
    }

    #[inline(always)]
    fn enqueue(&mut self, record: Slot) -> bool {
        prefetch(
            &self.slots,
            (record.hash >> self.shift) as usize * size_of::<Slot>(),
        );
        self.batch[self.batched % BATCH] = record;
        self.batched += 1;
        self.batched == BATCH
    }

    /// How many records wait in the batch.
    pub(super) fn batched(&self) -> usize {
        self.batched
    }

    pub(super) fn distinct(&self) -> usize {
        self.distinct
    }

    /// Each key's state, in no order.
    pub(super) fn states(&self) -> impl Iterator<Item = u64> {
        let slots = cast_slice::<_, Slot>(&self.slots).iter();
        slots.filter(|slot| slot.prefix != 0).map(|slot| slot.state)
    }

    /// Moves the batch into the table.
    #[inline(always)]
    pub(super) fn absorb(&mut self, accumulator: &mut impl Accumulate) -> Result<()> {
        let slots: &mut [Slot] = cast_slice_mut(&mut self.slots);
        let batch = &self.batch[..std::mem::take(&mut self.batched)];
        let (shift, mask) = (self.shift, slots.len() - 1);
        // A long key is a second wait for memory, so those are prefetched too.
        if !self.batch_keys.is_empty() {
            for record in batch {
                slots[(record.hash >> shift) as usize & mask].prefetch_key(&self.long_keys);
            }
        }
        for record in batch {
            let mut at = (record.hash >> shift) as usize;
            loop {
                let slot = &mut slots[at & mask];
                if slot.prefix == record.prefix
                    && (slot.address == 0
                        || slot.hash == record.hash
                            && slot.long_key(&self.long_keys) == record.long_key(&self.batch_keys))
                {
                    slot.state = accumulator.next(slot.state, record.state)?;
                    break;
                }
                if slot.prefix == 0 {
                    *slot = Slot {
                        state: accumulator.first(record.state),
                        ..*record
                    };
                    if is_cut::<WIDTH>(record.prefix) {
                        let key = record.long_key(&self.batch_keys);
                        slot.address = self.long_keys_end as u32;
                        self.long_keys_end =
                            records::write(&mut self.long_keys, self.long_keys_end, key, &[]).end;
                    }
                    self.distinct += 1;
                    break;
                }
                at += 1;
            }
        }
        self.batch_keys.clear();
        Ok(())
    }

    /// Makes room for another batch, or says that the budget has none. `others` is what else the
    /// budget must cover.
    pub(super) fn make_room(&mut self, others: usize) -> Result<bool> {
        let capacity = self.slots.len() / size_of::<Slot>();
        let spare = self
            .budget
            .saturating_sub(self.slots.len() + self.long_keys_end + others);
        // While growing, the old slots and the new exist together.
        if self.distinct > capacity / 2 && spare > 2 * self.slots.len() {
            self.grow()?;
            return Ok(true);
        }
        Ok(spare > 0 && self.distinct < capacity / 4 * 3)
    }

    fn grow(&mut self) -> Result<()> {
        let mut grown = Region::new(self.slots.len() * 2)?;
        self.shift -= 1;
        let slots: &mut [Slot] = cast_slice_mut(&mut grown);
        let mask = slots.len() - 1;
        for slot in cast_slice::<_, Slot>(&self.slots)
            .iter()
            .filter(|slot| slot.prefix != 0)
        {
            let mut at = (slot.hash >> self.shift) as usize;
            while slots[at & mask].prefix != 0 {
                at += 1;
            }
            slots[at & mask] = *slot;
        }
        self.slots = grown;
        Ok(())
    }

    /// Sorts the keys of each partition, and gives them with the store of long keys. The table
    /// takes no more records.
    pub(super) fn sort(&mut self, layout: &Layout) -> Result<(Vec<&[Slot]>, &[u8])> {
        let (slots, keys): (&mut [Slot], _) =
            (cast_slice_mut(&mut self.slots), &self.long_keys[..]);
        let mut packed = 0;
        for at in 0..slots.len() {
            slots[packed] = slots[at];
            packed += usize::from(slots[at].prefix != 0);
        }
        let mut rest = &mut slots[..packed];
        if layout.partitions > 1 {
            for at in 0..packed {
                rest[(at + 16).min(packed - 1)].prefetch_key(keys);
                rest[at].hash = rest[at].with_key(keys, |key| layout.partition(key))?;
            }
            rest.sort_unstable_by_key(|slot| slot.hash);
        }
        let partitions = (1..=layout.partitions).map(|next| {
            let last = next == layout.partitions;
            let end = rest.partition_point(|slot| last || slot.hash < next);
            let partition;
            (partition, rest) = std::mem::take(&mut rest).split_at_mut(end);
            prefix::sort(partition, keys);
            &*partition
        });
        Ok((partitions.collect(), keys))
    }
}
