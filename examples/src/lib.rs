//! Howdah's built-in jobs: `howdah jar examples NAME ARG…`.
//!
//! Each is written on the public job API alone, and is short enough to learn from. Those that Hadoop
//! has too take its arguments and write its bytes.

mod calls;
mod clean;
mod dedup;
mod grep;
mod invertedindex;
mod join;
mod kmeans;
mod maxtemp;
mod options;
mod pi;
mod secondarysort;
mod sort;
mod sum;
mod teragen;
mod terasort;
mod teravalidate;
mod wordcount;

use client::options::{GenericOptions, did_you_mean};
use mapreduce::{Driver, Error, JobDefinition, Result};

/// One command of the examples.
struct Example {
    name: &'static str,
    summary: &'static str,
    jobs: fn() -> Vec<Box<dyn JobDefinition>>,
    drive: fn(&Driver) -> Result<()>,
}

const EXAMPLES: &[Example] = &[
    calls::EXAMPLE,
    clean::EXAMPLE,
    dedup::EXAMPLE,
    grep::EXAMPLE,
    invertedindex::EXAMPLE,
    join::EXAMPLE,
    kmeans::EXAMPLE,
    maxtemp::EXAMPLE,
    pi::EXAMPLE,
    secondarysort::EXAMPLE,
    sort::EXAMPLE,
    sum::EXAMPLE,
    teragen::EXAMPLE,
    terasort::EXAMPLE,
    teravalidate::EXAMPLE,
    wordcount::EXAMPLE,
];

/// Runs the example that the first argument names, and gives the exit code.
pub fn main(args: Vec<String>) -> u8 {
    mapreduce::exit_code(GenericOptions::parse(args).and_then(|mut options| {
        let name = (!options.args.is_empty()).then(|| options.args.remove(0));
        let example = EXAMPLES
            .iter()
            .find(|example| Some(example.name) == name.as_deref());
        (example.ok_or_else(|| usage(name))?.drive)(&Driver::built_in(options)?)
    }))
}

/// Every job of every example, for a worker to run.
pub fn jobs() -> Vec<Box<dyn JobDefinition>> {
    EXAMPLES
        .iter()
        .flat_map(|example| (example.jobs)())
        .collect()
}

/// A line for each example: its name, and what it does.
pub fn list() -> String {
    let row = |example: &Example| format!("\n  {:14} {}", example.name, example.summary);
    EXAMPLES.iter().map(row).collect()
}

fn usage(name: Option<String>) -> Error {
    let problem = name.map_or("Name an example.".to_owned(), |name| {
        let hint = did_you_mean(&name, EXAMPLES.iter().map(|example| example.name));
        let hint = hint.map_or(String::new(), |hint| format!(" {hint}"));
        format!("There is no example called {name:?}.{hint}")
    });
    Error::invalid(format!("{problem} The examples are:{}", list()))
}
