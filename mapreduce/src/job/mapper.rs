//! The map step.

use protocol::Result;
use protocol::jobs::Counter;

use super::Emitter;
use crate::input::{InputFormat, InputSplit, Planner};
use crate::{TaskContext, Writable};

/// Turns each record of the format `F` into keys `K` and values `V`.
///
/// A function with the signature of [`Self::map`] is a mapper. Each split gets its own clone.
pub trait Mapper<F: InputFormat, K: ?Sized, V: ?Sized>: Clone + Send + Sync + 'static {
    /// Runs before the first record.
    fn setup(&mut self, _task: &TaskContext) -> Result<()> {
        Ok(())
    }

    /// Maps one record.
    fn map(&mut self, record: F::Record<'_>, out: &mut Emitter<'_, K, V>) -> Result<()>;

    /// Runs after the last record.
    fn cleanup(&mut self, _out: &mut Emitter<'_, K, V>) -> Result<()> {
        Ok(())
    }
}

impl<F: InputFormat, K: ?Sized, V: ?Sized, T> Mapper<F, K, V> for T
where
    T: Fn(F::Record<'_>, &mut Emitter<'_, K, V>) -> Result<()> + Clone + Send + Sync + 'static,
{
    #[inline(always)]
    fn map(&mut self, record: F::Record<'_>, out: &mut Emitter<'_, K, V>) -> Result<()> {
        self(record, out)
    }
}

/// A format with its mapper. The pair is compiled together, so no call between them is indirect.
pub(super) trait MapStep<K: ?Sized, V: ?Sized>: Send + Sync {
    fn splits(&self, planner: &Planner<'_>) -> Result<Vec<InputSplit>>;

    fn run(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        out: &mut Emitter<'_, K, V>,
    ) -> Result<()>;
}

impl<F: InputFormat, K: Writable + ?Sized, V: Writable + ?Sized, M: Mapper<F, K, V>> MapStep<K, V>
    for (F, M)
{
    fn splits(&self, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        self.0.splits(planner)
    }

    fn run(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        out: &mut Emitter<'_, K, V>,
    ) -> Result<()> {
        let (mut mapper, mut records) = (self.1.clone(), 0);
        mapper.setup(task)?;
        let read = self.0.read(task, split, |record| {
            records += F::count(&record);
            task.progress();
            let input = F::surroundings(&record);
            mapper.map(record, &mut out.beside(input))
        });
        task.count(Counter::MAP_INPUT_RECORDS, records);
        read?;
        mapper.cleanup(out)
    }
}
