//! A job as the engine sees it.

use protocol::{Result, Settings};

use crate::TaskContext;
use crate::engine::{Collector, Records, Shuffle};
use crate::input::{InputSplit, Planner};

/// The code of a job, over plain bytes. [`crate::Job`] implements it from typed parts, and Streaming
/// from commands.
///
/// The driver and every worker build the same definition. What differs from one run to the next
/// travels in the settings.
pub trait JobDefinition: Sync {
    /// A name that no other job of the program has.
    fn name(&self) -> &str;

    /// How many inputs have a mapper of their own.
    fn inputs(&self) -> usize {
        1
    }

    /// Whether the job can have reducers.
    fn reduces(&self) -> bool {
        true
    }

    /// Whether the driver must sample keys, for partitions that follow one another in order.
    fn is_totally_ordered(&self) -> bool {
        false
    }

    /// Whether one map may take several small files, in a call of [`Self::map`] for each.
    fn packs_small_files(&self) -> bool {
        false
    }

    /// Cuts one input into a split for each map.
    fn splits(&self, input: usize, planner: &Planner<'_>) -> Result<Vec<InputSplit>>;

    /// Runs first in each attempt, before a reducer waits for the maps.
    fn prepare(&self, _task: &TaskContext) -> Result<()> {
        Ok(())
    }

    /// How records travel to the reducers.
    fn shuffle(&self, settings: &Settings) -> Result<Shuffle>;

    /// Maps a split into `collector`, or into the job's output if there are no reducers. It counts
    /// the records that it reads, and those that it writes to the job's output.
    fn map(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        collector: Option<&mut Collector>,
    ) -> Result<()>;

    /// Reduces a partition into the job's output. It counts the records and groups that it reads,
    /// and the records that it writes.
    fn reduce(&self, task: &TaskContext, records: Records<'_>) -> Result<()>;
}
