//! `-reducer aggregate`: a key such as `LongValueSum:id` says how its values are totalled.

use std::collections::BTreeMap;
use std::str::FromStr;

use formats::writable::java_float;
use protocol::{Error, Result};

use crate::Sink;

const TYPES: [(&str, Total); 8] = [
    ("LongValueSum", Total::Long(0, i128::saturating_add)),
    ("LongValueMax", Total::Long(i128::MIN, i128::max)),
    ("LongValueMin", Total::Long(i128::MAX, i128::min)),
    ("DoubleValueSum", Total::Double(0.0)),
    ("StringValueMax", Total::Text(None, <[u8]>::gt)),
    ("StringValueMin", Total::Text(None, <[u8]>::lt)),
    ("UniqValueCount", Total::Unique(BTreeMap::new())),
    ("ValueHistogram", Total::Histogram(BTreeMap::new())),
];

/// The values of one key, so far.
pub enum Total {
    /// Wider than Java's `long`, so that a large sum does not wrap.
    Long(i128, fn(i128, i128) -> i128),
    Double(f64),
    Text(Option<Vec<u8>>, fn(&[u8], &[u8]) -> bool),
    Unique(Tally),
    Histogram(Tally),
}

type Tally = BTreeMap<Vec<u8>, i64>;

impl Total {
    /// The empty total of the type that `key` names.
    pub fn for_key(key: &[u8]) -> Result<Self> {
        let name = split_key(key).map_or(&[][..], |(name, _)| name);
        let mut types = TYPES.into_iter();
        let found = types.find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name));
        found.map(|(_, total)| total).ok_or_else(|| {
            let (key, names) = (excerpt(key), TYPES.map(|(name, _)| name).join(", "));
            Error::invalid(format!(
                "aggregate needs keys like Type:id, not {key}; the types are {names}"
            ))
        })
    }

    /// Takes one value of `key`.
    pub fn add(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        match self {
            Self::Long(total, fold) => *total = fold(*total, number(key, value, "a whole number")?),
            Self::Double(total) => *total += number::<f64>(key, value.trim_ascii(), "a number")?,
            Self::Text(Some(best), beats) if !beats(value, best) => {}
            Self::Text(best, _) => *best = Some(value.to_vec()),
            Self::Unique(tally) => count(tally, value, 1),
            Self::Histogram(tally) => match memchr::memrchr(b'\t', value) {
                Some(at) => count(
                    tally,
                    &value[..at],
                    number(key, &value[at + 1..], "a count")?,
                ),
                None => count(tally, value, 1),
            },
        }
        Ok(())
    }

    /// Writes records that stand for the values taken, as a combiner must.
    pub fn write_partial(&self, key: &[u8], out: &mut impl Sink) -> Result<()> {
        match self {
            Self::Unique(tally) => tally.keys().try_for_each(|value| out(key, value)),
            Self::Histogram(tally) => tally.iter().try_for_each(|(value, times)| {
                out(key, &[&value[..], format!("\t{times}").as_bytes()].concat())
            }),
            _ => self.report(key, out),
        }
    }

    /// Writes the result, under the key without its type.
    pub fn write_final(&self, key: &[u8], out: &mut impl Sink) -> Result<()> {
        self.report(split_key(key).map_or(key, |(_, id)| id), out)
    }

    fn report(&self, key: &[u8], out: &mut impl Sink) -> Result<()> {
        match self {
            Self::Long(total, _) => out(key, itoa::Buffer::new().format(*total).as_bytes()),
            Self::Double(total) => out(key, java_float(*total).as_bytes()),
            Self::Text(best, _) => out(key, best.as_deref().unwrap_or_default()),
            Self::Unique(tally) => out(key, itoa::Buffer::new().format(tally.len()).as_bytes()),
            Self::Histogram(tally) => out(key, describe(tally).as_bytes()),
        }
    }
}

/// How many different values there are, then the minimum, median, maximum, mean and standard
/// deviation of how often each occurs.
fn describe(tally: &Tally) -> String {
    let mut counts: Vec<i64> = tally.values().copied().collect();
    counts.sort_unstable();
    let (&[min, .., max] | &[min @ max]) = &counts[..] else {
        return "0".to_owned();
    };
    let (size, median) = (counts.len(), counts[counts.len() / 2]);
    let mean = counts.iter().map(|&count| i128::from(count)).sum::<i128>() as f64 / size as f64;
    let squares: f64 = counts
        .iter()
        .map(|&count| (count as f64 - mean).powi(2))
        .sum();
    let (mean, deviation) = (java_float(mean), java_float((squares / size as f64).sqrt()));
    format!("{size}\t{min}\t{median}\t{max}\t{mean}\t{deviation}")
}

fn count(tally: &mut Tally, value: &[u8], times: i64) {
    match tally.get_mut(value) {
        Some(total) => *total = total.saturating_add(times),
        None => drop(tally.insert(value.to_vec(), times)),
    }
}

fn number<T: FromStr>(key: &[u8], value: &[u8], wanted: &str) -> Result<T> {
    let number = str::from_utf8(value)
        .ok()
        .and_then(|text| text.parse().ok());
    number.ok_or_else(|| {
        Error::invalid(format!(
            "aggregate needs {wanted} for {}, not {}",
            excerpt(key),
            excerpt(value)
        ))
    })
}

fn split_key(key: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b':', key).map(|at| (&key[..at], &key[at + 1..]))
}

fn excerpt(bytes: &[u8]) -> String {
    format!(
        "{:?}",
        String::from_utf8_lossy(&bytes[..bytes.len().min(100)])
    )
}
