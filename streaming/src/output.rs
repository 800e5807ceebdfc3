//! `-outputformat`: a task's part file.

use std::sync::Arc;

use mapreduce::output::{NullOutput, OutputFormat, Parts, SequenceOutput, TextOutput};
use mapreduce::{TaskContext, Writable};
use protocol::{Result, Settings};

use crate::keys;
use crate::plan::{Step, pick_class};

/// How a job's output is written.
pub struct Output {
    format: Format,
    keys_only: bool,
    offsets: bool,
}

#[derive(Clone, Copy)]
enum Format {
    Text,
    Sequence,
    Null,
}

/// An open part file, with the classes that Hadoop would give it.
pub enum PartFile {
    Pairs(Parts<[u8], [u8]>),
    Keys(Parts<[u8], ()>),
    Offsets(Parts<i64, [u8]>),
}

impl Output {
    /// For the records of the step `last`. With `offsets`, their keys are those of the input.
    pub fn new(settings: &Settings, last: &Step, offsets: bool) -> Result<Self> {
        let formats = [
            ("TextOutputFormat", Format::Text),
            ("SequenceFileOutputFormat", Format::Sequence),
            ("NullOutputFormat", Format::Null),
        ];
        // An unknown codec is refused before any map runs.
        mapreduce::output::output_codec(settings)?;
        Ok(Self {
            format: pick_class(settings, keys::OUTPUT_FORMAT, "-outputformat", &formats)?,
            keys_only: matches!(last, Step::Pipe(_, framing) if framing.writes_keys_only()),
            offsets,
        })
    }

    pub fn open(&self, task: &TaskContext) -> Result<PartFile> {
        Ok(match self {
            Self {
                keys_only: true, ..
            } => PartFile::Keys(self.parts(task)?),
            Self { offsets: true, .. } => PartFile::Offsets(self.parts(task)?),
            _ => PartFile::Pairs(self.parts(task)?),
        })
    }

    fn parts<K: Writable + ?Sized, V: Writable + ?Sized>(
        &self,
        task: &TaskContext,
    ) -> Result<Parts<K, V>> {
        let format: Arc<dyn OutputFormat<K, V>> = match self.format {
            Format::Text => Arc::new(TextOutput),
            Format::Sequence => Arc::new(SequenceOutput),
            Format::Null => Arc::new(NullOutput),
        };
        Parts::open(task, format, format!("part-{:05}", task.index()))
    }
}

impl PartFile {
    #[inline]
    pub fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        match self {
            Self::Pairs(parts) => parts.write(key, value),
            Self::Keys(parts) => parts.write(key, &()),
            Self::Offsets(parts) => parts.write(&str::from_utf8(key)?.parse()?, value),
        }
    }

    /// Finishes the file, and says how many records it has.
    pub fn close(self) -> Result<u64> {
        match self {
            Self::Pairs(parts) => parts.close(),
            Self::Keys(parts) => parts.close(),
            Self::Offsets(parts) => parts.close(),
        }
    }
}
