//! The part files of one task: its own, and the named ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use protocol::{Error, Result};

use super::{OutputFormat, RecordWriter};
use crate::{TaskContext, keys};

/// Each open file holds buffers and a datanode's thread.
const MAX_NAMED_OUTPUTS: usize = 1000;

/// The name of this task's file for `base`, such as `part-r-00000`.
pub fn part_name(task: &TaskContext, base: &str) -> String {
    format!(
        "{base}-{}-{:05}",
        task.attempt().task.kind.letter(),
        task.index()
    )
}

/// The files that one task writes.
pub struct Parts<K: ?Sized, V: ?Sized> {
    task: TaskContext,
    format: Arc<dyn OutputFormat<K, V>>,
    name: String,
    main: Option<Box<dyn RecordWriter<K, V>>>,
    named: BTreeMap<String, Box<dyn RecordWriter<K, V>>>,
    written: u64,
}

impl<K: ?Sized + 'static, V: ?Sized + 'static> Parts<K, V> {
    /// Starts the task's output, whose main file is called `name`.
    pub fn open(
        task: &TaskContext,
        format: Arc<dyn OutputFormat<K, V>>,
        name: String,
    ) -> Result<Self> {
        let lazy =
            task.output_dir().is_none() || task.settings().flag_or(keys::LAZY_OUTPUT, false)?;
        let main = if lazy {
            None
        } else {
            Some(format.create(task, &name)?)
        };
        Ok(Self {
            task: task.clone(),
            format,
            name,
            main,
            named: BTreeMap::new(),
            written: 0,
        })
    }

    /// Writes to the main file.
    #[inline]
    pub fn write(&mut self, key: &K, value: &V) -> Result<()> {
        self.written += 1;
        match &mut self.main {
            Some(main) => main.write(key, value),
            None => self
                .main
                .insert(self.format.create(&self.task, &self.name)?)
                .write(key, value),
        }
    }

    /// Writes to the file that `base` begins.
    pub fn write_named(&mut self, base: &str, key: &K, value: &V) -> Result<()> {
        if let Some(writer) = self.named.get_mut(base) {
            return writer.write(key, value);
        }
        if self.named.len() == MAX_NAMED_OUTPUTS {
            return Err(Error::invalid(format!(
                "a task may write at most {MAX_NAMED_OUTPUTS} named outputs"
            )));
        }
        let writer = self
            .format
            .create(&self.task, &part_name(&self.task, base))?;
        self.named
            .entry(base.to_owned())
            .or_insert(writer)
            .write(key, value)
    }

    /// Finishes every file, and says how many records the main one has.
    pub fn close(self) -> Result<u64> {
        self.main
            .into_iter()
            .chain(self.named.into_values())
            .try_for_each(RecordWriter::close)?;
        Ok(self.written)
    }
}
