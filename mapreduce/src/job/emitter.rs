//! Where a mapper, combiner or reducer writes.

use std::ops::Deref;

use protocol::{Error, Result};

use crate::engine::{Collector, Sink};
use crate::output::Parts;
use crate::{TaskContext, Writable};

/// Takes the records that a mapper, combiner or reducer makes. It dereferences to the
/// [`TaskContext`], for counters and settings.
pub struct Emitter<'a, K: ?Sized, V: ?Sized> {
    target: Target<'a, K, V>,
    task: &'a TaskContext,
    /// Room to encode a key and a value.
    scratch: &'a mut [Vec<u8>; 2],
    /// The input around the current record, from which keys are often cut.
    input: &'a [u8],
}

pub(super) enum Target<'a, K: ?Sized, V: ?Sized> {
    Shuffle(&'a mut Collector),
    Combined(&'a mut Sink<'a>),
    Output(&'a mut Parts<K, V>),
}

impl<'a, K: Writable + ?Sized, V: Writable + ?Sized> Emitter<'a, K, V> {
    pub(super) fn new(
        target: Target<'a, K, V>,
        task: &'a TaskContext,
        scratch: &'a mut [Vec<u8>; 2],
    ) -> Self {
        Self {
            target,
            task,
            scratch,
            input: &[],
        }
    }

    /// Writes one record.
    #[inline(always)]
    pub fn write(&mut self, key: &K, value: &V) -> Result<()> {
        let input = self.input;
        match &mut self.target {
            Target::Shuffle(collector) => encoded(
                self.scratch,
                key,
                value,
                #[inline(always)]
                |key, value| collector.collect_from(input, key, value),
            ),
            Target::Combined(sink) => encoded(self.scratch, key, value, sink),
            Target::Output(parts) => parts.write(key, value),
        }
    }

    /// Writes one record to the output file that `name` begins, such as `errors-r-00000` or
    /// `2024/june-r-00000`. Only the job's last step has files: its reducer, or a map-only mapper.
    pub fn write_named(&mut self, name: &str, key: &K, value: &V) -> Result<()> {
        match &mut self.target {
            Target::Output(parts) => parts.write_named(name, key, value),
            _ => Err(Error::invalid(format!(
                "only a reducer or a map-only job can write the named output {name:?}"
            ))),
        }
    }

    #[inline(always)]
    pub(super) fn beside<'b>(&'b mut self, input: &'b [u8]) -> Emitter<'b, K, V> {
        let target = match &mut self.target {
            Target::Shuffle(collector) => Target::Shuffle(collector),
            Target::Combined(sink) => Target::Combined(*sink),
            Target::Output(parts) => Target::Output(parts),
        };
        Emitter {
            target,
            task: self.task,
            scratch: self.scratch,
            input,
        }
    }
}

#[inline(always)]
fn encoded<K: Writable + ?Sized, V: Writable + ?Sized>(
    [for_key, for_value]: &mut [Vec<u8>; 2],
    key: &K,
    value: &V,
    write: impl FnOnce(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    key.with_encoded(
        for_key,
        #[inline(always)]
        |key| {
            value.with_encoded(
                for_value,
                #[inline(always)]
                |value| write(key, value),
            )
        },
    )
}

impl<K: ?Sized, V: ?Sized> Deref for Emitter<'_, K, V> {
    type Target = TaskContext;

    #[inline]
    fn deref(&self) -> &TaskContext {
        self.task
    }
}
