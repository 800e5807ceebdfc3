//! The formats that read bytes without looking at them.

use std::io::Read;

use formats::Codec;
use protocol::{Context, Error, Result, Settings};

use super::{InputFormat, InputSplit, Planner};
use crate::engine::MAX_RECORD_BYTES;
use crate::{TaskContext, keys};

const READ_BYTES: usize = 256 << 10;

/// Hadoop's `FixedLengthInputFormat`: a record is this many bytes, unless the settings give another
/// length.
#[derive(Clone, Copy, Debug)]
pub struct FixedLengthInput(pub usize);

impl FixedLengthInput {
    fn length(self, settings: &Settings) -> Result<usize> {
        match settings.parse_or(keys::RECORD_LENGTH, self.0)? {
            length @ 1..=MAX_RECORD_BYTES => Ok(length),
            length => Err(Error::invalid(format!(
                "Fixed record length {length} is invalid: set {}",
                keys::RECORD_LENGTH
            ))),
        }
    }
}

impl InputFormat for FixedLengthInput {
    type Record<'a> = &'a [u8];

    fn splits(&self, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        self.length(planner.settings())?;
        planner.split_files(|file| Codec::from_path(&file.uri).is_none())
    }

    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let length = self.length(task.settings())?;
        // A split owns the records that start inside it.
        let mut aligned = split.clone();
        aligned.range.start = split
            .range
            .start
            .next_multiple_of(length as u64)
            .min(split.file_length);
        aligned.range.end = split
            .range
            .end
            .next_multiple_of(length as u64)
            .min(split.file_length);
        let (mut source, mut offset) = (open(task, &aligned)?, aligned.range.start);
        let batch = (READ_BYTES / length).max(1) * length;
        let mut buffer = vec![0; batch];
        loop {
            let filled = fill(&mut source, &mut buffer).context(|| &split.uri)?;
            buffer[..filled]
                .chunks_exact(length)
                .try_for_each(&mut each)?;
            offset += filled as u64;
            match filled % length {
                0 if filled == batch => {}
                0 => return Ok(()),
                partial => {
                    let (uri, offset) = (&split.uri, offset - partial as u64);
                    return Err(Error::invalid(format!(
                        "{uri}: the record at offset {offset} has {partial} of its {length} bytes"
                    )));
                }
            }
        }
    }
}

/// A record is a whole file, unpacked if its suffix names a codec. Its name is in
/// [`TaskContext::split`].
#[derive(Clone, Copy, Debug)]
pub struct WholeFileInput;

impl InputFormat for WholeFileInput {
    type Record<'a> = &'a [u8];

    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut bytes = Vec::new();
        open(task, split)?
            .take(MAX_RECORD_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .context(|| &split.uri)?;
        if bytes.len() > MAX_RECORD_BYTES {
            let limit = MAX_RECORD_BYTES >> 20;
            return Err(Error::invalid(format!(
                "{}: the record at offset 0 is longer than {limit} MiB",
                split.uri
            )));
        }
        each(&bytes)
    }
}

/// The split's bytes, unpacked.
fn open(task: &TaskContext, split: &InputSplit) -> Result<Box<dyn Read + Send>> {
    Codec::unpack(&split.uri, split.open(task)?.take(split.length())).context(|| &split.uri)
}

/// Reads until `buffer` is full or the source ends. `read_to_end` would begin with small reads.
fn fill(source: &mut impl Read, buffer: &mut [u8]) -> std::io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match source.read(&mut buffer[filled..])? {
            0 => break,
            read => filled += read,
        }
    }
    Ok(filled)
}
