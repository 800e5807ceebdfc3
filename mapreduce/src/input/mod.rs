//! How a job's input becomes splits, and a split records.

mod binary;
mod csv;
mod packing;
mod parse;
mod planner;
mod rows;
mod sequence;
mod split;
mod text;

use protocol::Result;

pub use binary::{FixedLengthInput, WholeFileInput};
pub use csv::{CsvInput, Row};
pub(crate) use packing::pack;
pub use parse::parse;
pub(crate) use planner::split_commas;
pub use planner::{InputFile, Planner};
pub use rows::Rows;
pub use sequence::SequenceInput;
pub use split::{InputSplit, SplitReader};
pub use text::{KeyValueInput, NLineInput, TextInput, TextRuns};

use crate::TaskContext;

/// A way to read records. The splits of an input must give each record once.
pub trait InputFormat: Send + Sync + 'static {
    /// What the mapper is given. It may borrow from the format's buffer.
    type Record<'a>;

    /// Cuts the input into a split for each map. By default each file is one split, which is right
    /// for any format; [`Planner::split_files`] also cuts them by block.
    fn splits(&self, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        planner.split_files(|_| false)
    }

    /// Calls `each` with every record of `split`, and stops at its first error.
    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()>;

    /// The record's bytes and those that follow it in memory, if the format has them. Keys that the
    /// mapper cuts from there are quicker to hash.
    #[inline(always)]
    fn surroundings<'a>(_record: &Self::Record<'a>) -> &'a [u8] {
        &[]
    }

    /// How much the record adds to the counter `Map input records`.
    #[inline(always)]
    fn count(_record: &Self::Record<'_>) -> u64 {
        1
    }
}

/// The start of `text`, in a form that is safe on a terminal.
fn quoted(text: &[u8]) -> String {
    const SHOWN_BYTES: usize = 200;
    let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
    let more = if text.len() > SHOWN_BYTES { "..." } else { "" };
    format!("{shown:?}{more}")
}
