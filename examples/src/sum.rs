//! `sum IN… OUT`: each key of a table's first column, and the total of its second.

use mapreduce::input::{CsvInput, Row};
use mapreduce::{Context, Emitter, Job, Result, Sum, Text, parse};

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "sum",
    summary: "Adds up a table's second column for each key in its first",
    jobs: || vec![Box::new(job())],
    drive: |driver| driver.in_to_out(&job())?.run().map(drop),
};

fn job() -> Job<Text, i64> {
    mapreduce::job("sum", CsvInput::Data, read)
        .combine(Sum)
        .reduce(Sum)
}

fn read(row: Row, out: &mut Emitter<Text, i64>) -> Result<()> {
    let amount = parse(row.fields().nth(1).unwrap_or_default());
    let amount = amount.context(|| "expected a whole number in the second column")?;
    out.write(&row[0], &amount)
}
