//! `clean IN… OUT`: copies the good rows of a web server's access log, and counts the others.
//!
//! No row depends on another, so the job is map-only: it has no shuffle, and rows keep their order.

use std::sync::LazyLock;

use jiff::Timestamp;
use mapreduce::{Counter, Driver, Emitter, Job, Line, Result, Text, TextInput};
use regex::bytes::Regex;

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "clean",
    summary: "Drops the bad rows of an access log, and counts them",
    jobs: || vec![Box::new(job())],
    drive,
};

/// The Common Log Format, and whatever fields follow it.
static ROW: LazyLock<Regex> = LazyLock::new(|| {
    let row = r#"(?-u)^\S+ \S+ \S+ \[[^\]]+\] "([^"\\]|\\.)*" [1-5]\d\d (\d+|-)(\s|$)"#;
    Regex::new(row).expect("the pattern is valid")
});

fn drive(driver: &Driver) -> Result<()> {
    let counters = driver.in_to_out(&job())?.run()?;
    let rows = counters.total(Counter::MAP_INPUT_RECORDS);
    let kept = counters.total(Counter::MAP_OUTPUT_RECORDS);
    println!("Kept {kept} of {rows} rows in the Common Log Format");
    Ok(())
}

fn job() -> Job<Text, ()> {
    mapreduce::job("clean", TextInput, keep_if_good).map_only()
}

fn keep_if_good(line: Line, out: &mut Emitter<Text, ()>) -> Result<()> {
    let row = line.trim_ascii();
    let fault = match row {
        [] => "Empty",
        _ if !ROW.is_match(row) => "Malformed",
        _ if !has_real_time(row) => "Bad time",
        _ => return out.write(row, &()),
    };
    out.increment("Dropped rows", fault, 1);
    Ok(())
}

fn has_real_time(row: &[u8]) -> bool {
    let after_user = row
        .splitn(4, |&byte| byte == b' ')
        .last()
        .unwrap_or_default();
    let time = after_user.split_inclusive(|&byte| byte == b']').next();
    time.is_some_and(|time| Timestamp::strptime("[%d/%b/%Y:%H:%M:%S %z]", time).is_ok())
}
