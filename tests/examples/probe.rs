//! A user's program whose jobs try the engine's promises: `probe JOB IN OUT`.

use std::process::ExitCode;
use std::time::Duration;
use std::{fs, thread};

use mapreduce::input::Rows;
use mapreduce::{
    Emitter, Error, Job, JobDefinition, Line, Mapper, Result, Sum, Text, TextInput, Values, job,
    parse,
};

pub fn main() -> ExitCode {
    let jobs: [&dyn JobDefinition; 5] = [&sum(), &panics(), &skew(), &huge(), &average()];
    mapreduce::main(&jobs, |driver| {
        let [name, input, output] = driver.exact_args("probe JOB IN OUT")?;
        let job = jobs.iter().find(|job| job.name() == name);
        let job = job.ok_or_else(|| Error::invalid("no such job"))?;
        driver.job(*job).input(input).output(output).run().map(drop)
    })
}

fn number(line: Line, out: &mut Emitter<(), f64>) -> Result<()> {
    out.write(&(), &parse(line.bytes())?)
}

/// Each map ends only when its number is in the file `probe.turns`.
fn sum() -> Job<(), f64> {
    job("sum", TextInput, InTurn).reduce(Sum)
}

#[derive(Clone)]
struct InTurn;

impl Mapper<TextInput, (), f64> for InTurn {
    fn map(&mut self, line: Line, out: &mut Emitter<(), f64>) -> Result<()> {
        number(line, out)
    }

    fn cleanup(&mut self, out: &mut Emitter<(), f64>) -> Result<()> {
        let turns = out.settings().require("probe.turns")?;
        while !fs::read_to_string(turns)?.contains(&out.index().to_string()) {
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}

fn panics() -> Job<Text, ()> {
    let second_word = |line: Line, out: &mut Emitter<Text, ()>| {
        out.write(line.words().nth(1).expect("a second word"), &())
    };
    job("panics", TextInput, second_word).map_only()
}

/// One key with `probe.rows` values of 64 KiB. It writes how many came in order, and its peak memory.
fn skew() -> Job<u64, str> {
    fn make(row: u64, out: &mut Emitter<(), Text>) -> Result<()> {
        let mut value = vec![0; 64 << 10];
        value[..8].copy_from_slice(&row.to_be_bytes());
        out.write(&(), &value)
    }
    fn count(_: &(), values: &mut Values<(), Text>, out: &mut Emitter<u64, str>) -> Result<()> {
        let in_order = values
            .zip(0_u64..)
            .filter(|(value, row)| value.starts_with(&row.to_be_bytes()));
        let count = in_order.count() as u64;
        let status = fs::read_to_string("/proc/self/status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        out.write(&count, peak.unwrap_or_default().trim())
    }
    job("skew", Rows("probe.rows"), make).reduce(count)
}

fn huge() -> Job<Text, Text> {
    let inflate = |line: Line, out: &mut Emitter<Text, Text>| out.write(&line, &vec![0; 257 << 20]);
    job("huge", TextInput, inflate).reduce(mapreduce::Identity)
}

/// The classic mistake: a mean of means is not the mean.
fn average() -> Job<(), f64> {
    fn mean(_: &(), values: &mut Values<(), f64>, out: &mut Emitter<(), f64>) -> Result<()> {
        let (count, sum) = values.fold((0.0, 0.0), |(count, sum), x| (count + 1.0, sum + x));
        out.write(&(), &(sum / count))
    }
    job("average", TextInput, number).combine(mean).reduce(mean)
}
