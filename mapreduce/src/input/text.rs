//! The formats that read lines.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytes;
use formats::lines::{Line, LineReader, Lines, MAX_LINE_BYTES};
use formats::{Bzip2Split, Codec, sequence};
use protocol::{Context, Error, ErrorKind, Result, Settings};

use super::planner::check_count;
use super::{InputFile, InputFormat, InputSplit, Planner, quoted};
use crate::{TaskContext, keys};

type Source = Box<dyn Read + Send>;

/// Files that are taken for text by mistake: what they are, and their signature after its offset.
const NOT_TEXT: [(&str, usize, &[u8]); 9] = [
    ("a zip archive", 0, b"PK\x03\x04"),
    ("a tar archive", 257, b"ustar\0"),
    ("a tar archive", 257, b"ustar  \0"),
    ("an xz archive", 0, b"\xfd7zXZ\0"),
    ("a 7z archive", 0, b"7z\xbc\xaf\x27\x1c"),
    ("a Parquet file", 0, b"PAR1\x15"),
    ("an Avro file", 0, b"Obj\x01"),
    ("UTF-32", 0, b"\xff\xfe\0\0"),
    ("UTF-32", 0, b"\0\0\xfe\xff"),
];
/// Enough of a file's start for those signatures and the codecs'.
const HEAD_BYTES: u64 = 265;

/// Hadoop's `TextInputFormat`: a record is a [`Line`]. A file's suffix picks its codec.
#[derive(Clone, Copy, Debug)]
pub struct TextInput;

impl TextInput {
    /// Whether a map can start reading in the middle of `file`.
    pub fn is_splittable(settings: &Settings, file: &InputFile) -> bool {
        // Where a delimiter such as two newlines falls cannot be told from the middle of a file.
        delimiter(settings).is_none()
            && matches!(Codec::from_path(&file.uri), None | Some(Codec::Bzip2))
    }

    /// Whether the records are plain lines, which [`Self::read_runs`] can give many at a time.
    pub fn reads_plain_lines(settings: &Settings) -> bool {
        delimiter(settings).is_none() && settings.get(keys::LINE_MAX).is_none()
    }

    /// Calls `each` with runs of the split's lines.
    pub fn read_runs(
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(Lines<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut reader = open_split(task, split)?;
        if task.settings().get(keys::LINE_MAX).is_some() {
            reader.skip_oversized();
        }
        while let Some(lines) = reader.next_lines().context(|| &split.uri)? {
            each(lines)?;
        }
        report_skipped(task, reader.oversized());
        Ok(())
    }
}

fn report_skipped(task: &TaskContext, lines: u64) {
    if lines > 0 {
        task.increment("Skipped Input", "Lines too long", lines.cast_signed());
        task.warn(&format!(
            "Lines that reach {} were skipped; a counter says how many",
            keys::LINE_MAX
        ));
    }
}

/// Says which line a mapper refused. Other errors, such as a full disk, are not the line's fault.
#[cold]
pub(super) fn blame(error: Error, offset: u64, line: &[u8]) -> Error {
    if error.kind() != ErrorKind::InvalidArgument {
        return error;
    }
    let line = quoted(line);
    Error::invalid(format!("{error}\nin the line at offset {offset}: {line}"))
}

impl InputFormat for TextInput {
    type Record<'a> = Line<'a>;

    fn splits(&self, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        planner.split_files(|file| Self::is_splittable(planner.settings(), file))
    }

    #[inline(always)]
    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(Line<'_>) -> Result<()>,
    ) -> Result<()> {
        if let Some(delimiter) = delimiter(task.settings()) {
            return read_delimited(task, split, delimiter, &mut each);
        }
        let (too_long, mut skipped) = (task.settings().parse_or(keys::LINE_MAX, usize::MAX)?, 0);
        Self::read_runs(task, split, |lines| {
            for line in lines {
                // Hadoop counts the line's end.
                if line.len() + 1 < too_long {
                    each(line).map_err(|error| blame(error, line.offset(), &line))?;
                } else {
                    skipped += 1;
                }
            }
            Ok(())
        })?;
        report_skipped(task, skipped);
        Ok(())
    }

    #[inline(always)]
    fn surroundings<'a>(line: &Self::Record<'a>) -> &'a [u8] {
        line.window()
    }
}

/// Text in runs of many whole lines, for a mapper that searches or scans faster than it could line
/// by line. Where one run ends and the next begins is not defined.
#[derive(Clone, Copy, Debug)]
pub struct TextRuns;

impl InputFormat for TextRuns {
    type Record<'a> = Lines<'a>;

    fn splits(&self, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        if !TextInput::reads_plain_lines(planner.settings()) {
            let (delimiter, limit) = (keys::RECORD_DELIMITER, keys::LINE_MAX);
            return Err(Error::invalid(format!(
                "this job reads runs of lines, and cannot follow {delimiter} or {limit}"
            )));
        }
        TextInput.splits(planner)
    }

    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        each: impl FnMut(Lines<'_>) -> Result<()>,
    ) -> Result<()> {
        TextInput::read_runs(task, split, each)
    }

    fn surroundings<'a>(lines: &Self::Record<'a>) -> &'a [u8] {
        lines.as_bytes()
    }

    fn count(lines: &Lines<'_>) -> u64 {
        let bytes = lines.as_bytes();
        let only_line_feeds = bytes.ends_with(b"\n") && memchr::memchr(b'\r', bytes).is_none();
        match only_line_feeds {
            true => memchr::memchr_iter(b'\n', bytes).count() as u64,
            false => lines.clone().count() as u64,
        }
    }
}

/// Hadoop's `KeyValueTextInputFormat`: a record is what stands before a line's first tab, and what
/// stands after it.
#[derive(Clone, Copy, Debug)]
pub struct KeyValueInput;

impl InputFormat for KeyValueInput {
    type Record<'a> = (&'a [u8], &'a [u8]);

    fn splits(&self, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        TextInput.splits(planner)
    }

    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let separator = task.settings().get(keys::KEY_VALUE_SEPARATOR);
        let separator = separator
            .and_then(|text| text.bytes().next())
            .unwrap_or(b'\t');
        TextInput.read(task, split, |line| match memchr::memchr(separator, &line) {
            Some(at) => each((&line[..at], &line[at + 1..])),
            None => each((&line, &[])),
        })
    }
}

/// Hadoop's `NLineInputFormat`: each map gets a few lines, one unless the settings say otherwise.
#[derive(Clone, Copy, Debug)]
pub struct NLineInput;

impl InputFormat for NLineInput {
    type Record<'a> = Line<'a>;

    /// A split's range counts bytes of the decoded text.
    fn splits(&self, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        let per_map = planner
            .settings()
            .parse_or(keys::LINES_PER_MAP, std::num::NonZeroU64::MIN)?;
        let mut splits: Vec<InputSplit> = Vec::new();
        for file in planner.files()? {
            let (fs, path) = planner.file_systems().resolve(&file.uri)?;
            let (mut reader, mut count) =
                (LineReader::new(decode(&file.uri, fs.open(&path)?)?.1), 0);
            while let Some(lines) = reader.next_lines().context(|| &file.uri)? {
                for line in lines {
                    if count % per_map == 0 {
                        splits.push(InputSplit::new(
                            file.uri.clone(),
                            line.offset()..line.offset(),
                            file.length,
                        ));
                        check_count(splits.len() as u64)?;
                    }
                    count += 1;
                    // Only where lines start matters, so one byte of the last is enough.
                    splits
                        .last_mut()
                        .into_iter()
                        .for_each(|split| split.range.end = line.offset() + 1);
                }
            }
        }
        Ok(splits)
    }

    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(Line<'_>) -> Result<()>,
    ) -> Result<()> {
        let source: Source = match peek(task, split)? {
            (Encoding::Plain, _) => Box::new(split.open(task)?),
            (_, mut text) => {
                io::copy(&mut text.by_ref().take(split.range.start), &mut io::sink())?;
                text
            }
        };
        let mut reader = LineReader::at_line(source, split.range.start);
        while let Some(lines) = reader.next_lines().context(|| &split.uri)? {
            for line in lines {
                if line.offset() >= split.range.end {
                    return Ok(());
                }
                each(line).map_err(|error| blame(error, line.offset(), &line))?;
            }
        }
        Ok(())
    }
}

fn delimiter(settings: &Settings) -> Option<&[u8]> {
    settings
        .get(keys::RECORD_DELIMITER)
        .filter(|text| !text.is_empty())
        .map(str::as_bytes)
}

fn read_delimited(
    task: &TaskContext,
    split: &InputSplit,
    delimiter: &[u8],
    each: &mut dyn FnMut(Line<'_>) -> Result<()>,
) -> Result<()> {
    let mut text = BufReader::with_capacity(256 << 10, decode(&split.uri, split.open(task)?)?.1);
    let (mut record, mut offset, last) = (Vec::new(), 0, delimiter[delimiter.len() - 1]);
    loop {
        let room = (MAX_LINE_BYTES + 1 - record.len()) as u64;
        let ended = text
            .by_ref()
            .take(room)
            .read_until(last, &mut record)
            .context(|| &split.uri)?
            == 0;
        if record.len() > MAX_LINE_BYTES {
            let limit = MAX_LINE_BYTES >> 20;
            return Err(Error::invalid(format!(
                "{}: the record at offset {offset} is longer than {limit} MiB",
                split.uri
            )));
        }
        let whole = record
            .strip_suffix(delimiter)
            .or((ended && !record.is_empty()).then_some(&record));
        if let Some(whole) = whole {
            let unmarked = whole
                .strip_prefix("\u{feff}".as_bytes())
                .filter(|_| offset == 0);
            each(Line::new(unmarked.unwrap_or(whole), offset))
                .map_err(|error| blame(error, offset, whole))?;
            offset += record.len() as u64;
            record.clear();
        } else if ended {
            return Ok(());
        }
    }
}

/// How a file's bytes stand for its text.
enum Encoding {
    Plain,
    Compressed,
    /// As Windows saves text. It cannot be read from the middle.
    Utf16,
}

fn open_split(task: &TaskContext, split: &InputSplit) -> Result<LineReader<Source>> {
    if split.length() == split.file_length {
        return Ok(LineReader::new(decode(&split.uri, split.open(task)?)?.1));
    }
    let range = split.range.clone();
    Ok(match peek(task, split)? {
        (Encoding::Plain, _) => LineReader::for_split(Box::new(split.open(task)?), range),
        (Encoding::Compressed, _) => {
            let lines = Bzip2Split::new(split.open(task)?, range).context(|| &split.uri)?;
            LineReader::at_line(Box::new(lines), split.range.start)
        }
        // The driver did not look inside the file, so the first split reads it for all of them.
        (Encoding::Utf16, text) if range.start == 0 => LineReader::new(text),
        (Encoding::Utf16, _) => LineReader::new(Box::new(io::empty())),
    })
}

/// Reads the lines of the split's file from its start.
pub(super) fn open_file(task: &TaskContext, split: &InputSplit) -> Result<LineReader<Source>> {
    Ok(LineReader::new(peek(task, split)?.1))
}

/// Looks at the start of the split's file.
fn peek(task: &TaskContext, split: &InputSplit) -> Result<(Encoding, Source)> {
    let (fs, path) = task.file_systems().resolve(&split.uri)?;
    let mut file = fs.open(&path)?;
    file.expect_end(HEAD_BYTES);
    decode(&split.uri, file)
}

/// A file's whole text, as UTF-8 or the bytes that stand in for it.
fn decode(uri: &str, file: impl BufRead + Send + 'static) -> Result<(Encoding, Source)> {
    let encoding = Codec::from_path(uri).map_or(Encoding::Plain, |_| Encoding::Compressed);
    let mut bytes = Codec::unpack(uri, file).context(|| uri)?;
    let mut head = Vec::new();
    bytes
        .by_ref()
        .take(HEAD_BYTES)
        .read_to_end(&mut head)
        .context(|| uri)?;
    if let Some(codec) = Codec::sniff(&head) {
        let suffix = codec.suffix();
        return Err(Error::invalid(format!(
            "{uri} holds {codec} data, not text: end its name with {suffix} and it is unpacked"
        )));
    }
    if sequence::sniff(&head) {
        return Err(Error::invalid(format!(
            "{uri} is a SequenceFile, not text: give the job that input format"
        )));
    }
    let is_signed = |at, signature| {
        head.get(at..)
            .is_some_and(|it: &[u8]| it.starts_with(signature))
    };
    if let Some((what, ..)) = NOT_TEXT.iter().find(|(_, at, it)| is_signed(*at, it)) {
        return Err(Error::invalid(format!(
            "{uri} is {what}, which cannot be read as lines: unpack or convert it first"
        )));
    }
    let is_utf16 = matches!(head[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    let bytes = Cursor::new(head).chain(bytes);
    Ok(match is_utf16 {
        true => (Encoding::Utf16, Box::new(DecodeReaderBytes::new(bytes))),
        false => (encoding, Box::new(bytes)),
    })
}
