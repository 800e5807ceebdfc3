//! `-inputformat` and `-inputreader`: every input as keys and values of text.

use formats::Codec;
use formats::writable::Writable;
use mapreduce::TaskContext;
use mapreduce::input::{
    FixedLengthInput, InputFormat, InputSplit, KeyValueInput, NLineInput, Planner, SequenceInput,
    TextInput,
};
use protocol::{Context, Result, Settings};

use crate::plan::pick_class;
use crate::xml::Marks;
use crate::{Sink, keys};

/// How a job's input is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Text,
    /// Text whose offsets the mapper sees. Hadoop also joins its small files, which here cost little.
    CombinedText,
    KeyValue,
    NLine,
    FixedLength,
    /// A `BytesWritable` is passed on as it is.
    Sequence,
    /// A `BytesWritable` is spelled in hex.
    SequenceAsText,
    Xml,
}

impl Input {
    pub fn new(settings: &Settings) -> Result<Self> {
        if settings.get(keys::RECORD_READER).is_some() {
            let readers = [
                ("StreamXmlRecordReader", Self::Xml),
                ("StreamXmlRecord", Self::Xml),
            ];
            let reader = pick_class(settings, keys::RECORD_READER, "-inputreader", &readers)?;
            return Marks::new(settings).map(|_| reader);
        }
        let formats = [
            ("TextInputFormat", Self::Text),
            ("CombineTextInputFormat", Self::CombinedText),
            ("KeyValueTextInputFormat", Self::KeyValue),
            ("NLineInputFormat", Self::NLine),
            ("FixedLengthInputFormat", Self::FixedLength),
            ("SequenceFileInputFormat", Self::Sequence),
            ("SequenceFileAsTextInputFormat", Self::SequenceAsText),
        ];
        pick_class(settings, keys::INPUT_FORMAT, "-inputformat", &formats)
    }

    pub fn is_keyed_by_offset(self) -> bool {
        matches!(
            self,
            Self::Text | Self::CombinedText | Self::NLine | Self::FixedLength
        )
    }

    /// As in Hadoop's old API, splits shrink until there are `mapreduce.job.maps` of them.
    pub fn splits(self, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        match self {
            Self::NLine => return NLineInput.splits(planner),
            Self::FixedLength => return FixedLengthInput(0).splits(planner),
            _ => {}
        }
        let (settings, files) = (planner.settings(), planner.files()?);
        let total: u64 = files.iter().map(|file| file.length).sum();
        let goal = total / settings.parse_or(mapreduce::keys::MAPS, 1_u64)?.max(1);
        planner.cut(&files, goal, |file| match self {
            Self::Sequence | Self::SequenceAsText => true,
            Self::Xml => Codec::from_path(&file.uri).is_none(),
            _ => TextInput::is_splittable(settings, file),
        })
    }

    /// Gives `each` the records of `split`, and counts them.
    pub fn read(self, task: &TaskContext, split: &InputSplit, mut each: impl Sink) -> Result<u64> {
        let (mut count, mut digits) = (0, itoa::Buffer::new());
        let mut each = |key: &[u8], value: &[u8]| {
            count += 1;
            each(key, value)
        };
        let mut at_offset =
            |offset: u64, value: &[u8]| each(digits.format(offset).as_bytes(), value);
        match self {
            Self::Text | Self::CombinedText => {
                TextInput.read(task, split, |line| at_offset(line.offset(), &line))
            }
            Self::NLine => NLineInput.read(task, split, |line| at_offset(line.offset(), &line)),
            Self::FixedLength => {
                let mut next = split.range.start;
                FixedLengthInput(0).read(task, split, |record| {
                    let offset = next.next_multiple_of(record.len() as u64);
                    next = offset + 1;
                    at_offset(offset, record)
                })
            }
            Self::KeyValue => KeyValueInput.read(task, split, |(key, value)| each(key, value)),
            Self::Sequence | Self::SequenceAsText => self.read_sequence(task, split, each),
            Self::Xml => {
                Marks::new(task.settings())?.read(task, split, |element| each(element, &[]))
            }
        }?;
        Ok(count)
    }

    fn read_sequence(
        self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl Sink,
    ) -> Result<()> {
        let (mut reader, uri) = (SequenceInput::open_raw(task, split)?, || &split.uri);
        let key_class = Writable::from_class(&reader.header().key_class).context(uri)?;
        let value_class = Writable::from_class(&reader.header().value_class).context(uri)?;
        let spell = |class: Writable, raw: &[u8], text: &mut Vec<u8>| {
            text.clear();
            match (self, class) {
                (Self::Sequence, Writable::Bytes) => class
                    .payload(raw)
                    .map(|bytes| text.extend_from_slice(bytes)),
                _ => class.write_text(raw, text),
            }
        };
        let (mut key_text, mut value_text) = (Vec::new(), Vec::new());
        while let Some((key, value)) = reader.next_record().context(uri)? {
            spell(key_class, key, &mut key_text).context(uri)?;
            spell(value_class, value, &mut value_text).context(uri)?;
            each(&key_text, &value_text)?;
        }
        Ok(())
    }
}
