//! How a job's records become part files.

mod file;
mod parts;
mod sequence;
mod text;

use protocol::Result;

pub use file::{OutputFile, output_codec};
pub use parts::{Parts, part_name};
pub use sequence::SequenceOutput;
pub use text::TextOutput;

use crate::TaskContext;

/// A way to write keys `K` and values `V` to a file.
pub trait OutputFormat<K: ?Sized, V: ?Sized>: Send + Sync + 'static {
    /// Starts the file called `name`, usually through [`OutputFile::create`].
    fn create(&self, task: &TaskContext, name: &str) -> Result<Box<dyn RecordWriter<K, V>>>;
}

/// One output file.
pub trait RecordWriter<K: ?Sized, V: ?Sized> {
    /// Adds a record.
    fn write(&mut self, key: &K, value: &V) -> Result<()>;

    /// Finishes the file.
    fn close(self: Box<Self>) -> Result<()>;
}

/// The format that writes nothing, for a job whose result is its counters.
#[derive(Clone, Copy, Debug)]
pub struct NullOutput;

impl<K: ?Sized, V: ?Sized> OutputFormat<K, V> for NullOutput {
    fn create(&self, _: &TaskContext, _: &str) -> Result<Box<dyn RecordWriter<K, V>>> {
        Ok(Box::new(Self))
    }
}

impl<K: ?Sized, V: ?Sized> RecordWriter<K, V> for NullOutput {
    fn write(&mut self, _: &K, _: &V) -> Result<()> {
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
