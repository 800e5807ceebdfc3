//! `dedup IN… OUT`: writes each different line once, as `sort -u` does.
//!
//! The line is the key, so the shuffle brings its copies together.

use mapreduce::{Emitter, Fold, Job, Line, Result, Text, TextInput};

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "dedup",
    summary: "Removes repeated lines",
    jobs: || vec![Box::new(job())],
    drive: |driver| driver.in_to_out(&job())?.run().map(drop),
};

fn job() -> Job<Text, ()> {
    let once = Fold(|(), ()| Ok(()));
    mapreduce::job("dedup", TextInput, as_key)
        .combine(once)
        .reduce(once)
}

fn as_key(line: Line, out: &mut Emitter<Text, ()>) -> Result<()> {
    out.write(&line, &())
}
