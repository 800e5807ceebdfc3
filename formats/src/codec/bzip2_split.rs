//! Reading one split of a bzip2 file.
//!
//! A bzip2 stream is `BZh` and a digit, then blocks that decompress on their own, then an end
//! mark, a checksum and padding to a whole byte. Blocks and end marks open with a 48-bit signature
//! at any bit offset. A block belongs to the split that holds its first bit.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use super::Codec;

const SIGNATURE_BITS: u64 = 48;
const BLOCK_SIGNATURE: u64 = 0x3141_5926_5359;
const END_SIGNATURE: u64 = 0x1772_4538_5090;
const CHECKSUM_BITS: u64 = 32;
const STREAM_HEADER: &[u8] = b"BZh9";
/// A block has at most 900,000 symbols of at most 20 bits.
const MAX_BLOCK_BITS: u64 = 8 * (3 << 20);
const READ_BYTES: u64 = 128 << 10;

/// The whole lines that belong to one split of a bzip2 file.
///
/// As with plain text, each split but the first drops what comes before its first line end, and
/// each reads on through the first line end after its own blocks. So the splits of a file, of any
/// sizes, yield each line once. If the file is damaged or cut short, at least one of them fails.
pub struct Bzip2Split<R> {
    blocks: Blocks<R>,
    end_bit: u64,
    plain: Vec<u8>,
    unread: Range<usize>,
    /// Where the search for the end of the previous split's last line stands.
    head: LineEnd,
    /// The same, for this split's last line.
    tail: LineEnd,
}

impl<R: Read + Seek> Bzip2Split<R> {
    /// Opens the split that covers the compressed bytes in `range`.
    pub fn new(mut file: R, range: Range<u64>) -> io::Result<Self> {
        file.seek(SeekFrom::Start(range.start))?;
        let mut split = Self {
            blocks: Blocks {
                file,
                window: Vec::new(),
                window_start: range.start,
                next: None,
            },
            end_bit: range.end.saturating_mul(8),
            plain: Vec::new(),
            unread: 0..0,
            head: LineEnd::Sought,
            tail: LineEnd::Sought,
        };
        if range.is_empty() {
            split.tail = LineEnd::Found;
        } else if range.start == 0 {
            super::decoder::check_label(Codec::Bzip2, split.blocks.bytes(0, 10)?)?;
            split.head = LineEnd::Found;
            split.blocks.next = split.blocks.first_of_streams(0)?;
        } else {
            split.find_first_block(range.start * 8)?;
        }
        Ok(split)
    }

    /// A signature may occur by chance, so only a block that decompresses counts. A damaged block
    /// is passed over here, and reported by the earlier split that reads into it.
    fn find_first_block(&mut self, mut from: u64) -> io::Result<()> {
        let limit = self.end_bit.min(from + MAX_BLOCK_BITS);
        while let Some((bit, signature)) = self.blocks.find_signature(from..limit)? {
            if signature == BLOCK_SIGNATURE && self.blocks.decompress(bit, &mut self.plain)? {
                self.unread = self.head.pass(&self.plain)..self.plain.len();
                break;
            }
            from = bit + 1;
        }
        Ok(())
    }

    /// Makes the next block's share of the lines unread. Returns false when there is no more.
    fn advance(&mut self) -> io::Result<bool> {
        let Some(bit) = self.blocks.next else {
            return Ok(false);
        };
        let own = bit < self.end_bit;
        if self.tail == LineEnd::Found || (!own && self.head == LineEnd::Sought) {
            return Ok(false);
        }
        if !self.blocks.decompress(bit, &mut self.plain)? {
            let byte = bit / 8;
            let cause = format!("the block at byte {byte} is cut short or fails its checksum");
            return Err(Codec::Bzip2.damaged(cause));
        }
        let start = self.head.pass(&self.plain);
        let end = match own {
            true => self.plain.len(),
            false => self.tail.pass(&self.plain),
        };
        self.unread = start..end;
        Ok(true)
    }
}

impl<R: Read + Seek> Read for Bzip2Split<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            if !self.advance()? {
                return Ok(0);
            }
        }
        let read = (&self.plain[self.unread.clone()]).read(buffer)?;
        self.unread.start += read;
        Ok(read)
    }
}

/// The search for one LF, CRLF or CR across blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LineEnd {
    Sought,
    AfterCr,
    Found,
}

impl LineEnd {
    /// How many of the next `bytes` lie before the line end or in it.
    fn pass(&mut self, bytes: &[u8]) -> usize {
        let mut passed = 0;
        if *self == Self::Sought {
            let Some(at) = memchr::memchr2(b'\n', b'\r', bytes) else {
                return bytes.len();
            };
            passed = at + 1;
            *self = match bytes[at] {
                b'\r' => Self::AfterCr,
                _ => Self::Found,
            };
        }
        if let (Self::AfterCr, Some(&next)) = (*self, bytes.get(passed)) {
            passed += usize::from(next == b'\n');
            *self = Self::Found;
        }
        passed
    }
}

/// The blocks of a file, addressed by their first bit and read forwards.
struct Blocks<R> {
    file: R,
    window: Vec<u8>,
    window_start: u64,
    /// The block after the last one decompressed.
    next: Option<u64>,
}

impl<R: Read> Blocks<R> {
    /// Decompresses the block at `start` into `plain`, and says whether it was a sound one.
    fn decompress(&mut self, start: u64, plain: &mut Vec<u8>) -> io::Result<bool> {
        self.window
            .drain(..(start / 8 - self.window_start) as usize);
        self.window_start = start / 8;
        plain.clear();
        // The library reads whole streams, so the block is shifted to follow a header. It yields
        // nothing until it has a whole block, which tells a true signature from a chance one.
        let mut decoder = bzip2::Decompress::new(false);
        let mut input = STREAM_HEADER.to_vec();
        let (mut fed, mut from) = (start, start + SIGNATURE_BITS);
        while let Some((end, signature)) = self.find_signature(from..start + MAX_BLOCK_BITS)? {
            let count = end.saturating_sub(fed).div_ceil(8);
            let pairs = self.bytes(fed / 8, count + 1)?.windows(2);
            let shift = 8 - start % 8;
            input.extend(pairs.map(|pair| (u16::from_be_bytes([pair[0], pair[1]]) >> shift) as u8));
            fed += count * 8;
            if feed(&mut decoder, &input, plain).is_err() {
                break;
            }
            if !plain.is_empty() {
                self.next = match signature {
                    BLOCK_SIGNATURE => Some(end),
                    _ => self.first_of_streams(stream_end(end))?,
                };
                return Ok(true);
            }
            input.clear();
            from = end + 1;
        }
        Ok(false)
    }

    /// The first block of the streams that start at `byte`, or `None` if the file ends first.
    fn first_of_streams(&mut self, mut byte: u64) -> io::Result<Option<u64>> {
        loop {
            let head = self.bytes(byte, Codec::SNIFF_BYTES as u64)?;
            let (signature, at_end) = (stream_start(head), head.is_empty());
            let bit = (byte + STREAM_HEADER.len() as u64) * 8;
            match signature {
                Some(BLOCK_SIGNATURE) => return Ok(Some(bit)),
                Some(_) => byte = stream_end(bit),
                None if !at_end => {
                    return Err(Codec::Bzip2.damaged(format!("no stream starts at byte {byte}")));
                }
                None if self.window_start + self.window.len() as u64 == byte => return Ok(None),
                None => return Err(Codec::Bzip2.cut_short()),
            }
        }
    }

    /// The first signature that starts within `bits`, and where.
    fn find_signature(&mut self, bits: Range<u64>) -> io::Result<Option<(u64, u64)>> {
        let (mut byte, mut recent) = (bits.start / 8, 0_u64);
        while byte * 8 < bits.end + SIGNATURE_BITS {
            let bytes = self.bytes(byte, READ_BYTES)?;
            if bytes.is_empty() {
                break;
            }
            for &value in bytes {
                recent = recent << 8 | u64::from(value);
                byte += 1;
                for spare in (0..8).rev() {
                    let signature = recent >> spare & ((1 << SIGNATURE_BITS) - 1);
                    if matches!(signature, BLOCK_SIGNATURE | END_SIGNATURE)
                        && let Some(bit) = (byte * 8 - spare).checked_sub(SIGNATURE_BITS)
                        && bits.contains(&bit)
                    {
                        return Ok(Some((bit, signature)));
                    }
                }
            }
        }
        Ok(None)
    }

    /// `count` bytes from the offset `start`, or fewer if the file ends.
    fn bytes(&mut self, start: u64, count: u64) -> io::Result<&[u8]> {
        let start = (start - self.window_start) as usize;
        let end = start + count as usize;
        if let Some(missing @ 1..) = end.checked_sub(self.window.len()) {
            let mut more = self.file.by_ref().take(READ_BYTES.max(missing as u64));
            more.read_to_end(&mut self.window)?;
        }
        let held = self.window.len();
        Ok(&self.window[start.min(held)..end.min(held)])
    }
}

/// The signature after the stream header that `head` starts with, if it starts with both.
pub(super) fn stream_start(head: &[u8]) -> Option<u64> {
    let &[b'B', b'Z', b'h', b'1'..=b'9', a, b, c, d, e, f, ..] = head else {
        return None;
    };
    let signature = u64::from_be_bytes([0, 0, a, b, c, d, e, f]);
    matches!(signature, BLOCK_SIGNATURE | END_SIGNATURE).then_some(signature)
}

/// The byte after the stream whose end mark starts at `bit`.
fn stream_end(bit: u64) -> u64 {
    (bit + SIGNATURE_BITS + CHECKSUM_BITS).div_ceil(8)
}

/// Gives `decoder` all of `input`, and appends all that it yields to `plain`.
fn feed(
    decoder: &mut bzip2::Decompress,
    mut input: &[u8],
    plain: &mut Vec<u8>,
) -> Result<(), bzip2::Error> {
    loop {
        plain.reserve(READ_BYTES as usize);
        let before = (decoder.total_in(), decoder.total_out());
        decoder.decompress_vec(input, plain)?;
        input = &input[(decoder.total_in() - before.0) as usize..];
        if (decoder.total_in(), decoder.total_out()) == before {
            return Ok(());
        }
    }
}
