//! The types that keys and values may have.

mod composite;
mod numbers;

use std::borrow::Cow;

pub use composite::{put_field, take_field};
pub use formats::writable::Writable as Class;
use protocol::Result;

use crate::engine::hash_bytes;

/// Hadoop's `Text`: bytes that are usually UTF-8, and pass unchanged when they are not.
pub type Text = [u8];

/// A key or a value.
///
/// [`Text`], `str`, `String`, `Vec<u8>`, the integers and floats, `bool`, `()`, tuples, `Vec`,
/// `Option` and [`std::cmp::Reverse`] are writable, and [`crate::writable!`] makes a struct so.
///
/// Keys sort and group by their encoded bytes, so an encoding should sort as its type does.
pub trait Writable: ToOwned + 'static {
    /// The length of every encoding, if they all have one.
    const WIDTH: Option<usize> = None;

    /// The class that stands for this type in a SequenceFile.
    const CLASS: Class = Class::Bytes;

    /// Appends the bytes that travel through the shuffle.
    fn encode(&self, out: &mut Vec<u8>);

    /// The reverse of [`Self::encode`], given exactly its bytes.
    fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>>;

    /// Appends the form that text output shows.
    fn write_text(&self, out: &mut Vec<u8>);

    /// Lends the encoding to `visit`. A type overrides this to do without `scratch`.
    #[inline(always)]
    fn with_encoded<R>(&self, scratch: &mut Vec<u8>, visit: impl FnOnce(&[u8]) -> R) -> R {
        scratch.clear();
        self.encode(scratch);
        visit(scratch)
    }

    /// The hash that picks an encoded key's reducer: Java's, where Hadoop has the type.
    #[inline]
    fn hash_code(encoded: &[u8]) -> Result<i32> {
        Ok(hash_bytes(encoded))
    }

    /// Appends the bytes that [`Self::CLASS`] holds in a SequenceFile, without a length.
    fn to_java(&self, out: &mut Vec<u8>) {
        self.encode(out);
    }

    /// The reverse of [`Self::to_java`].
    fn from_java(bytes: &[u8]) -> Result<Cow<'_, Self>> {
        Self::decode(bytes)
    }
}

macro_rules! text {
    ($($type:ty => $decode:expr,)*) => {$(
        impl Writable for $type {
            const CLASS: Class = Class::Text;

            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(self.as_ref());
            }

            #[inline]
            fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>> {
                $decode(bytes)
            }

            #[inline]
            fn write_text(&self, out: &mut Vec<u8>) {
                self.encode(out);
            }

            #[inline(always)]
            fn with_encoded<R>(&self, _: &mut Vec<u8>, visit: impl FnOnce(&[u8]) -> R) -> R {
                visit(self.as_ref())
            }
        }
    )*};
}

text! {
    [u8] => |bytes| Ok(Cow::Borrowed(bytes)),
    str => |bytes| Ok(Cow::Borrowed(str::from_utf8(bytes)?)),
    Vec<u8> => |bytes| Ok(Cow::Owned(Vec::from(bytes))),
    String => |bytes| Ok(Cow::Owned(str::from_utf8(bytes)?.to_owned())),
}

/// Hadoop's `NullWritable`. Text output leaves it out, with its separator.
impl Writable for () {
    const WIDTH: Option<usize> = Some(0);
    const CLASS: Class = Class::Null;

    #[inline]
    fn encode(&self, _: &mut Vec<u8>) {}

    #[inline]
    fn decode(_: &[u8]) -> Result<Cow<'_, Self>> {
        Ok(Cow::Owned(()))
    }

    #[inline]
    fn write_text(&self, _: &mut Vec<u8>) {}

    fn hash_code(_: &[u8]) -> Result<i32> {
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::fmt::Debug;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Clone, Debug, PartialEq, PartialOrd)]
    struct Visit {
        page: Vec<u8>,
        day: Reverse<i32>,
        tags: Vec<Option<bool>>,
    }
    crate::writable!(Visit { page, day, tags });

    fn encoded<T: Writable + ?Sized>(value: &T) -> Vec<u8> {
        value.with_encoded(&mut Vec::new(), <[u8]>::to_vec)
    }

    fn sorts_and_returns<T: Writable<Owned = T> + PartialOrd + Debug>(a: &T, b: &T) {
        assert_eq!(
            Some(encoded(a).cmp(&encoded(b))),
            a.partial_cmp(b),
            "{a:?} {b:?}"
        );
        assert_eq!(&*T::decode(&encoded(a)).unwrap(), a);
        let mut java = Vec::new();
        a.to_java(&mut java);
        assert_eq!(&*T::from_java(&java).unwrap(), a);
    }

    #[test]
    fn hashes_are_hadoops() {
        fn hash<T: Writable + ?Sized>(value: &T) -> i32 {
            T::hash_code(&encoded(value)).unwrap()
        }
        assert_eq!(
            ["", "a", "hello", "é"].map(hash),
            [1, 128, 127_791_473, -1017]
        );
        assert_eq!(
            (hash(&-7_i32), hash(&(5_i64 << 32 | 9)), hash(&1.0_f32)),
            (-7, 9, 0x3f80_0000)
        );
    }

    #[test]
    fn text_forms_are_javas() {
        let mut text = Vec::new();
        (-3_i64, 1e7_f64, vec![1.0_f32, 0.5], true).write_text(&mut text);
        assert_eq!(text, b"-3\t1.0E7\t1.0,0.5\ttrue");
    }

    fn bytes() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop::sample::select(&[0, 1, 2, 254, 255][..]), 0..4)
    }

    fn visit() -> impl Strategy<Value = Visit> {
        let tags = prop::collection::vec(any::<Option<bool>>(), 0..3);
        (bytes(), -1..2, tags).prop_map(|(page, day, tags)| Visit {
            page,
            day: Reverse(day),
            tags,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn numbers_sort_as_their_bytes(a: (i64, u32, f64), b: (i64, u32, f64)) {
            sorts_and_returns(&a.0, &b.0);
            sorts_and_returns(&a.1, &b.1);
            // Java puts -0.0 before 0.0, where Rust calls them equal.
            sorts_and_returns(&(a.2 + 0.0), &(b.2 + 0.0));
        }

        #[test]
        fn composites_sort_as_their_bytes(a in (bytes(), visit()), b in (bytes(), visit())) {
            sorts_and_returns(&a.1, &b.1);
            sorts_and_returns(&(Reverse(a.0), a.1), &(Reverse(b.0), b.1));
        }

        #[test]
        fn any_bytes_decode_or_are_refused(junk in prop::collection::vec(prop::sample::select(&[0, 1, 255][..]), 0..16)) {
            if let Ok(visit) = Visit::decode(&junk) {
                prop_assert_eq!(encoded(&*visit), junk);
            }
        }
    }
}
