//! Input for a job that makes up its own data.

use std::num::NonZeroU64;
use std::ops::Range;

use protocol::Result;

use super::planner::check_count;
use super::{InputFormat, InputSplit, Planner};
use crate::{TaskContext, keys};

/// Shares row numbers out among `mapreduce.job.maps` maps, and reads no file. A record is a row's
/// number. The field names the setting that says how many rows there are.
#[derive(Clone, Copy, Debug)]
pub struct Rows(pub &'static str);

impl InputFormat for Rows {
    type Record<'a> = u64;

    fn splits(&self, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        let settings = planner.settings();
        settings.require(self.0)?;
        let rows: u64 = settings.parse_or(self.0, 0)?;
        let maps = settings
            .parse_or(keys::MAPS, const { NonZeroU64::new(2).unwrap() })?
            .get();
        check_count(maps)?;
        let edge = |map: u64| (u128::from(rows) * u128::from(map)).div_ceil(maps.into()) as u64;
        Ok((0..maps)
            .map(|map| InputSplit::new(String::new(), edge(map)..edge(map + 1), rows))
            .collect())
    }

    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        const BATCH: u64 = 1 << 16;
        let Range { start, end } = split.range;
        for first in (start..end).step_by(BATCH as usize) {
            task.set_fraction((first - start) as f32 / split.length() as f32);
            (first..end.min(first.saturating_add(BATCH))).try_for_each(&mut each)?;
        }
        Ok(())
    }
}
