//! Reading numbers, and whatever else has `FromStr`, from bytes.

use std::any::Any;
use std::fmt::Display;
use std::str::FromStr;

use protocol::{Error, Result};

use super::quoted;

/// An `f64` holds a number of this many digits exactly, and each of these powers.
const EXACT_DIGITS: usize = 15;
const POWERS: [f64; EXACT_DIGITS + 1] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
];

/// Reads a number, or anything else with `FromStr`, from text. The error shows the text.
#[inline(always)]
pub fn parse<T: FromStr<Err: Display> + 'static>(text: impl AsRef<[u8]>) -> Result<T> {
    let (text, mut quick) = (text.as_ref(), None::<T>);
    // The compiler keeps only the branch for `T`. It takes a quarter of the time of `FromStr`.
    let slot: &mut dyn Any = &mut quick;
    if let Some(slot) = slot.downcast_mut() {
        *slot = decimal(text);
    } else if let Some(slot) = slot.downcast_mut() {
        *slot = integer::<i64>(text);
    } else if let Some(slot) = slot.downcast_mut() {
        *slot = integer::<u64>(text);
    } else if let Some(slot) = slot.downcast_mut() {
        *slot = integer::<i32>(text);
    } else if let Some(slot) = slot.downcast_mut() {
        *slot = integer::<u32>(text);
    }
    quick.map_or_else(|| parse_any(text), Ok)
}

fn parse_any<T: FromStr<Err: Display>>(text: &[u8]) -> Result<T> {
    let refuse = |cause: &dyn Display| Error::invalid(format!("{}: {cause}", quoted(text)));
    let text = str::from_utf8(text).map_err(|error| refuse(&error))?;
    text.trim().parse().map_err(|error| refuse(&error))
}

#[inline(always)]
fn integer<T: TryFrom<i64>>(text: &[u8]) -> Option<T> {
    match plain(text)? {
        (false, digits, None) => digits.try_into().ok(),
        // An unsigned type refuses `-0`.
        (true, digits @ 1.., None) => (-digits).try_into().ok(),
        _ => None,
    }
}

/// One division of exact numbers is rounded correctly.
#[inline(always)]
fn decimal(text: &[u8]) -> Option<f64> {
    let (is_negative, digits, places) = plain(text)?;
    let number = digits as f64 / POWERS[places.unwrap_or(0)];
    Some(if is_negative { -number } else { number })
}

/// Of a short number such as `-3.25`: its sign, its digits, and how many follow its point.
#[inline(always)]
fn plain(text: &[u8]) -> Option<(bool, i64, Option<usize>)> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.len() > EXACT_DIGITS || !unsigned.first()?.is_ascii_digit() {
        return None;
    }
    let (mut digits, mut places) = (0, None);
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = 10 * digits + i64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some(unsigned.len() - at - 1),
            _ => return None,
        }
    }
    Some((unsigned.len() < text.len(), digits, places))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_quick_way_agrees_with_from_str(text in "[- +]?[0-9]{0,17}[.e-]?[0-9]{0,6}\\.?|-?0(\\.0)?") {
            let bytes = text.as_bytes();
            prop_assert_eq!(parse(bytes).map(f64::to_bits), parse_any(bytes).map(f64::to_bits));
            prop_assert_eq!(parse::<i64>(bytes), parse_any(bytes));
            prop_assert_eq!(parse::<u64>(bytes), parse_any(bytes));
            prop_assert_eq!(parse::<i32>(bytes), parse_any(bytes));
            prop_assert_eq!(parse::<u32>(bytes), parse_any(bytes));
        }
    }
}
