//! Where a map's records go: grouped or sorted, combined, and spilled.

use std::collections::VecDeque;
use std::path::Path;

use protocol::jobs::Counter;
use protocol::{Context, Result, shuffle};

use super::grouping::Grouping;
use super::records::{self, Frames, Records};
use super::runs::RunWriter;
use super::sort_buffer::{Layout, SortBuffer};
use super::{Combiner, Order, Shuffle, Sink};
use crate::{TaskContext, keys};

/// With a combiner, hashing stops when nine keys in ten are new after this many records.
const COMBINED_TRIAL: u64 = 1 << 20;
/// With none it saves only sorting, so it stops when every other key is new after this many.
const PLAIN_TRIAL: u64 = 1 << 14;

/// Takes a map's output.
///
/// Records wait in `grouping` while their keys can be hashed and often repeat. Otherwise they wait
/// for the combiner in `uncombined`, or go straight to `output` if there is none.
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
        // With none, `grouping` has ended before `output` fills.
        let (budget, output_budget) = match combiner {
            Some(_) => (budget - budget / 8, budget / 8),
            None => (budget, budget),
        };
        let mut collector = Self {
            grouping: None,
            uncombined: None,
            output: Output::create(task, SortBuffer::new(layout.clone(), output_budget)?, path)?,
            budget,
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

    /// Runs the combiner for the last time now, and leaves the caller to count the map's output.
    /// It suits a map in another process, whose records are not those that were collected.
    pub fn close_uncounted(&mut self) -> Result<()> {
        (self.records, self.bytes) = (0, 0);
        self.end_last_batch()
    }

    /// Writes what is still in memory, and completes the map's output.
    pub(crate) fn finish(mut self) -> Result<()> {
        self.end_last_batch()?;
        self.output
            .task
            .count(Counter::MAP_OUTPUT_RECORDS, self.records);
        self.output
            .task
            .count(Counter::MAP_OUTPUT_BYTES, self.bytes);
        self.output.finish()
    }

    fn end_last_batch(&mut self) -> Result<()> {
        if let Some(grouping) = &mut self.grouping {
            grouping.absorb()?;
        }
        self.end_batch()
    }

    /// Starts a new batch of waiting records.
    fn begin(&mut self, hashed: bool) -> Result<()> {
        if hashed {
            let in_place = self.combiner.as_ref().and_then(|it| it.in_place());
            self.grouping = Some(Grouping::new(in_place, self.budget)?);
        } else if self.combiner.is_some() {
            self.uncombined = Some(SortBuffer::new(self.layout.clone(), self.budget)?);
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
            self.end_batch()?;
        }
        Ok(())
    }

    #[inline(never)]
    fn absorb(&mut self) -> Result<()> {
        let Some(grouping) = &mut self.grouping else {
            return Ok(());
        };
        let has_room = grouping.absorb()?;
        let (trial, tenths_new) = match self.combiner {
            Some(_) => (COMBINED_TRIAL, 9),
            None => (PLAIN_TRIAL, 5),
        };
        let judged = !has_room || grouping.records() >= trial;
        let rarely_repeat = judged && grouping.distinct() * 10 > grouping.records() * tenths_new;
        if rarely_repeat
            && self.combiner.is_none()
            && has_room
            && grouping.records() < 2 * PLAIN_TRIAL
        {
            // So few records are not worth a run of their own in every reducer's merge.
            let mut tried = chained(grouping.drain(&self.layout)?);
            while tried.advance()? {
                self.output.push(tried.key(), tried.value())?;
            }
            drop(tried);
            self.grouping = None;
            return Ok(());
        }
        if !has_room || rarely_repeat {
            self.end_batch()?;
            self.begin(!rarely_repeat)?;
        }
        Ok(())
    }

    /// Passes the waiting records to the output, through the combiner if there is one.
    fn end_batch(&mut self) -> Result<()> {
        let (task, output) = (self.output.task.clone(), &mut self.output);
        if let Some(mut grouping) = self.grouping.take().filter(|it| it.records() > 0) {
            let (records, distinct, combined) =
                (grouping.records(), grouping.distinct(), grouping.combines());
            let runs = grouping.drain(&self.layout)?;
            match &mut self.combiner {
                None => output.file.spill(&task, runs, records)?,
                Some(_) if combined => {
                    task.count(Counter::COMBINE_INPUT_RECORDS, records);
                    task.count(Counter::COMBINE_OUTPUT_RECORDS, distinct);
                    output.file.spill(&task, runs, distinct)?;
                }
                Some(combiner) => output.push_combined(&mut **combiner, runs, records)?,
            }
        }
        if let (Some(buffer), Some(combiner)) = (&mut self.uncombined, &mut self.combiner)
            && let records @ 1.. = buffer.count()
        {
            output.push_combined(&mut **combiner, buffer.drain(), records)?;
        }
        Ok(())
    }
}

/// The records of `runs`, one run after another.
fn chained<'a>(runs: Vec<Box<dyn Frames + 'a>>) -> Records<'a> {
    let mut runs = VecDeque::from(runs);
    Records::new(Box::new(move |frame: &mut Vec<u8>| {
        while frame.is_empty()
            && let Some(run) = runs.front_mut()
        {
            run.fill(frame)?;
            runs.pop_front_if(|_| frame.is_empty());
        }
        Ok(())
    }))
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
        records: u64,
    ) -> Result<()> {
        let (task, mut written) = (self.task.clone(), 0);
        let combined = combiner.combine(&task, chained(runs), &mut |key, value| {
            written += 1;
            self.push(key, value)
        });
        task.count(Counter::COMBINE_INPUT_RECORDS, records);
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
