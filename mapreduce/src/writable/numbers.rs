//! Numbers, encoded big-endian with the sign turned so that their bytes sort as they do.

use std::borrow::Cow;

use formats::writable::java_float;
use protocol::{Error, Result};

use super::{Class, Writable};

#[inline(always)]
fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| wrong_size(bytes.len(), N))
}

#[cold]
fn wrong_size(found: usize, expected: usize) -> Error {
    Error::corrupt(format!(
        "expected a number of {expected} bytes, and found {found}"
    ))
}

/// `$flip` gives the bits to invert, from whether the number is negative.
macro_rules! number {
    ($($type:ty as $bits:ty, $class:ident, $flip:expr, $text:expr;)*) => {$(
        impl Writable for $type {
            const WIDTH: Option<usize> = Some(size_of::<Self>());
            const CLASS: Class = Class::$class;

            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                self.with_encoded(&mut Vec::new(), |bytes| out.extend_from_slice(bytes));
            }

            #[inline(always)]
            fn with_encoded<R>(&self, _: &mut Vec<u8>, visit: impl FnOnce(&[u8]) -> R) -> R {
                let bits = <$bits>::from_be_bytes(self.to_be_bytes());
                visit(&(bits ^ $flip(bits < 0)).to_be_bytes())
            }

            #[inline(always)]
            fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>> {
                let bits = <$bits>::from_be_bytes(exactly(bytes)?);
                Ok(Cow::Owned(Self::from_be_bytes((bits ^ $flip(bits >= 0)).to_be_bytes())))
            }

            #[inline]
            fn write_text(&self, out: &mut Vec<u8>) {
                $text(*self, out);
            }

            #[inline]
            fn hash_code(encoded: &[u8]) -> Result<i32> {
                Ok(<$bits>::from_be_bytes(Self::decode(encoded)?.to_be_bytes()) as i32)
            }

            fn to_java(&self, out: &mut Vec<u8>) {
                out.extend(self.to_be_bytes());
            }

            fn from_java(bytes: &[u8]) -> Result<Cow<'_, Self>> {
                Ok(Cow::Owned(Self::from_be_bytes(exactly(bytes)?)))
            }
        }
    )*};
}

number! {
    i16 as i16, Short, |_| i16::MIN, integer;
    i32 as i32, Int, |_| i32::MIN, integer;
    i64 as i64, Long, |_| i64::MIN, integer;
    u32 as i32, Int, |_| 0, integer;
    u64 as i64, Long, |_| 0, integer;
    f32 as i32, Float, |negative| if negative { !0 } else { i32::MIN }, float;
    f64 as i64, Double, |negative| if negative { !0 } else { i64::MIN }, float;
}

#[inline]
fn integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn float(
    number: impl Copy + std::fmt::Display + std::fmt::LowerExp + Into<f64>,
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(java_float(number).as_bytes());
}

impl Writable for bool {
    const WIDTH: Option<usize> = Some(1);
    const CLASS: Class = Class::Boolean;

    fn encode(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>> {
        match bytes {
            [byte @ (0 | 1)] => Ok(Cow::Owned(*byte == 1)),
            _ => Err(Error::corrupt("expected a boolean")),
        }
    }

    fn write_text(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(if *self { b"true" } else { b"false" });
    }

    fn hash_code(encoded: &[u8]) -> Result<i32> {
        Ok(i32::from(!*Self::decode(encoded)?))
    }
}
