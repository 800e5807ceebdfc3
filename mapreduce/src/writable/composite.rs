//! Values made of fields, which sort by their first field, then their second, and so on.
//!
//! A field of fixed width stands as it is. Any other ends with two zero bytes, and a zero inside it
//! becomes a zero and 255, so a shorter field sorts first whatever follows it.

use std::borrow::Cow;
use std::cmp::Reverse;

use memchr::memchr;
use protocol::{Error, Result};

use super::Writable;

/// Appends one field of a value that has several.
#[inline]
pub fn put_field<T: Writable + ?Sized>(field: &T, out: &mut Vec<u8>) {
    let start = out.len();
    field.encode(out);
    if T::WIDTH.is_some() {
        return;
    }
    if let Some(zero) = memchr(0, &out[start..]) {
        for byte in out.split_off(start + zero) {
            out.push(byte);
            out.extend((byte == 0).then_some(u8::MAX));
        }
    }
    out.extend([0, 0]);
}

/// Takes what [`put_field`] wrote off the front of `bytes`.
#[inline]
pub fn take_field<T: Writable<Owned = T>>(bytes: &mut &[u8]) -> Result<T> {
    let malformed = || {
        Error::corrupt(format!(
            "the bytes are not a {}",
            std::any::type_name::<T>()
        ))
    };
    if let Some(width) = T::WIDTH {
        return Ok(T::decode(bytes.split_off(..width).ok_or_else(malformed)?)?.into_owned());
    }
    let mut unescaped = Vec::new();
    loop {
        let piece = memchr(0, bytes).and_then(|zero| bytes.split_off(..zero + 2));
        match piece.ok_or_else(malformed)? {
            [whole @ .., 0, 0] if unescaped.is_empty() => return Ok(T::decode(whole)?.into_owned()),
            [last @ .., 0, 0] => return Ok(T::decode(&[&unescaped, last].concat())?.into_owned()),
            [with_zero @ .., u8::MAX] => unescaped.extend_from_slice(with_zero),
            _ => return Err(malformed()),
        }
    }
}

/// Makes a struct a key or a value. Name every field, in the order in which they should sort.
///
/// The struct must be `Clone`, and each field [`Writable`]. Text output joins the fields with tabs.
///
/// ```
/// #[derive(Clone)]
/// struct Reading {
///     station: String,
///     celsius: f64,
/// }
/// mapreduce::writable!(Reading { station, celsius });
/// ```
#[macro_export]
macro_rules! writable {
    ($type:ty { $($field:ident),+ $(,)? }) => {
        impl $crate::Writable for $type {
            $crate::writable!(@methods $($field)+);

            fn decode(mut bytes: &[u8]) -> $crate::Result<::std::borrow::Cow<'_, Self>> {
                let value = Self { $($field: $crate::writable::take_field(&mut bytes)?),+ };
                $crate::writable!(@all_taken value bytes)
            }
        }
    };
    (@methods $($field:tt)+) => {
        #[inline]
        fn encode(&self, out: &mut Vec<u8>) {
            $($crate::writable::put_field(&self.$field, out);)+
        }

        #[inline]
        fn write_text(&self, out: &mut Vec<u8>) {
            $(
                $crate::Writable::write_text(&self.$field, out);
                out.push(b'\t');
            )+
            out.pop();
        }
    };
    (@all_taken $value:ident $bytes:ident) => {
        match $bytes.len() {
            0 => Ok(::std::borrow::Cow::Owned($value)),
            left => Err($crate::Error::corrupt(format!("{left} bytes follow the last field"))),
        }
    };
}

macro_rules! tuple {
    ($($type:ident $field:tt),+) => {
        impl<$($type: Writable<Owned = $type> + Clone),+> Writable for ($($type,)+) {
            const WIDTH: Option<usize> = total_width(&[$($type::WIDTH),+]);

            writable!(@methods $($field)+);

            #[inline]
            fn decode(mut bytes: &[u8]) -> Result<Cow<'_, Self>> {
                let value = ($(take_field::<$type>(&mut bytes)?,)+);
                writable!(@all_taken value bytes)
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);

const fn total_width(widths: &[Option<usize>]) -> Option<usize> {
    match widths {
        [] => Some(0),
        [Some(first), rest @ ..] => match total_width(rest) {
            Some(rest) => Some(*first + rest),
            None => None,
        },
        [None, ..] => None,
    }
}

/// Sorts from the largest down.
impl<T: Writable<Owned = T> + Clone> Writable for Reverse<T> {
    const WIDTH: Option<usize> = T::WIDTH;

    fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        put_field(&self.0, out);
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }

    fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>> {
        let inverted: Vec<u8> = bytes.iter().map(|byte| !byte).collect();
        Ok(Cow::Owned(Self(take_field(&mut &inverted[..])?)))
    }

    fn write_text(&self, out: &mut Vec<u8>) {
        self.0.write_text(out);
    }
}

/// Text output joins the items with commas.
impl<T: Writable<Owned = T> + Clone> Writable for Vec<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        const {
            assert!(
                !matches!(T::WIDTH, Some(0)),
                "items of no bytes cannot be counted"
            )
        };
        self.iter().for_each(|item| put_field(item, out));
    }

    fn decode(mut bytes: &[u8]) -> Result<Cow<'_, Self>> {
        let items = std::iter::from_fn(|| (!bytes.is_empty()).then(|| take_field(&mut bytes)));
        items.collect::<Result<_>>().map(Cow::Owned)
    }

    fn write_text(&self, out: &mut Vec<u8>) {
        for (index, item) in self.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            item.write_text(out);
        }
    }
}

/// `None` sorts first, and is empty in text output.
impl<T: Writable<Owned = T> + Clone> Writable for Option<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        if let Some(value) = self {
            out.push(1);
            value.encode(out);
        }
    }

    fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>> {
        match bytes {
            [] => Ok(Cow::Owned(None)),
            [1, value @ ..] => Ok(Cow::Owned(Some(T::decode(value)?.into_owned()))),
            _ => Err(Error::corrupt("the bytes are not an Option")),
        }
    }

    fn write_text(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|value| value.write_text(out));
    }
}
