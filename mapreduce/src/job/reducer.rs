//! The reduce step, and combiners.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::rc::Rc;

use protocol::{Error, Result};

use super::Emitter;
use super::emitter::Target;
use crate::engine::{Combiner, InPlace, Order, Records, Sink};
use crate::{TaskContext, Writable};

/// Turns each key `K` and its values `V` into keys `OK` and values `OV`.
///
/// A function with the signature of [`Self::reduce`] is a reducer, and so are [`crate::Sum`],
/// [`crate::Fold`] and [`Identity`]. Each task gets its own clone.
pub trait Reducer<K: ?Sized, V: ?Sized, OK: ?Sized = K, OV: ?Sized = V>:
    Clone + Send + Sync + 'static
{
    /// Runs before the first key.
    fn setup(&mut self, _task: &TaskContext) -> Result<()> {
        Ok(())
    }

    /// Reduces one key. Its values come in the order of the input.
    fn reduce(
        &mut self,
        key: &K,
        values: &mut Values<'_, K, V>,
        out: &mut Emitter<'_, OK, OV>,
    ) -> Result<()>;

    /// Runs after the last key.
    fn cleanup(&mut self, _out: &mut Emitter<'_, OK, OV>) -> Result<()> {
        Ok(())
    }

    /// The same work as a running total, which a combiner can keep in the map's hash table.
    #[doc(hidden)]
    fn in_place(&self) -> Option<Box<dyn InPlace>> {
        None
    }
}

impl<K: ?Sized, V: ?Sized, OK: ?Sized, OV: ?Sized, T> Reducer<K, V, OK, OV> for T
where
    T: Fn(&K, &mut Values<'_, K, V>, &mut Emitter<'_, OK, OV>) -> Result<()>
        + Clone
        + Send
        + Sync
        + 'static,
{
    #[inline(always)]
    fn reduce(
        &mut self,
        key: &K,
        values: &mut Values<'_, K, V>,
        out: &mut Emitter<'_, OK, OV>,
    ) -> Result<()> {
        self(key, values, out)
    }
}

/// The reducer that writes every record as it came, so that the output is the map's, sorted.
#[derive(Clone, Copy, Debug)]
pub struct Identity;

impl<K: Writable + ?Sized, V: Writable + ?Sized> Reducer<K, V> for Identity {
    #[inline]
    fn reduce(
        &mut self,
        _: &K,
        values: &mut Values<'_, K, V>,
        out: &mut Emitter<'_, K, V>,
    ) -> Result<()> {
        while values.step() {
            out.write(
                &*K::decode(values.records.key())?,
                &*V::decode(values.records.value())?,
            )?;
        }
        Ok(())
    }
}

/// One key's values. They stream from disk, so there may be more than memory holds.
///
/// As an iterator it gives owned values; [`Self::next_ref`] lends them without copying. If reading
/// fails, the values end early and the task fails when the reducer returns.
pub struct Values<'a, K: ?Sized, V: ?Sized> {
    records: Records<'a>,
    task: &'a TaskContext,
    grouping: &'a Order,
    /// The group's first key, which the reducer holds too.
    first_key: Rc<Vec<u8>>,
    /// The key that a comparator saw last. Its repeats are in its group, and need not be decoded.
    last_key: Vec<u8>,
    position: Position,
    types: PhantomData<fn(&K, &V)>,
}

/// Where the cursor stands.
enum Position {
    /// On the group's first record, which has not been given out.
    First,
    /// On the record given out last.
    Within,
    /// On the first record of the next group.
    NextGroup,
    End,
    Failed(Error),
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> Values<'_, K, V> {
    /// The next value, borrowed if its type allows.
    #[inline(always)]
    pub fn next_ref(&mut self) -> Option<Cow<'_, V>> {
        if !self.step() {
            return None;
        }
        V::decode(self.records.value())
            .map_err(|error| self.position = Position::Failed(error))
            .ok()
    }

    /// The whole key of the value given last. It differs from the reducer's key only in a job that
    /// groups by a part of its key.
    pub fn key(&self) -> Result<Cow<'_, K>> {
        match self.position {
            Position::Within => K::decode(self.records.key()),
            _ => K::decode(&self.first_key),
        }
    }

    /// Moves to the group's next record, if it has one.
    #[inline(always)]
    fn step(&mut self) -> bool {
        self.position = match self.position {
            Position::First => Position::Within,
            Position::Within => match self.records.advance() {
                Ok(true) if self.is_in_group() => Position::Within,
                Ok(true) => Position::NextGroup,
                Ok(false) => Position::End,
                Err(error) => Position::Failed(error),
            },
            _ => return false,
        };
        self.task.progress();
        matches!(self.position, Position::Within)
    }

    #[inline(always)]
    fn is_in_group(&mut self) -> bool {
        let key = self.records.key();
        let Order::By(compare) = self.grouping else {
            return key == *self.first_key;
        };
        key == self.last_key || {
            key.clone_into(&mut self.last_key);
            compare(&self.first_key, key).is_eq()
        }
    }
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> Iterator for Values<'_, K, V> {
    type Item = V::Owned;

    #[inline(always)]
    fn next(&mut self) -> Option<V::Owned> {
        self.next_ref().map(Cow::into_owned)
    }
}

/// How much a reducer read.
pub(super) struct Tally {
    pub groups: u64,
    pub records: u64,
}

/// Runs `reducer` over every group of `records`.
pub(super) fn reduce_all<K: Writable + ?Sized, V: Writable + ?Sized, OK: ?Sized, OV: ?Sized>(
    mut reducer: impl Reducer<K, V, OK, OV>,
    task: &TaskContext,
    mut records: Records<'_>,
    grouping: &Order,
    out: &mut Emitter<'_, OK, OV>,
) -> Result<Tally> {
    reducer.setup(task)?;
    let (position, last_key) = match records.advance()? {
        true => (Position::NextGroup, records.key().to_vec()),
        false => (Position::End, Vec::new()),
    };
    let mut values = Values {
        records,
        task,
        grouping,
        first_key: Rc::default(),
        last_key,
        position,
        types: PhantomData,
    };
    let mut groups = 0;
    while let Position::NextGroup = values.position {
        values
            .records
            .key()
            .clone_into(Rc::make_mut(&mut values.first_key));
        (values.position, groups) = (Position::First, groups + 1);
        let key = Rc::clone(&values.first_key);
        let reduced = reducer.reduce(&*K::decode(&key)?, &mut values, out);
        while reduced.is_ok() && values.step() {}
        // Values that ended early may be why the reducer failed.
        if let Position::Failed(error) = values.position {
            return Err(error);
        }
        reduced?;
    }
    reducer.cleanup(out)?;
    Ok(Tally {
        groups,
        records: values.records.count(),
    })
}

/// A reducer in the place of a combiner.
pub(super) struct Combining<R, K: ?Sized, V: ?Sized> {
    pub reducer: R,
    pub order: Order,
    pub types: PhantomData<fn(&K, &V)>,
}

impl<R: Reducer<K, V>, K: Writable + ?Sized, V: Writable + ?Sized> Combiner for Combining<R, K, V> {
    fn combine(
        &mut self,
        task: &TaskContext,
        batch: Records<'_>,
        out: &mut Sink<'_>,
    ) -> Result<()> {
        let mut scratch = Default::default();
        let mut out = Emitter::new(Target::Combined(out), task, &mut scratch);
        reduce_all(self.reducer.clone(), task, batch, &self.order, &mut out).map(drop)
    }

    fn in_place(&self) -> Option<Box<dyn InPlace>> {
        self.reducer.in_place()
    }
}
