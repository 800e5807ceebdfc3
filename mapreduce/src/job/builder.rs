//! A job up to its reducer: the inputs, their mappers, and the shuffle.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::sync::Arc;

use protocol::{Error, Result, Settings};

use super::mapper::MapStep;
use super::reducer::Combining;
use super::{Job, Mapper, Reducer};
use crate::Writable;
use crate::driver::total_order;
use crate::engine::{Combiner, Order, Partitioner, Shuffle, partition_of};
use crate::input::InputFormat;

/// Starts the job called `name`, whose `mapper` reads records of `format`.
pub fn job<F, K, V>(name: &str, format: F, mapper: impl Mapper<F, K, V>) -> JobBuilder<K, V>
where
    F: InputFormat,
    K: Writable + ?Sized,
    V: Writable + ?Sized,
{
    JobBuilder {
        name: name.to_owned(),
        inputs: vec![Box::new((format, mapper))],
        combiner: None,
        partitioner: Some(Arc::new(|key, partitions| {
            Ok(partition_of(K::hash_code(key)?, partitions))
        })),
        order: Order::Bytes,
        grouping: None,
    }
}

/// A job whose maps write keys `K` and values `V`, and which has no reducer yet.
#[must_use]
pub struct JobBuilder<K: ?Sized, V: ?Sized> {
    pub(super) name: String,
    pub(super) inputs: Vec<Box<dyn MapStep<K, V>>>,
    combiner: Option<Box<MakeCombiner>>,
    /// None for a total order.
    pub(super) partitioner: Option<Partitioner>,
    order: Order,
    grouping: Option<Order>,
}

type MakeCombiner = dyn Fn(Order) -> Box<dyn Combiner> + Send + Sync;

impl<K: Writable + ?Sized, V: Writable + ?Sized> JobBuilder<K, V> {
    /// Adds an input with a format and mapper of its own. [`crate::Submission::input_for`] gives it
    /// paths; inputs count from 0.
    pub fn and<F: InputFormat>(mut self, format: F, mapper: impl Mapper<F, K, V>) -> Self {
        self.inputs.push(Box::new((format, mapper)));
        self
    }

    /// Shrinks each map's output with `reducer`. It may run any number of times, or never, so it
    /// must not change the answer.
    pub fn combine(mut self, reducer: impl Reducer<K, V>) -> Self {
        self.combiner = Some(Box::new(move |order| {
            Box::new(Combining {
                reducer: reducer.clone(),
                order,
                types: PhantomData,
            })
        }));
        self
    }

    /// Picks each key's reducer from the key and the number of reducers, in place of the hash.
    pub fn partition_by(
        mut self,
        partition: impl Fn(&K, u32) -> u32 + Send + Sync + 'static,
    ) -> Self {
        self.partitioner = Some(Arc::new(move |key, partitions| {
            Ok(partition(&*K::decode(key)?, partitions))
        }));
        self
    }

    /// Gives each reducer a range of keys, so that the part files follow one another in order. The
    /// driver picks the ranges by running the mapper on a sample of the input.
    pub fn total_order(mut self) -> Self {
        self.partitioner = None;
        self
    }

    /// Sorts keys with `compare`. A key type that sorts as wanted, with [`std::cmp::Reverse`] for
    /// instance, is much faster.
    pub fn sort_by(mut self, compare: impl Fn(&K, &K) -> Ordering + Send + Sync + 'static) -> Self {
        self.order = decoding(compare);
        self
    }

    /// Gives neighbouring keys to one call of the reducer if they are the `same`. This is a
    /// secondary sort: partition by that part of the key too. Identical keys are always the same.
    pub fn group_by(mut self, same: impl Fn(&K, &K) -> bool + Send + Sync + 'static) -> Self {
        self.grouping = Some(decoding(move |a, b| same(a, b).cmp(&true)));
        self
    }

    /// A secondary sort in one call: partitions and groups by the `part` of the key that sorts first.
    pub fn group_by_part<P>(mut self, part: fn(&K) -> &P) -> Self
    where
        P: Writable + PartialEq + ?Sized,
    {
        self.partitioner = Some(Arc::new(move |key, partitions| {
            let hash = part(&*K::decode(key)?).with_encoded(&mut Vec::new(), P::hash_code)?;
            Ok(partition_of(hash, partitions))
        }));
        self.group_by(move |a, b| part(a) == part(b))
    }

    /// Completes the job with `reducer`.
    pub fn reduce<OK, OV>(self, reducer: impl Reducer<K, V, OK, OV>) -> Job<OK, OV>
    where
        OK: Writable + ?Sized,
        OV: Writable + ?Sized,
    {
        Job::new(self, reducer, true)
    }

    /// Completes a job with no shuffle: each map writes a part file, in the order of its input.
    pub fn map_only(self) -> Job<K, V> {
        Job::new(self, super::Identity, false)
    }

    pub(super) fn input(&self, index: usize) -> Result<&dyn MapStep<K, V>> {
        let input = self.inputs.get(index).map(|input| &**input);
        input.ok_or_else(|| Error::invalid(format!("the job {} has no input {index}", self.name)))
    }

    pub(super) fn grouping(&self) -> &Order {
        self.grouping.as_ref().unwrap_or(&self.order)
    }

    pub(super) fn shuffle(&self, settings: &Settings) -> Result<Shuffle> {
        Ok(Shuffle {
            partitioner: match &self.partitioner {
                Some(partitioner) => Arc::clone(partitioner),
                None => total_order::partitioner(settings, &self.order)?,
            },
            order: self.order.clone(),
            combiner: self.combiner.as_ref().map(|make| make(self.order.clone())),
        })
    }
}

fn decoding<K: Writable + ?Sized>(
    compare: impl Fn(&K, &K) -> Ordering + Send + Sync + 'static,
) -> Order {
    Order::By(Arc::new(move |a, b| match (K::decode(a), K::decode(b)) {
        (Ok(a), Ok(b)) => compare(&a, &b),
        // The reducer will fail on this key, and say why.
        _ => a.cmp(b),
    }))
}
