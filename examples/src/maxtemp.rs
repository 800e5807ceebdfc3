//! `maxtemp IN… OUT`: the hottest day of each year, from rows of `date,temperature`.
//!
//! A maximum of maxima is the maximum, so the reducer's fold serves as the combiner too.

use std::cmp::Reverse;

use jiff::civil::Date;
use mapreduce::input::{CsvInput, Row};
use mapreduce::{Context, Emitter, Error, Fold, Job, Result, Values, parse};

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "maxtemp",
    summary: "Finds the hottest day of each year",
    jobs: || vec![Box::new(job())],
    drive: |driver| driver.in_to_out(&job())?.run().map(drop),
};

/// A temperature, with its month and day. Of equally hot days the earliest is the greatest.
type Reading = (f64, Reverse<i16>, Reverse<i16>);

fn job() -> Job<i16, (String, f64)> {
    mapreduce::job("maxtemp", CsvInput::Columns(&["date", "temperature"]), read)
        .combine(Fold(|a, b| Ok(hotter(a, b))))
        .reduce(hottest)
}

fn read(row: Row, out: &mut Emitter<i16, Reading>) -> Result<()> {
    let date: Date = parse(&row[0]).context(|| "expected a date such as 2024-07-31")?;
    if row[1].is_empty() {
        out.warn("Some days have no temperature; a counter says how many");
        out.increment("maxtemp", "Days with no temperature", 1);
        return Ok(());
    }
    let degrees: f64 = parse(&row[1]).context(|| "expected a temperature such as -3.5")?;
    if !degrees.is_finite() {
        return Err(Error::invalid(format!("{degrees} is not a temperature")));
    }
    let (month, day) = (date.month().into(), date.day().into());
    out.write(&date.year(), &(degrees, Reverse(month), Reverse(day)))
}

fn hotter(a: Reading, b: Reading) -> Reading {
    if b > a { b } else { a }
}

fn hottest(
    year: &i16,
    readings: &mut Values<i16, Reading>,
    out: &mut Emitter<i16, (String, f64)>,
) -> Result<()> {
    let Some((degrees, Reverse(month), Reverse(day))) = readings.reduce(hotter) else {
        return Ok(());
    };
    out.write(year, &(format!("{year:04}-{month:02}-{day:02}"), degrees))
}
