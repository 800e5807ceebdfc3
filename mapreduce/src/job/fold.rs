//! Reducers that keep one running value. As combiners they are the fastest: a number's total stays
//! in its key's slot of the map's hash table.

use std::marker::PhantomData;

use protocol::{Error, Result};

use super::{Emitter, Reducer, Values};
use crate::Writable;
use crate::engine::{Accumulate, InPlace};

/// The reducer that folds a key's values with a function, as in `Fold(|a: i32, b| Ok(a.max(b)))`.
#[derive(Clone, Copy, Debug)]
pub struct Fold<F>(pub F);

impl<K, V, F> Reducer<K, V> for Fold<F>
where
    K: Writable + ?Sized,
    V: Writable<Owned = V>,
    F: Fn(V, V) -> Result<V> + Clone + Send + Sync + 'static,
{
    #[inline(always)]
    fn reduce(
        &mut self,
        key: &K,
        values: &mut Values<'_, K, V>,
        out: &mut Emitter<'_, K, V>,
    ) -> Result<()> {
        let Some(first) = values.next() else {
            return Ok(());
        };
        out.write(key, &values.try_fold(first, &self.0)?)
    }

    fn in_place(&self) -> Option<Box<dyn InPlace>> {
        let fits = V::WIDTH.is_some_and(|width| width <= size_of::<u64>());
        let total = Total {
            fold: self.0.clone(),
            scratch: Vec::new(),
            value: PhantomData,
        };
        fits.then(|| Box::new(total) as _)
    }
}

struct Total<F, V> {
    fold: F,
    scratch: Vec<u8>,
    value: PhantomData<fn(V)>,
}

impl<V: Writable<Owned = V>, F: Fn(V, V) -> Result<V>> Accumulate for Total<F, V> {
    #[inline(always)]
    fn next(&mut self, state: u64, value: u64) -> Result<u64> {
        let width = self.width();
        let decode =
            |bits: u64| V::decode(&bits.to_le_bytes()[..width]).map(std::borrow::Cow::into_owned);
        let (total, mut bytes) = ((self.fold)(decode(state)?, decode(value)?)?, [0; 8]);
        total.with_encoded(&mut self.scratch, |total| {
            bytes[..width].copy_from_slice(total)
        });
        Ok(u64::from_le_bytes(bytes))
    }

    #[inline(always)]
    fn width(&self) -> usize {
        V::WIDTH.unwrap_or(0)
    }
}

/// The reducer that adds up a key's numbers. An integer that overflows fails the job.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

macro_rules! sum {
    ($($type:ty),* => $add:expr) => {$(
        impl<K: Writable + ?Sized> Reducer<K, $type> for Sum {
            #[inline(always)]
            fn reduce(&mut self, key: &K, values: &mut Values<'_, K, $type>, out: &mut Emitter<'_, K, $type>) -> Result<()> {
                Fold(|a: $type, b| $add(a, b)).reduce(key, values, out)
            }

            fn in_place(&self) -> Option<Box<dyn InPlace>> {
                Reducer::<K, $type>::in_place(&Fold(|a: $type, b| $add(a, b)))
            }
        }
    )*};
}

sum!(f32, f64 => |a, b| Ok(a + b));
sum!(i32 => |a, b| checked(i32::checked_add(a, b)));
sum!(i64 => |a, b| checked(i64::checked_add(a, b)));
sum!(u32 => |a, b| checked(u32::checked_add(a, b)));
sum!(u64 => |a, b| checked(u64::checked_add(a, b)));

#[inline(always)]
fn checked<T>(sum: Option<T>) -> Result<T> {
    sum.ok_or_else(|| {
        Error::invalid(format_args!(
            "a sum overflowed {}",
            std::any::type_name::<T>()
        ))
    })
}
