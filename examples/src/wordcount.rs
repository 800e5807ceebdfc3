//! `wordcount IN… OUT`

use mapreduce::{Emitter, Job, Line, Result, Sum, Text, TextInput};

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "wordcount",
    summary: "Counts the words in text",
    jobs: || vec![Box::new(job())],
    drive: |driver| driver.in_to_out(&job())?.run().map(drop),
};

fn job() -> Job<Text, i64> {
    mapreduce::job("wordcount", TextInput, tokenize)
        .combine(Sum)
        .reduce(Sum)
}

fn tokenize(line: Line, out: &mut Emitter<Text, i64>) -> Result<()> {
    for word in line.words() {
        out.write(word, &1)?;
    }
    Ok(())
}
