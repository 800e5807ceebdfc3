//! Jobs built from typed mappers and reducers.

mod builder;
mod emitter;
mod fold;
mod mapper;
mod reducer;

use std::any::Any;
use std::process::ExitCode;
use std::sync::Arc;

use protocol::jobs::Counter;
use protocol::{Result, Settings};

pub use builder::{JobBuilder, job};
pub use emitter::Emitter;
use emitter::Target;
pub use fold::{Fold, Sum};
pub use mapper::Mapper;
pub use reducer::{Identity, Reducer, Values};

use crate::engine::{Collector, Records, Shuffle};
use crate::input::{InputSplit, Planner};
use crate::output::{OutputFormat, Parts, TextOutput};
use crate::{JobDefinition, TaskContext, Writable};

/// A whole job, which writes keys `K` and values `V`. [`job()`] starts one.
#[must_use]
pub struct Job<K: ?Sized, V: ?Sized> {
    steps: Box<dyn Steps<K, V>>,
    format: Arc<dyn OutputFormat<K, V>>,
    name: String,
    inputs: usize,
    reduces: bool,
    totally_ordered: bool,
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> Job<K, V> {
    fn new<MK, MV>(
        maps: JobBuilder<MK, MV>,
        reducer: impl Reducer<MK, MV, K, V>,
        reduces: bool,
    ) -> Self
    where
        MK: Writable + ?Sized,
        MV: Writable + ?Sized,
    {
        Self {
            name: maps.name.clone(),
            inputs: maps.inputs.len(),
            totally_ordered: maps.partitioner.is_none(),
            reduces,
            steps: Box::new((maps, reducer)),
            format: Arc::new(TextOutput),
        }
    }

    /// Writes the output in `format`, in place of text.
    pub fn output(mut self, format: impl OutputFormat<K, V>) -> Self {
        self.format = Arc::new(format);
        self
    }

    /// The `main` of a program that is this one job, and takes `IN… OUT`.
    pub fn main(&self) -> ExitCode {
        crate::main(&[self], |driver| driver.in_to_out(self)?.run().map(drop))
    }
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> JobDefinition for Job<K, V> {
    fn name(&self) -> &str {
        &self.name
    }

    fn inputs(&self) -> usize {
        self.inputs
    }

    fn reduces(&self) -> bool {
        self.reduces
    }

    fn is_totally_ordered(&self) -> bool {
        self.totally_ordered
    }

    fn packs_small_files(&self) -> bool {
        true
    }

    fn splits(&self, input: usize, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        self.steps.splits(input, planner)
    }

    fn shuffle(&self, settings: &Settings) -> Result<Shuffle> {
        self.steps.shuffle(settings)
    }

    fn map(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        collector: Option<&mut Collector>,
    ) -> Result<()> {
        self.steps.map(task, split, collector, &self.format)
    }

    fn reduce(&self, task: &TaskContext, records: Records<'_>) -> Result<()> {
        let written = write_parts(task, &self.format, |out| {
            self.steps.reduce(task, records, out)
        })?;
        task.count(Counter::REDUCE_OUTPUT_RECORDS, written);
        Ok(())
    }
}

/// A job's mappers and reducer, with the types between them hidden.
trait Steps<K: ?Sized, V: ?Sized>: Send + Sync {
    fn splits(&self, input: usize, planner: &Planner<'_>) -> Result<Vec<InputSplit>>;

    fn shuffle(&self, settings: &Settings) -> Result<Shuffle>;

    fn map(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        collector: Option<&mut Collector>,
        format: &dyn Any,
    ) -> Result<()>;

    fn reduce(
        &self,
        task: &TaskContext,
        records: Records<'_>,
        out: &mut Emitter<'_, K, V>,
    ) -> Result<()>;
}

impl<MK, MV, K: ?Sized, V: ?Sized, R> Steps<K, V> for (JobBuilder<MK, MV>, R)
where
    MK: Writable + ?Sized,
    MV: Writable + ?Sized,
    R: Reducer<MK, MV, K, V>,
{
    fn splits(&self, input: usize, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        self.0.input(input)?.splits(planner)
    }

    fn shuffle(&self, settings: &Settings) -> Result<Shuffle> {
        self.0.shuffle(settings)
    }

    fn map(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        collector: Option<&mut Collector>,
        format: &dyn Any,
    ) -> Result<()> {
        let step = self.0.input(split.input())?;
        if let Some(collector) = collector {
            let mut scratch = Default::default();
            return step.run(
                task,
                split,
                &mut Emitter::new(Target::Shuffle(collector), task, &mut scratch),
            );
        }
        // A job run with no reducers writes what its maps write, as text if that has other types.
        let text: Arc<dyn OutputFormat<MK, MV>> = Arc::new(TextOutput);
        let written = write_parts(task, format.downcast_ref().unwrap_or(&text), |out| {
            step.run(task, split, out)
        })?;
        task.count(Counter::MAP_OUTPUT_RECORDS, written);
        Ok(())
    }

    fn reduce(
        &self,
        task: &TaskContext,
        records: Records<'_>,
        out: &mut Emitter<'_, K, V>,
    ) -> Result<()> {
        let tally = reducer::reduce_all(self.1.clone(), task, records, self.0.grouping(), out)?;
        task.count(Counter::REDUCE_INPUT_GROUPS, tally.groups);
        task.count(Counter::REDUCE_INPUT_RECORDS, tally.records);
        Ok(())
    }
}

/// Gives `step` an emitter into the task's part files, and counts what reached the main one.
fn write_parts<K: Writable + ?Sized, V: Writable + ?Sized>(
    task: &TaskContext,
    format: &Arc<dyn OutputFormat<K, V>>,
    step: impl FnOnce(&mut Emitter<'_, K, V>) -> Result<()>,
) -> Result<u64> {
    let name = crate::output::part_name(task, "part");
    let (mut parts, mut scratch) = (
        Parts::open(task, Arc::clone(format), name)?,
        Default::default(),
    );
    step(&mut Emitter::new(
        Target::Output(&mut parts),
        task,
        &mut scratch,
    ))?;
    parts.close()
}
