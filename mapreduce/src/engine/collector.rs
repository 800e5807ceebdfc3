//! Where a map's records go: grouped or sorted, combined, and spilled.

use std::path::Path;

use protocol::jobs::Counter;
use protocol::{Context, Result, shuffle};

use super::grouping::Grouping;
use super::records::{self, Frames, Records};
use super::runs::RunWriter;
use super::sort_buffer::{Layout, SortBuffer};
use super::{Combiner, Order, Shuffle, Sink};
use crate::{TaskContext, keys};

/// Hashing stops when, after this many records, nearly every key is new.
const TRIAL_RECORDS: u64 = 1 << 20;

/// Takes a map's output.
///
/// With no combiner, records go straight to `output`. With one, they wait for it in `grouping`, or
/// in `uncombined` if keys cannot be hashed or rarely repeat.
pub struct Collector {
    grouping: Option<Grouping>,
    uncombined: Option<SortBuffer>,
    combiner: Option<Box<dyn Combiner>>,
    output: Output,
    layout: Layout,
    /// The budget of `grouping` or `uncombined`.
    budget: usize,
    records: u64,
    bytes: u64,
}

impl Collector {
    pub(crate) fn create(task: &TaskContext, shuffle: Shuffle, path: &Path) -> Result<Self> {
        let settings = task.settings();
        let budget = super::budget(settings)?;
        let layout = Layout {
            partitioner: shuffle.partitioner,
            partitions: task.reducers(),
            order: shuffle.order,
            reversed: settings.flag_or(keys::REVERSE_VALUES, false)?,
        };
        let skip = settings.flag_or(keys::SKIP_COMBINER, false)?;
        let mut combiner = shuffle.combiner.filter(|_| !skip);
        if settings.flag_or(keys::REPEAT_COMBINER, false)? {
            combiner = combiner.map(|combiner| Box::new(Twice(combiner)) as _);
        }
        // What a combiner writes is small, so what it reads gets most of the budget.
        let output_budget = if combiner.is_some() {
            budget / 8
        } else {
            budget
        };
        let mut collector = Self {
            grouping: None,
            uncombined: None,
            output: Output::create(task, SortBuffer::new(layout.clone(), output_budget)?, path)?,
            budget: budget - output_budget,
            records: 0,
            bytes: 0,
            combiner,
            layout,
        };
        collector
            .begin(matches!(collector.layout.order, Order::Bytes) && !collector.layout.reversed)?;
        Ok(collector)
    }

    /// Takes one record.
    #[inline(always)]
    pub fn collect(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.collect_from(&[], key, value)
    }

    /// Takes one record whose key may be a part of `input`, which is quicker: the key's prefix is
    /// then one load, with no branch on its length.
    #[inline(always)]
    pub fn collect_from(&mut self, input: &[u8], key: &[u8], value: &[u8]) -> Result<()> {
        self.records += 1;
        self.bytes += (key.len() + value.len()) as u64;
        let Some(grouping) = &mut self.grouping else {
            return self.collect_unhashed(key, value);
        };
        let offset = key.as_ptr().addr().wrapping_sub(input.as_ptr().addr());
        let window = input
            .get(offset..)
            .filter(|window| window.len() >= 16)
            .unwrap_or(key);
        if grouping.push(key, window, value)? {
            self.absorb()?;
        }
        Ok(())
    }

    /// Writes what is still in memory, and completes the map's output.
    pub(crate) fn finish(mut self) -> Result<()> {
        if let Some(grouping) = &mut self.grouping {
            grouping.absorb()?;
        }
        self.combine()?;
        self.output
            .task
            .count(Counter::MAP_OUTPUT_RECORDS, self.records);
        self.output
            .task
            .count(Counter::MAP_OUTPUT_BYTES, self.bytes);
        self.output.finish()
    }

    /// Starts a new batch for the combiner.
    fn begin(&mut self, hashed: bool) -> Result<()> {
        match &self.combiner {
            Some(combiner) if hashed => {
                self.grouping = Some(Grouping::new(combiner.in_place(), self.budget)?)
            }
            Some(_) => self.uncombined = Some(SortBuffer::new(self.layout.clone(), self.budget)?),
            None => {}
        }
        Ok(())
    }

    #[inline(never)]
    fn collect_unhashed(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let Some(buffer) = &mut self.uncombined else {
            return self.output.push(key, value);
        };
        buffer.push(key, value)?;
        if buffer.is_full() {
            self.combine()?;
        }
        Ok(())
    }

    #[inline(never)]
    fn absorb(&mut self) -> Result<()> {
        let Some(grouping) = &mut self.grouping else {
            return Ok(());
        };
        let has_room = grouping.absorb()?;
        let judged = !has_room || grouping.records() >= TRIAL_RECORDS;
        let rarely_repeat = judged && grouping.distinct() > grouping.records() / 10 * 9;
        if !has_room || rarely_repeat {
            self.combine()?;
            self.begin(!rarely_repeat)?;
        }
        Ok(())
    }

    /// Passes the waiting records through the combiner to the output.
    fn combine(&mut self) -> Result<()> {
        let (Some(combiner), output) = (&mut self.combiner, &mut self.output) else {
            return Ok(());
        };
        if let Some(mut grouping) = self
            .grouping
            .take()
            .filter(|grouping| grouping.records() > 0)
        {
            let (records, distinct) = (grouping.records(), grouping.distinct());
            output.task.count(Counter::COMBINE_INPUT_RECORDS, records);
            if grouping.combines() {
                output.task.count(Counter::COMBINE_OUTPUT_RECORDS, distinct);
                output
                    .file
                    .spill(&output.task, grouping.drain(&self.layout)?, distinct)?;
            } else {
                output.push_combined(&mut **combiner, grouping.drain(&self.layout)?)?;
            }
        }
        if let Some(buffer) = self.uncombined.as_mut().filter(|buffer| buffer.count() > 0) {
            output
                .task
                .count(Counter::COMBINE_INPUT_RECORDS, buffer.count());
            output.push_combined(&mut **combiner, buffer.drain())?;
        }
        Ok(())
    }
}

/// Runs a combiner on its own output too, as Hadoop may.
struct Twice(Box<dyn Combiner>);

impl Combiner for Twice {
    fn combine(
        &mut self,
        task: &TaskContext,
        batch: Records<'_>,
        out: &mut Sink<'_>,
    ) -> Result<()> {
        let mut once = Vec::new();
        self.0.combine(task, batch, &mut |key, value| {
            records::append(&mut once, key, value);
            Ok(())
        })?;
        let again = move |frame: &mut Vec<u8>| {
            *frame = std::mem::take(&mut once);
            Ok(())
        };
        self.0.combine(task, Records::new(Box::new(again)), out)
    }
}

/// Records that are final: they are only sorted and spilled.
struct Output {
    task: TaskContext,
    buffer: SortBuffer,
    file: SpillFile,
}

impl Output {
    fn create(task: &TaskContext, buffer: SortBuffer, path: &Path) -> Result<Self> {
        let mut writer = RunWriter::create(path)?;
        writer.write(&shuffle::HEADER)?;
        Ok(Self {
            task: task.clone(),
            buffer,
            file: SpillFile {
                writer,
                ends: Vec::new(),
            },
        })
    }

    #[inline]
    fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.buffer.push(key, value)?;
        if self.buffer.is_full() {
            self.spill()?;
        }
        Ok(())
    }

    fn push_combined(
        &mut self,
        combiner: &mut dyn Combiner,
        runs: Vec<Box<dyn Frames + '_>>,
    ) -> Result<()> {
        let mut runs = std::collections::VecDeque::from(runs);
        let batch = Records::new(Box::new(move |frame: &mut Vec<u8>| {
            while frame.is_empty()
                && let Some(run) = runs.front_mut()
            {
                run.fill(frame)?;
                runs.pop_front_if(|_| frame.is_empty());
            }
            Ok(())
        }));
        let (task, mut written) = (self.task.clone(), 0);
        let combined = combiner.combine(&task, batch, &mut |key, value| {
            written += 1;
            self.push(key, value)
        });
        task.count(Counter::COMBINE_OUTPUT_RECORDS, written);
        combined.context(|| "in the combiner")
    }

    fn spill(&mut self) -> Result<()> {
        let records = self.buffer.count();
        self.file.spill(&self.task, self.buffer.drain(), records)
    }

    fn finish(mut self) -> Result<()> {
        if self.buffer.count() > 0 {
            self.spill()?;
        }
        let SpillFile { mut writer, ends } = self.file;
        self.task
            .count(Counter::MAP_OUTPUT_MATERIALIZED_BYTES, writer.length());
        writer.write(&shuffle::trailer(&ends, self.task.reducers()))?;
        writer.flush()
    }
}

/// A map's output file. Its spills are never merged here: the reducer merges them with every other
/// map's, which saves a pass over the data.
struct SpillFile {
    writer: RunWriter,
    ends: Vec<u64>,
}

impl SpillFile {
    fn spill(
        &mut self,
        task: &TaskContext,
        runs: Vec<Box<dyn Frames + '_>>,
        records: u64,
    ) -> Result<()> {
        task.count(Counter::SPILLED_RECORDS, records);
        for mut run in runs {
            self.ends.push(self.writer.write_run(&mut *run)?.end);
            task.progress();
        }
        Ok(())
    }
}
