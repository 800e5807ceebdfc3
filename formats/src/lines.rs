//! Lines as Hadoop reads them.
//!
//! LF, CRLF and a lone CR each end a line, and an unterminated last line counts. A UTF-8 byte order
//! mark at the start of the file is dropped, though offsets count it. A split owns the lines that
//! start after its first byte, up to and including the byte just past its end, so that splits of
//! any size read every line once.

use std::io::{self, Read};
use std::ops::{Deref, Range};

use memchr::{memchr2, memrchr2};
use wide::u8x64;

/// The longest line that is read.
pub const MAX_LINE_BYTES: usize = 256 << 20;

/// Small enough that lines are still in the core's own cache when the mapper sees them.
const READ_BYTES: usize = 256 << 10;
/// Reads start this small and double, so that a small file does not pay for a large buffer.
const FIRST_READ_BYTES: usize = 8 << 10;
/// How far past its end a split first looks for the end of its last line.
const OVERRUN_BYTES: usize = 4 << 10;
/// How many bytes are searched at once. The buffer has this much slack after its lines.
const LANES: usize = 64;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Reads whole lines, many at a time.
pub struct LineReader<R> {
    source: R,
    buffer: Vec<u8>,
    /// The most that the next read asks for.
    read_bytes: usize,
    /// What is read and not yet handed out.
    pending: Range<usize>,
    /// How much of `pending` was known to hold no line end when the source last failed.
    searched: usize,
    /// Where `pending` starts in the file.
    offset: u64,
    /// The last offset at which one of our lines may start.
    last_start: u64,
    /// Whether the bytes up to the next line end are not ours.
    skipping: bool,
    /// How many lines past the limit were skipped, if they are skipped at all.
    oversized: Option<u64>,
    exhausted: bool,
}

impl<R: Read> LineReader<R> {
    /// Reads every line of `source`.
    pub fn new(source: R) -> Self {
        Self::for_split(source, 0..u64::MAX)
    }

    /// Reads every line of `source`, which stands at the start of a line at `offset`.
    pub fn at_line(source: R, offset: u64) -> Self {
        Self {
            offset,
            ..Self::new(source)
        }
    }

    /// Reads the lines of `split`, from a source that stands at its start.
    pub fn for_split(source: R, split: Range<u64>) -> Self {
        Self {
            source,
            buffer: vec![0; LANES],
            read_bytes: FIRST_READ_BYTES,
            pending: 0..0,
            searched: 0,
            offset: split.start,
            last_start: split.end,
            skipping: split.start > 0,
            oversized: None,
            exhausted: false,
        }
    }

    /// Passes over lines longer than [`MAX_LINE_BYTES`], which otherwise are an error.
    pub fn skip_oversized(&mut self) {
        self.oversized.get_or_insert(0);
    }

    /// How many lines [`Self::skip_oversized`] has passed over.
    pub fn oversized(&self) -> u64 {
        self.oversized.unwrap_or(0)
    }

    /// What the lines are read from.
    pub fn source(&mut self) -> &mut R {
        &mut self.source
    }

    /// The next run of whole lines, as soon as the source has given one. If the source would
    /// block, this may be called again.
    pub fn next_lines(&mut self) -> io::Result<Option<Lines<'_>>> {
        // Searching only new bytes keeps a very long line linear.
        let mut searched = std::mem::take(&mut self.searched);
        while self.offset <= self.last_start {
            let pending = &self.buffer[self.pending.clone()];
            // A CR at the very end may be half of a CRLF.
            let undecided = usize::from(!self.exhausted && pending.ends_with(b"\r"));
            let decided = &pending[..pending.len() - undecided];
            let whole = match memrchr2(b'\n', b'\r', &decided[searched..]) {
                _ if self.exhausted => pending.len(),
                Some(at) => searched + at + 1,
                None => 0,
            };
            searched = decided.len();
            if whole > 0 && self.skipping {
                self.consume(end_of_line(&pending[..whole], 0));
                (self.skipping, searched) = (false, 0);
            } else if whole > 0 {
                return Ok(Some(self.take(whole)));
            } else if self.exhausted {
                break;
            } else {
                if self.skipping || searched > MAX_LINE_BYTES {
                    self.abandon_line()?;
                    self.consume(std::mem::take(&mut searched));
                }
                self.fill().inspect_err(|_| self.searched = searched)?;
            }
        }
        Ok(None)
    }

    /// Hands out those of the first `whole` pending bytes that are this split's.
    fn take(&mut self, whole: usize) -> Lines<'_> {
        let (start, offset) = (self.pending.start, self.offset);
        let last_start = usize::try_from(self.last_start - offset).unwrap_or(usize::MAX);
        let length = end_of_line(&self.buffer[start..start + whole], last_start.min(whole));
        self.consume(length);
        let marked = offset == 0 && self.buffer[start..start + length].starts_with(BYTE_ORDER_MARK);
        let start_of_text = if marked { BYTE_ORDER_MARK.len() } else { 0 };
        Lines {
            window: &self.buffer[start..],
            length,
            offset,
            start: start_of_text,
            first_offset: offset,
        }
    }

    fn abandon_line(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.skipping, true) {
            let (offset, limit) = (self.offset, MAX_LINE_BYTES >> 20);
            let message = format!("the line at offset {offset} is longer than {limit} MiB");
            let refusal = || io::Error::new(io::ErrorKind::InvalidInput, message);
            *self.oversized.as_mut().ok_or_else(refusal)? += 1;
        }
        Ok(())
    }

    fn consume(&mut self, bytes: usize) {
        self.pending.start += bytes;
        self.offset += bytes as u64;
    }

    fn fill(&mut self) -> io::Result<()> {
        let kept = self.pending.len();
        if self.pending.start > 0 {
            self.buffer.copy_within(self.pending.clone(), 0);
            self.pending = 0..kept;
        }
        let left = self.last_start.saturating_sub(self.offset + kept as u64);
        let wanted = (left.min(READ_BYTES as u64) as usize + OVERRUN_BYTES).max(kept);
        let end = kept + wanted.min(self.read_bytes);
        if self.buffer.len() < end + LANES {
            self.buffer.resize(end + LANES, 0);
        }
        let read = loop {
            match self.source.read(&mut self.buffer[kept..end]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        if read > self.read_bytes / 2 {
            self.read_bytes = READ_BYTES.min(2 * self.read_bytes);
        }
        self.exhausted = read == 0;
        self.pending = 0..kept + read;
        Ok(())
    }
}

/// Where the line that holds `bytes[from]` ends, with its terminator.
fn end_of_line(bytes: &[u8], from: usize) -> usize {
    match memchr2(b'\n', b'\r', &bytes[from..]) {
        Some(at) if bytes[from + at..].starts_with(b"\r\n") => from + at + 2,
        Some(at) => from + at + 1,
        None => bytes.len(),
    }
}

/// A run of whole lines.
#[derive(Clone, Debug)]
pub struct Lines<'a> {
    window: &'a [u8],
    length: usize,
    offset: u64,
    start: usize,
    /// The next line's offset, which differs from `offset + start` after a byte order mark.
    first_offset: u64,
}

impl<'a> Lines<'a> {
    /// The lines not yet visited, with their terminators as they are in the file.
    pub fn as_bytes(&self) -> &'a [u8] {
        &self.window[self.start..self.length]
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Line<'a>> {
        if self.start >= self.length {
            return None;
        }
        let (window, left) = (&self.window[self.start..], self.length - self.start);
        let length = position(window, left, b"\n\r");
        let terminator = 1 + usize::from(window[length..left].starts_with(b"\r\n"));
        self.start = (self.start + length + terminator).min(self.length);
        let offset = std::mem::replace(&mut self.first_offset, self.offset + self.start as u64);
        Some(Line {
            window,
            length,
            offset,
        })
    }
}

/// One line, without its terminator. It dereferences to its bytes.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    window: &'a [u8],
    length: usize,
    offset: u64,
}

impl<'a> Line<'a> {
    /// A line made of `bytes`, which start at `offset` in their file.
    pub fn new(bytes: &'a [u8], offset: u64) -> Self {
        Self {
            window: bytes,
            length: bytes.len(),
            offset,
        }
    }

    /// Where the line starts in its file.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The line's bytes.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        &self.window[..self.length]
    }

    /// The line as text, or an error if it is not UTF-8.
    #[inline]
    pub fn text(&self) -> Result<&'a str, std::str::Utf8Error> {
        str::from_utf8(self.bytes())
    }

    /// The line and whatever follows it in memory, which lets a part of the line be loaded as a
    /// whole vector.
    #[inline]
    pub fn window(&self) -> &'a [u8] {
        self.window
    }

    /// Where `byte` first is.
    #[inline(always)]
    pub fn find(&self, byte: u8) -> Option<usize> {
        let at = position(self.window, self.length, &[byte]);
        (at < self.length).then_some(at)
    }

    /// Calls `each` with the place of every `byte`, in order. It gives up, and says `false`, on
    /// coming near one of `stops`.
    #[inline(always)]
    pub fn find_each<const N: usize>(
        &self,
        byte: u8,
        stops: &[u8; N],
        mut each: impl FnMut(usize),
    ) -> bool {
        let mut base = 0;
        while base < self.length {
            let within = !u64::MAX.unbounded_shl((self.length - base).min(LANES) as u32);
            if find(&self.window[base..], stops) & within != 0 {
                return false;
            }
            let mut hits = find(&self.window[base..], &[byte]) & within;
            while hits != 0 {
                each(base + hits.trailing_zeros() as usize);
                hits &= hits - 1;
            }
            base += LANES;
        }
        true
    }

    /// The words between spaces, tabs, line ends and form feeds, as Java's `StringTokenizer` gives
    /// them.
    #[inline(always)]
    pub fn words(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.tokens(b" \t\n\r\x0c")
    }

    /// The runs of bytes between any of `delimiters`. None is empty.
    #[inline(always)]
    pub fn tokens<const N: usize>(&self, delimiters: &[u8; N]) -> Tokens<'a, N> {
        let (line, delimiters) = (*self, *delimiters);
        let mut tokens = Tokens {
            line,
            delimiters,
            base: 0,
            edges: 0,
            carry: 0,
        };
        tokens.find_edges();
        tokens
    }
}

impl Deref for Line<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}

/// The iterator of [`Line::tokens`].
#[derive(Clone, Debug)]
pub struct Tokens<'a, const N: usize> {
    line: Line<'a>,
    delimiters: [u8; N],
    /// Where the bytes that `edges` describes start.
    base: usize,
    /// A bit at the first byte of each token, and at the first byte after it.
    edges: u64,
    /// 1 if the last byte scanned is inside a token.
    carry: u64,
}

impl<const N: usize> Tokens<'_, N> {
    #[inline(always)]
    fn find_edges(&mut self) {
        let left = (self.line.length - self.base).min(LANES) as u32;
        let within = !u64::MAX.unbounded_shl(left);
        let inside = !find(&self.line.window[self.base..], &self.delimiters) & within;
        self.edges = inside ^ (inside << 1 | self.carry);
        self.carry = inside >> (LANES - 1);
    }

    #[inline(always)]
    fn next_edge(&mut self) -> Option<usize> {
        while self.edges == 0 {
            if self.base + LANES > self.line.length {
                return None;
            }
            self.base += LANES;
            self.find_edges();
        }
        let at = self.base + self.edges.trailing_zeros() as usize;
        self.edges &= self.edges - 1;
        Some(at)
    }
}

impl<'a, const N: usize> Iterator for Tokens<'a, N> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let start = self.next_edge()?;
        let end = self.next_edge()?;
        Some(&self.line.window[start..end])
    }
}

/// Where the first of `needles` is in the first `length` bytes of `window`, or else `length`.
#[inline(always)]
fn position<const N: usize>(window: &[u8], length: usize, needles: &[u8; N]) -> usize {
    let mut at = 0;
    while at < length {
        let hits = find(&window[at..], needles);
        at += hits.trailing_zeros() as usize;
        if hits != 0 {
            break;
        }
    }
    at.min(length)
}

/// A bit for each of the first [`LANES`] bytes that is one of `needles`.
#[inline(always)]
fn find<const N: usize>(bytes: &[u8], needles: &[u8; N]) -> u64 {
    let lanes = bytes
        .first_chunk()
        .copied()
        .unwrap_or_else(|| padded(bytes));
    let lanes = u8x64::from_array(lanes);
    let hits = needles.iter().fold(u8x64::splat(0), |hits, &needle| {
        hits | lanes.simd_eq(u8x64::splat(needle))
    });
    hits.to_bitmask()
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; LANES] {
    let mut lanes = [0; LANES];
    lanes[..bytes.len()].copy_from_slice(bytes);
    lanes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Gives its bytes a few at a time, as a pipe does.
    struct Trickle<'a>(&'a [u8], usize);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let length = buffer.len().min(self.1);
            self.0.read(&mut buffer[..length])
        }
    }

    fn lines_of(mut reader: LineReader<impl Read>) -> Vec<(u64, Vec<u8>)> {
        let mut all = Vec::new();
        while let Some(lines) = reader.next_lines().unwrap() {
            all.extend(lines.map(|line| (line.offset(), line.to_vec())));
        }
        all
    }

    fn byte_by_byte(text: &[u8]) -> Vec<(u64, Vec<u8>)> {
        let (mut all, mut start, mut at) = (Vec::new(), 0, 0);
        while at < text.len() {
            if matches!(text[at], b'\n' | b'\r') {
                all.push((start as u64, text[start..at].to_vec()));
                at += usize::from(text[at..].starts_with(b"\r\n"));
                start = at + 1;
            }
            at += 1;
        }
        all.extend((start < text.len()).then(|| (start as u64, text[start..].to_vec())));
        all
    }

    fn text() -> impl Strategy<Value = Vec<u8>> {
        let byte = prop::sample::select(&b"\n\r \t\x0c\x0b\0\xffab"[..]);
        let runs = prop::collection::vec(
            (byte, prop_oneof![4 => 1..3_usize, 1 => 60..70_usize]),
            0..40,
        );
        runs.prop_map(|runs| {
            runs.into_iter()
                .flat_map(|(byte, count)| vec![byte; count])
                .collect()
        })
    }

    #[test]
    fn a_byte_order_mark_is_dropped_and_counted() {
        let lines = lines_of(LineReader::new(Trickle(b"\xef\xbb\xbfa\n\xef\xbb\xbfb", 1)));
        assert_eq!(lines, [(0, b"a".to_vec()), (5, b"\xef\xbb\xbfb".to_vec())]);
    }

    #[test]
    fn a_line_past_the_limit_is_refused_by_offset_or_skipped() {
        let text = || {
            b"a\n"
                .chain(io::repeat(b'x').take(MAX_LINE_BYTES as u64 + (1 << 20)))
                .chain(&b"\nb"[..])
        };
        let mut reader = LineReader::new(text());
        reader.next_lines().unwrap();
        let error = reader.next_lines().unwrap_err();
        assert_eq!(
            error.to_string(),
            "the line at offset 2 is longer than 256 MiB"
        );

        let mut reader = LineReader::new(text());
        reader.skip_oversized();
        let lines: Vec<_> = lines_of(reader).into_iter().map(|(_, line)| line).collect();
        assert_eq!(lines, [b"a", b"b"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn splits_of_any_size_read_every_line_once(text in text(), size in 1..200_usize, step in 1..300_usize) {
            let split = |start: usize| {
                let range = start as u64..text.len().min(start + size) as u64;
                lines_of(LineReader::for_split(Trickle(&text[start..], step), range))
            };
            let lines: Vec<_> = (0..text.len()).step_by(size).flat_map(split).collect();
            prop_assert_eq!(lines, byte_by_byte(&text));
        }

        #[test]
        fn words_are_what_lies_between_delimiters(text in text()) {
            let expected = text.split(|byte| b" \t\n\r\x0c".contains(byte)).filter(|word| !word.is_empty());
            prop_assert!(Line::new(&text, 0).words().eq(expected));
        }
    }
}
