//! One attempt of one task, from its split or its shuffle to its closed files.

mod context;
mod worker;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use protocol::jobs::worker::Failure;
use protocol::{Error, ErrorKind, Result};

pub use context::TaskContext;
pub use worker::{is_worker, serve};

use crate::JobDefinition;
use crate::engine::{Collector, MapOutputs, with_partition};

/// Runs the attempt, and explains it if it fails.
pub(crate) fn run(
    job: &dyn JobDefinition,
    task: &TaskContext,
    outputs: &dyn MapOutputs,
) -> Result<(), Failure> {
    let task = &mut task.clone();
    catch_panic(|| attempt(job, task, outputs)).map_err(|error| Failure {
        message: match task.split() {
            Some(split) => format!("{error}\nwhile reading {split}"),
            None => error.to_string(),
        },
        fatal: error.kind() == ErrorKind::InvalidArgument,
    })
}

/// Leaves `task` at the split that it read last.
fn attempt(
    job: &dyn JobDefinition,
    task: &mut TaskContext,
    outputs: &dyn MapOutputs,
) -> Result<()> {
    job.prepare(task)?;
    match task.split() {
        Some(split) if task.reducers() == 0 => job.map(task, split, None),
        Some(_) => {
            let mut collector =
                Collector::create(task, job.shuffle(task.settings())?, task.map_output())?;
            while let Some(split) = task.split() {
                job.map(task, split, Some(&mut collector))?;
                if !task.next_split() {
                    break;
                }
            }
            collector.finish()
        }
        None => {
            let order = job.shuffle(task.settings())?.order;
            with_partition(task, outputs, &order, |records| job.reduce(task, records))
        }
    }
}

/// Turns a panic in the user's code into an error with its message and place.
pub(crate) fn catch_panic(work: impl FnOnce() -> Result<()>) -> Result<()> {
    thread_local!(static PANIC: Cell<Option<String>> = const { Cell::new(None) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            PANIC.set(Some(info.to_string()));
            print(info);
        }));
    });
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::other(format!(
            "the task {}",
            PANIC.take().as_deref().unwrap_or("panicked")
        )))
    })
}
