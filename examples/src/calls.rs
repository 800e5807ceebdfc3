//! `calls IN… OUT`: the callers whose long-distance calls last more than 60 minutes in all.
//!
//! A row is `from|to|start|end|long_distance`. The combiner may add, but only the reducer may
//! filter, since only it sees a caller's whole total.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use mapreduce::input::{CsvInput, Row};
use mapreduce::{Context, Emitter, Error, Job, Result, Sum, Text, Values, parse};

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "calls",
    summary: "Lists callers with more than 60 long-distance minutes",
    jobs: || vec![Box::new(job())],
    drive: |driver| driver.in_to_out(&job())?.run().map(drop),
};

const LIMIT_SECONDS: i64 = 60 * 60;

fn job() -> Job<Text, str> {
    let columns = CsvInput::Columns(&["from", "to", "start", "end", "long_distance"]);
    mapreduce::job("calls", columns, seconds)
        .combine(Sum)
        .reduce(over_the_limit)
}

fn seconds(call: Row, out: &mut Emitter<Text, i64>) -> Result<()> {
    let (caller, start, end, flag) = (&call[0], time(&call[2])?, time(&call[3])?, &call[4]);
    let is_any = |words: [&str; 3]| {
        words
            .iter()
            .any(|word| flag.eq_ignore_ascii_case(word.as_bytes()))
    };
    let is_dialled = |byte: &u8| byte.is_ascii_digit() || b"+-() ".contains(byte);
    if caller.is_empty() || !caller.iter().all(is_dialled) {
        Err(Error::invalid("the caller is not a phone number"))
    } else if end < start {
        Err(Error::invalid("the call ends before it starts"))
    } else if is_any(["1", "true", "yes"]) {
        out.write(caller, &end.duration_since(start).as_secs())
    } else if is_any(["0", "false", "no"]) {
        Ok(())
    } else {
        Err(Error::invalid("long_distance must be 1 or 0"))
    }
}

/// A time that names no offset is taken as UTC.
fn time(field: &[u8]) -> Result<Timestamp> {
    let expected = || "expected a time such as 2024-07-31 18:05:00";
    match field.get("2024-07-31".len()..) {
        None | Some([]) => Err(Error::invalid(expected())),
        Some(time) if time.iter().any(|byte| b"Z+-".contains(byte)) => {
            parse(field).context(expected)
        }
        Some(_) => {
            let local: DateTime = parse(field).context(expected)?;
            Offset::UTC.to_timestamp(local).map_err(Error::invalid)
        }
    }
}

fn over_the_limit(
    caller: &Text,
    calls: &mut Values<Text, i64>,
    out: &mut Emitter<Text, str>,
) -> Result<()> {
    match calls.fold(0, i64::saturating_add) {
        ..=LIMIT_SECONDS => Ok(()),
        seconds => out.write(caller, &format!("{:.2}", seconds as f64 / 60.0)),
    }
}
