//! Streaming's tasks.

use std::sync::Arc;

use mapreduce::engine::{self, Collector, Combiner, Order, Records, Shuffle, partition_of};
use mapreduce::input::{InputSplit, Planner};
use mapreduce::{Counter, JobDefinition, TaskContext, TextInput};
use memchr::{memchr, memchr_iter};
use protocol::{Result, Settings};

use crate::aggregate::Total;
use crate::child::Child;
use crate::input::Input;
use crate::plan::{Plan, Step};
use crate::shuffle::ShuffleKeys;
use crate::{LineSink, Sink};

/// Every Streaming job. The settings say which.
#[derive(Clone, Copy, Debug)]
pub struct StreamJob;

impl JobDefinition for StreamJob {
    fn name(&self) -> &str {
        "streamjob"
    }

    fn splits(&self, _: usize, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        Input::new(planner.settings())?.splits(planner)
    }

    fn shuffle(&self, settings: &Settings) -> Result<Shuffle> {
        let Plan {
            combiner,
            shuffle_keys: keys,
            ..
        } = Plan::new(settings)?;
        Ok(Shuffle {
            combiner: combiner.map(|step| {
                Box::new(Combining {
                    step,
                    keys: keys.clone(),
                }) as _
            }),
            partitioner: Arc::new(move |key, partitions| {
                Ok(partition_of(keys.hash(key), partitions))
            }),
            order: Order::Bytes,
        })
    }

    fn map(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        collector: Option<&mut Collector>,
    ) -> Result<()> {
        let plan = Plan::new(task.settings())?;
        if let Some(collector) = collector {
            let mut scratch = Vec::new();
            return map(
                &plan,
                task,
                split,
                #[inline(always)]
                |line: &[u8], key: &[u8], value: &[u8]| {
                    collector.collect_from(line, plan.shuffle_keys.encode(key, &mut scratch), value)
                },
            );
        }
        let mut part = plan.output.open(task)?;
        map(&plan, task, split, |_, key, value| part.write(key, value))?;
        task.count(Counter::MAP_OUTPUT_RECORDS, part.close()?);
        Ok(())
    }

    fn reduce(&self, task: &TaskContext, mut records: Records<'_>) -> Result<()> {
        let plan = Plan::new(task.settings())?;
        let mut part = plan.output.open(task)?;
        let groups = reduce(
            &plan.reducer,
            Role::Reducer,
            &plan.shuffle_keys,
            task,
            &mut records,
            |key, value| part.write(key, value),
        )?;
        task.count(Counter::REDUCE_INPUT_GROUPS, groups);
        task.count(Counter::REDUCE_INPUT_RECORDS, records.count());
        task.count(Counter::REDUCE_OUTPUT_RECORDS, part.close()?);
        Ok(())
    }
}

struct Combining {
    step: Step,
    keys: ShuffleKeys,
}

impl Combiner for Combining {
    fn combine(
        &mut self,
        task: &TaskContext,
        mut batch: Records<'_>,
        out: &mut engine::Sink<'_>,
    ) -> Result<()> {
        let mut scratch = Vec::new();
        reduce(
            &self.step,
            Role::Combiner,
            &self.keys,
            task,
            &mut batch,
            |key, value| out(self.keys.encode(key, &mut scratch), value),
        )
        .map(drop)
    }
}

fn map(plan: &Plan, task: &TaskContext, split: &InputSplit, mut out: impl LineSink) -> Result<()> {
    let Step::Pipe(command, framing) = &plan.mapper else {
        task.count(
            Counter::MAP_INPUT_RECORDS,
            plan.input
                .read(task, split, |key, value| out(&[], key, value))?,
        );
        return Ok(());
    };
    let mut child = Child::start(task, command, framing, out)?;
    let mut records = 0;
    if plan.input == Input::Text
        && framing.shows == (false, true)
        && TextInput::reads_plain_lines(task.settings())
    {
        TextInput::read_runs(task, split, |mut lines| {
            // Lines that all end in LF are already what the mapper is due.
            let bytes = lines.as_bytes();
            if bytes.ends_with(b"\n") && memchr(b'\r', bytes).is_none() {
                records += memchr_iter(b'\n', bytes).count() as u64;
                return child.write_lines(bytes);
            }
            lines.try_for_each(|line| {
                records += 1;
                child.write(&[], &line)
            })
        })?;
    } else {
        records = plan
            .input
            .read(task, split, |key, value| child.write(key, value))?;
    }
    task.count(Counter::MAP_INPUT_RECORDS, records);
    child.finish()
}

#[derive(Clone, Copy)]
enum Role {
    Combiner,
    Reducer,
}

/// Passes sorted `records` through `step`, and counts their different keys.
fn reduce(
    step: &Step,
    role: Role,
    keys: &ShuffleKeys,
    task: &TaskContext,
    records: &mut Records<'_>,
    mut out: impl Sink,
) -> Result<u64> {
    let mut sorted = Sorted {
        records,
        keys,
        key: Vec::new(),
        groups: 0,
    };
    let any = sorted.advance()?;
    match step {
        Step::Pipe(command, framing) if !any => {
            let discard = |_: &[u8], _: &[u8], _: &[u8]| {
                task.warn("A reducer had no input, so its output is discarded, as in Hadoop");
                Ok(())
            };
            Child::start(task, command, framing, discard)?.finish()?;
        }
        _ if !any => {}
        Step::Pipe(command, framing) => {
            let mut child = Child::start(task, command, framing, |_, key, value| out(key, value))?;
            sorted.for_each(|key, value| child.write(key, value))?;
            child.finish()?;
        }
        Step::Identity => sorted.for_each(out)?,
        Step::Aggregate => {
            let (mut key, mut more) = (Vec::new(), true);
            while more {
                sorted.key().clone_into(&mut key);
                let (mut total, group) = (Total::for_key(&key)?, sorted.groups);
                while more && sorted.groups == group {
                    total.add(&key, sorted.records.value())?;
                    more = sorted.advance()?;
                }
                match role {
                    Role::Combiner => total.write_partial(&key, &mut out)?,
                    Role::Reducer => total.write_final(&key, &mut out)?,
                }
            }
        }
    }
    Ok(sorted.groups)
}

/// A cursor over sorted records, which knows where each key begins.
struct Sorted<'a, 'r> {
    records: &'a mut Records<'r>,
    keys: &'a ShuffleKeys,
    /// The current key, decoded.
    key: Vec<u8>,
    groups: u64,
}

impl Sorted<'_, '_> {
    #[inline(always)]
    fn advance(&mut self) -> Result<bool> {
        if !self.records.advance()? {
            return Ok(false);
        }
        let key = self.keys.decode(self.records.key());
        if self.groups == 0 || key != self.key {
            key.clone_into(&mut self.key);
            self.groups += 1;
        }
        Ok(true)
    }

    fn key(&self) -> &[u8] {
        &self.key
    }

    /// Gives `each` the current record and all that follow.
    fn for_each(&mut self, mut each: impl Sink) -> Result<()> {
        loop {
            each(&self.key, self.records.value())?;
            if !self.advance()? {
                return Ok(());
            }
        }
    }
}
