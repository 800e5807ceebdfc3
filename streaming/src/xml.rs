//! `StreamXmlRecordReader`: a record runs from one fixed text through another.

use std::io::{BufRead, BufReader, Read};

use formats::Codec;
use mapreduce::TaskContext;
use mapreduce::engine::MAX_RECORD_BYTES;
use mapreduce::input::InputSplit;
use protocol::{Context, Error, Result, Settings};

const READ_BYTES: usize = 256 << 10;

/// The texts that open and close a record. Neither is empty.
pub struct Marks<'a> {
    begin: &'a [u8],
    end: &'a [u8],
}

impl<'a> Marks<'a> {
    pub fn new(settings: &'a Settings) -> Result<Self> {
        if settings.flag_or("stream.recordreader.slowmatch", false)? {
            return Err(Error::invalid("-inputreader: slowmatch is not supported"));
        }
        let mark = |name| {
            let mark = settings
                .get(&format!("stream.recordreader.{name}"))
                .filter(|mark| !mark.is_empty());
            mark.map(str::as_bytes)
                .ok_or_else(|| Error::invalid(format!("-inputreader needs {name}=TEXT")))
        };
        Ok(Self {
            begin: mark("begin")?,
            end: mark("end")?,
        })
    }

    /// Gives `each` the records that start inside `split`, marks included.
    pub fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let uri = &split.uri;
        let end = if Codec::from_path(uri).is_some() {
            u64::MAX
        } else {
            split.range.end
        };
        let mut text = BufReader::with_capacity(
            READ_BYTES,
            Codec::unpack(uri, split.open(task)?).context(|| uri)?,
        );
        // `held` starts at `offset` in the file.
        let (mut held, mut offset) = (Vec::new(), split.range.start);
        while offset < end {
            if read_towards(self.begin, &mut text, &mut held).context(|| uri)? == 0 {
                break;
            }
            offset += held
                .drain(..held.len().saturating_sub(self.begin.len()))
                .len() as u64;
            if held != self.begin || offset >= end {
                continue;
            }
            while !held[self.begin.len()..].ends_with(self.end) {
                let problem = match read_towards(self.end, &mut text, &mut held).context(|| uri)? {
                    0 => format!("has no {}", String::from_utf8_lossy(self.end)),
                    _ if held.len() > MAX_RECORD_BYTES => {
                        format!("is longer than {} MiB", MAX_RECORD_BYTES >> 20)
                    }
                    _ => continue,
                };
                return Err(Error::invalid(format!(
                    "{uri}: the record at offset {offset} {problem}"
                )));
            }
            each(&held)?;
            offset += held.drain(..).len() as u64;
        }
        Ok(())
    }
}

/// Appends a bounded amount of `text`, stopping wherever `mark` might end.
fn read_towards(
    mark: &[u8],
    text: &mut impl BufRead,
    held: &mut Vec<u8>,
) -> std::io::Result<usize> {
    text.take(READ_BYTES as u64)
        .read_until(mark[mark.len() - 1], held)
}
