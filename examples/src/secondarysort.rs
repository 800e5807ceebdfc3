//! `secondarysort IN OUT`: sorts lines of two integers by the first, then by the second.
//!
//! Both numbers go into the key, so the engine sorts by both. Partitions and groups look at the
//! first alone, so one call of the reducer gets all of its second numbers, in order.

use mapreduce::{Emitter, Job, Line, Result, TextInput, Values};

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "secondarysort",
    summary: "Groups pairs of integers by the first, sorted by the second",
    jobs: || vec![Box::new(job())],
    drive: |driver| driver.in_to_out(&job())?.run().map(drop),
};

const SEPARATOR: &str = "------------------------------------------------";

#[derive(Clone)]
struct IntPair {
    first: i32,
    second: i32,
}
mapreduce::writable!(IntPair { first, second });

fn job() -> Job<str, ()> {
    mapreduce::job("secondarysort", TextInput, parse)
        .partition_by(|pair, reducers| pair.first.wrapping_mul(127).unsigned_abs() % reducers)
        .group_by(|a, b| a.first == b.first)
        .reduce(list)
}

fn parse(line: Line, out: &mut Emitter<IntPair, i32>) -> Result<()> {
    let mut numbers = line.words().map(mapreduce::parse::<i32>);
    let Some(first) = numbers.next().transpose()? else {
        return Ok(());
    };
    let second = numbers.next().transpose()?.unwrap_or(0);
    out.write(&IntPair { first, second }, &second)
}

fn list(
    pair: &IntPair,
    seconds: &mut Values<IntPair, i32>,
    out: &mut Emitter<str, ()>,
) -> Result<()> {
    out.write(SEPARATOR, &())?;
    for second in seconds {
        out.write(&format!("{}\t{second}", pair.first), &())?;
    }
    Ok(())
}
