//! Sorting on inline key prefixes, so that most comparisons never touch a key.

use super::memory::prefetch;
use super::records::Bounds;

/// How many entries ahead keys are prefetched.
const AHEAD: usize = 16;
/// This many tied keys are quicker to compare whole than to give new prefixes.
const FEW: usize = 8;

/// The first bytes of a key as a number that sorts as the key does.
///
/// From the top: `width` bytes of key padded with zeros, then one byte of tag, which is one more
/// than the key's length, or `width + 2` for a key that is cut short. The tag orders `a` before
/// `a\0`, and is never zero.
///
/// `window` starts with the key's `length` bytes. It is quickest when it has sixteen or more.
#[inline(always)]
pub fn prefix<const WIDTH: usize>(window: &[u8], length: usize) -> u128 {
    let shown = length.min(WIDTH + 1);
    let bytes = window
        .first_chunk()
        .map_or_else(|| padded(window), |bytes| u128::from_be_bytes(*bytes));
    let (keep, tag) = const { &masks::<WIDTH>() }[shown];
    bytes & keep | tag
}

/// For each length, the bits that are key, and the tag.
const fn masks<const WIDTH: usize>() -> [(u128, u128); 17] {
    let mut masks = [(0, 0); 17];
    let mut length = 0;
    while length <= WIDTH + 1 {
        let kept = if length < WIDTH { length } else { WIDTH };
        let tag = (length as u128 + 1) << tag_shift(WIDTH);
        masks[length] = (!(u128::MAX >> (8 * kept)), tag);
        length += 1;
    }
    masks
}

const fn tag_shift(width: usize) -> usize {
    8 * (15 - width)
}

/// Fewer than sixteen bytes, then zeros. Two loads that overlap are far quicker than a copy, which
/// the load after it would have to wait for.
#[inline(always)]
fn padded(key: &[u8]) -> u128 {
    let (first, last) = match (key.first_chunk(), key.last_chunk()) {
        (Some(first), Some(last)) => (
            u128::from(u64::from_be_bytes(*first)) << 64,
            u64::from_be_bytes(*last),
        ),
        _ => match (key.first_chunk(), key.last_chunk()) {
            (Some(first), Some(last)) => (
                u128::from(u32::from_be_bytes(*first)) << 96,
                u32::from_be_bytes(*last).into(),
            ),
            _ => (
                0,
                key.iter().fold(0, |all, &byte| all << 8 | u64::from(byte)),
            ),
        },
    };
    first | u128::from(last).unbounded_shl(128 - 8 * key.len() as u32)
}

/// How many bytes of key `prefix` shows, or `WIDTH + 1` if the key is cut short.
#[inline(always)]
pub fn shown<const WIDTH: usize>(prefix: u128) -> usize {
    usize::from((prefix >> tag_shift(WIDTH)) as u8).wrapping_sub(1)
}

/// Whether the key goes on past `prefix`.
#[inline(always)]
pub fn is_cut<const WIDTH: usize>(prefix: u128) -> bool {
    shown::<WIDTH>(prefix) > WIDTH
}

/// Something that stands for a key in a sort.
pub trait Entry<const WIDTH: usize> {
    /// The prefix, with whatever breaks ties in the bits below its tag.
    fn rank(&self) -> u128;

    /// Replaces the prefix.
    fn set_prefix(&mut self, prefix: u128);

    /// Where the record with the whole key is. Asked only of keys that are cut short.
    fn address(&self) -> usize;
}

/// Sorts by prefix, then sorts each run of keys that are cut short at the same prefix by their next
/// bytes, and so on. A key is read once for every `WIDTH` bytes that it shares with many others.
pub fn sort<const WIDTH: usize, E: Entry<WIDTH>>(entries: &mut [E], records: &[u8]) {
    let ties =
        |a: &E, b: &E| (a.rank() ^ b.rank()) >> tag_shift(WIDTH) == 0 && is_cut::<WIDTH>(a.rank());
    let key = |entry: &E| Bounds::read(records, entry.address()).key;
    // A stack, not recursion: keys may share megabytes.
    let mut unsorted = vec![(0..entries.len(), 0)];
    while let Some((range, depth)) = unsorted.pop() {
        let (base, entries) = (range.start, &mut entries[range]);
        if depth > 0 {
            for index in 0..entries.len() {
                if let Some(ahead) = entries.get(index + AHEAD) {
                    prefetch(records, ahead.address());
                    prefetch(records, ahead.address() + depth + WIDTH);
                }
                let key = key(&entries[index]);
                entries[index].set_prefix(prefix::<WIDTH>(
                    &records[key.start + depth..],
                    key.len() - depth,
                ));
            }
        }
        entries.sort_unstable_by_key(E::rank);

        let (mut start, depth) = (0, depth + WIDTH);
        for end in 1..=entries.len() {
            if let Some([a, b]) = entries.get(end + AHEAD..end + AHEAD + 2)
                && ties(a, b)
            {
                for entry in [a, b] {
                    prefetch(records, entry.address());
                    prefetch(records, entry.address() + depth + 48);
                }
            }
            if entries
                .get(end)
                .is_some_and(|next| ties(&entries[start], next))
            {
                continue;
            }
            match end - start {
                1 => {}
                2..=FEW => entries[start..end].sort_by_key(|entry| &records[key(entry)][depth..]),
                _ => unsorted.push((base + start..base + end, depth)),
            }
            start = end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_does_not_depend_on_what_follows_the_key() {
        let bytes: Vec<u8> = (200..240).collect();
        for length in 0..20 {
            let key = &bytes[..length];
            assert_eq!(prefix::<15>(key, length), prefix::<15>(&bytes, length));
            assert_eq!(prefix::<11>(key, length), prefix::<11>(&bytes, length));
        }
    }
}
