//! Whole jobs on the real engine, run on local files.

mod api;
mod engine;
mod input;

use mapreduce::{Emitter, Job, Line, Result, Sum, Text, TextInput};

fn tokenize(line: Line, out: &mut Emitter<Text, i64>) -> Result<()> {
    line.words().try_for_each(|word| out.write(word, &1))
}

fn word_count() -> Job<Text, i64> {
    mapreduce::job("count", TextInput, tokenize)
        .combine(Sum)
        .reduce(Sum)
}

fn text(bytes: Result<Vec<u8>>) -> String {
    String::from_utf8(bytes.unwrap()).unwrap()
}
