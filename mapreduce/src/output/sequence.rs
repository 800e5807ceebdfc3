//! Hadoop's `SequenceFileOutputFormat`.

use formats::sequence::{Compression, Header, Writer};
use protocol::{Error, Result, Settings};

use super::{OutputFile, OutputFormat, RecordWriter, output_codec};
use crate::writable::Class;
use crate::{TaskContext, Writable, keys};

/// Writes SequenceFiles, which Hadoop and [`crate::input::SequenceInput`] read. It keeps types
/// between the jobs of a chain.
#[derive(Clone, Copy, Debug)]
pub struct SequenceOutput;

struct SequenceWriter {
    writer: Writer<OutputFile>,
    classes: (Class, Class),
    /// The record being written, as Java serializes it.
    serialized: [Vec<u8>; 2],
    payload: Vec<u8>,
}

impl SequenceOutput {
    /// Starts a file whose `classes` are known only at run time. [`Writable::to_java`] must give their
    /// bytes.
    pub fn create_as<K: Writable + ?Sized, V: Writable + ?Sized>(
        task: &TaskContext,
        name: &str,
        classes: (Class, Class),
    ) -> Result<Box<dyn RecordWriter<K, V>>> {
        Ok(Box::new(SequenceWriter {
            writer: Self::create_raw(task, name, classes.0, classes.1)?,
            classes,
            serialized: Default::default(),
            payload: Vec::new(),
        }))
    }

    /// Starts a file of records that the caller serializes, in classes chosen at run time.
    pub fn create_raw(
        task: &TaskContext,
        name: &str,
        key: Class,
        value: Class,
    ) -> Result<Writer<OutputFile>> {
        let header = Header::new(key, value, compression(task.settings())?);
        Ok(Writer::new(OutputFile::create(task, name, None)?, header))
    }
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> OutputFormat<K, V> for SequenceOutput {
    fn create(&self, task: &TaskContext, name: &str) -> Result<Box<dyn RecordWriter<K, V>>> {
        Self::create_as(task, name, (K::CLASS, V::CLASS))
    }
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> RecordWriter<K, V> for SequenceWriter {
    fn write(&mut self, key: &K, value: &V) -> Result<()> {
        let [raw_key, raw_value] = &mut self.serialized;
        serialize(self.classes.0, key, &mut self.payload, raw_key);
        serialize(self.classes.1, value, &mut self.payload, raw_value);
        Ok(self.writer.append(raw_key, raw_value)?)
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.writer.finish()?.close()
    }
}

fn serialize<T: Writable + ?Sized>(
    class: Class,
    value: &T,
    payload: &mut Vec<u8>,
    out: &mut Vec<u8>,
) {
    payload.clear();
    out.clear();
    value.to_java(payload);
    class.serialize(payload, out);
}

fn compression(settings: &Settings) -> Result<Compression> {
    let kind = settings.get(keys::COMPRESS_TYPE).unwrap_or("RECORD");
    match (output_codec(settings)?, &*kind.trim().to_uppercase()) {
        (None, _) | (_, "NONE") => Ok(Compression::None),
        (Some(codec), "RECORD") => Ok(Compression::Record(codec)),
        (Some(codec), "BLOCK") => Ok(Compression::Block(codec)),
        _ => Err(Error::invalid(format!(
            "{}={kind}: expected RECORD, BLOCK or NONE",
            keys::COMPRESS_TYPE
        ))),
    }
}
