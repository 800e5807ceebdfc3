//! Hadoop's `TextOutputFormat`.

use protocol::Result;

use super::{OutputFile, OutputFormat, RecordWriter, output_codec};
use crate::writable::Class;
use crate::{TaskContext, Writable, keys};

/// Writes a line for each record: the key, a tab and the value. A key or value of `()` is left out
/// with the tab.
#[derive(Clone, Copy, Debug)]
pub struct TextOutput;

struct TextWriter {
    file: OutputFile,
    separator: Vec<u8>,
    trailing_separator: bool,
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> OutputFormat<K, V> for TextOutput {
    fn create(&self, task: &TaskContext, name: &str) -> Result<Box<dyn RecordWriter<K, V>>> {
        let settings = task.settings();
        Ok(Box::new(TextWriter {
            separator: settings.get(keys::OUTPUT_SEPARATOR).unwrap_or("\t").into(),
            trailing_separator: settings.flag_or(keys::TRAILING_SEPARATOR, true)?,
            file: OutputFile::create(task, name, output_codec(settings)?)?,
        }))
    }
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> RecordWriter<K, V> for TextWriter {
    fn write(&mut self, key: &K, value: &V) -> Result<()> {
        let (has_key, has_value) = (K::CLASS != Class::Null, V::CLASS != Class::Null);
        self.file.append(|line| {
            key.write_text(line);
            let key_end = line.len();
            match &self.separator[..] {
                _ if !(has_key && has_value) => {}
                &[byte] => line.push(byte),
                separator => line.extend_from_slice(separator),
            }
            let value_start = line.len();
            value.write_text(line);
            if !self.trailing_separator && line.len() == value_start {
                line.truncate(key_end);
            }
            if has_key || has_value {
                line.push(b'\n');
            }
        })
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.file.close()
    }
}
