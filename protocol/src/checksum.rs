//! The CRCs that guard a block's bytes from the writer to every reader.
//!
//! Data is cut into chunks of one size, the last possibly shorter. Each chunk has a big-endian CRC,
//! and a run of these is called the data's *sums*.

use crate::hdfs::ChecksumType;
use crate::{Error, Result};

/// The largest chunk. Hadoop's default is 512 bytes.
pub const MAX_CHUNK_BYTES: usize = 64 << 10;

/// A kind of CRC, and how many bytes each one covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checksum {
    kind: ChecksumType,
    chunk_bytes: usize,
}

impl Default for Checksum {
    fn default() -> Self {
        Self {
            kind: ChecksumType::Crc32c,
            chunk_bytes: 512,
        }
    }
}

impl Checksum {
    /// Checks a [`ChecksumType`]'s number and a chunk size.
    pub fn new(kind: i32, chunk_bytes: u32) -> Result<Self> {
        let kind = ChecksumType::try_from(kind)
            .map_err(|_| Error::invalid(format!("unknown checksum type {kind}")))?;
        match chunk_bytes as usize {
            chunk_bytes @ 1..=MAX_CHUNK_BYTES => Ok(Self { kind, chunk_bytes }),
            other => Err(Error::invalid(format!(
                "a checksum covers 1 to {MAX_CHUNK_BYTES} bytes, not {other}"
            ))),
        }
    }

    /// The kind of CRC.
    pub fn kind(self) -> ChecksumType {
        self.kind
    }

    /// How many bytes each CRC covers.
    pub fn chunk_bytes(self) -> usize {
        self.chunk_bytes
    }

    /// Where the chunk that holds `offset` starts.
    pub fn chunk_start(self, offset: u64) -> u64 {
        offset - offset % self.chunk_bytes as u64
    }

    /// The length of the sums of `data_bytes` bytes.
    pub fn sums_bytes(self, data_bytes: usize) -> usize {
        match self.kind {
            ChecksumType::Null => 0,
            _ => data_bytes.div_ceil(self.chunk_bytes) * 4,
        }
    }

    /// Replaces `sums` with those of `data`.
    pub fn compute(self, data: &[u8], sums: &mut Vec<u8>) {
        sums.resize(self.sums_bytes(data.len()), 0);
        for (chunk, sum) in data.chunks(self.chunk_bytes).zip(sums.as_chunks_mut().0) {
            *sum = self.crc(chunk).to_be_bytes();
        }
    }

    /// Checks `data`, which lies at `offset` in its block. A mismatch is a `Corrupt` error.
    pub fn verify(self, offset: u64, data: &[u8], sums: &[u8]) -> Result<()> {
        let intact = self.intact_bytes(data, sums);
        if intact == data.len() {
            return Ok(());
        }
        let offset = offset + intact as u64;
        Err(Error::corrupt(format!("Checksum error at byte {offset}")))
    }

    /// How many bytes of `data` come before the first chunk that fails its CRC or has none.
    pub fn intact_bytes(self, data: &[u8], sums: &[u8]) -> usize {
        if self.kind == ChecksumType::Null {
            return data.len();
        }
        let chunks = data.chunks(self.chunk_bytes).zip(sums.as_chunks().0);
        let intact = chunks.take_while(|(chunk, sum)| self.crc(chunk).to_be_bytes() == **sum);
        data.len().min(intact.count() * self.chunk_bytes)
    }

    fn crc(self, chunk: &[u8]) -> u32 {
        match self.kind {
            ChecksumType::Crc32 => crc32fast::hash(chunk),
            _ => crc_fast::crc32_iscsi(chunk),
        }
    }
}

/// The CRC of a run of pieces, worked out from their own CRCs: Hadoop's composite CRC.
///
/// Appending `n` bytes multiplies the CRC so far by `x^(8n)`. The libraries' `combine` works that
/// power out anew on each call, and a block has a quarter of a million pieces of one length.
#[derive(Debug)]
pub struct CompositeCrc {
    polynomial: u32,
    crc: u32,
    piece_bytes: u64,
    power: u32,
}

impl CompositeCrc {
    /// The polynomial 1, in the reflected bit order of both CRCs.
    const ONE: u32 = 1 << 31;

    /// The CRC of no bytes.
    pub fn new(kind: ChecksumType) -> Self {
        Self {
            polynomial: match kind {
                ChecksumType::Crc32 => 0xEDB8_8320,
                _ => 0x82F6_3B78,
            },
            crc: 0,
            piece_bytes: 0,
            power: Self::ONE,
        }
    }

    /// Appends a piece of `piece_bytes` bytes whose CRC is `sum`.
    pub fn push(&mut self, sum: [u8; 4], piece_bytes: u64) {
        if piece_bytes != self.piece_bytes {
            self.piece_bytes = piece_bytes;
            self.power = Self::ONE;
            let mut square = Self::ONE >> 8;
            for bit in 0..u64::BITS - piece_bytes.leading_zeros() {
                if piece_bytes >> bit & 1 == 1 {
                    self.power = self.multiply(self.power, square);
                }
                square = self.multiply(square, square);
            }
        }
        self.crc = self.multiply(self.crc, self.power) ^ u32::from_be_bytes(sum);
    }

    /// The CRC of all the pieces.
    pub fn sum(&self) -> [u8; 4] {
        self.crc.to_be_bytes()
    }

    fn multiply(&self, left: u32, mut right: u32) -> u32 {
        let mut product = 0;
        for bit in (0..32).rev() {
            product ^= right * (left >> bit & 1);
            right = (right >> 1) ^ (self.polynomial * (right & 1));
        }
        product
    }
}
