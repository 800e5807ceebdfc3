//! `terasort IN OUT`: sorts teragen's records by their first ten bytes.
//!
//! The shuffle does the sorting. Each reducer gets a range of keys, so the part files follow one
//! another in order.

use mapreduce::input::FixedLengthInput;
use mapreduce::output::{OutputFile, OutputFormat, RecordWriter};
use mapreduce::{Driver, Emitter, Identity, Job, Result, TaskContext, Text};

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "terasort",
    summary: "Sorts teragen's records, across all reducers",
    jobs: || vec![Box::new(job())],
    drive,
};

pub const RECORD_BYTES: usize = 100;
pub const KEY_BYTES: usize = 10;

fn drive(driver: &Driver) -> Result<()> {
    let [input, output] = driver.exact_args("terasort <in> <out>")?;
    let replication: u16 = driver
        .settings()
        .parse_or("mapreduce.terasort.output.replication", 1)?;
    let job = job();
    let run = driver.job(&job).set("dfs.replication", replication);
    run.input(input).output(output).run().map(drop)
}

fn job() -> Job<Text, Text> {
    mapreduce::job("terasort", FixedLengthInput(RECORD_BYTES), cut)
        .total_order()
        .reduce(Identity)
        .output(TeraOutput)
}

fn cut(record: &[u8], out: &mut Emitter<Text, Text>) -> Result<()> {
    let (key, value) = record.split_at(KEY_BYTES.min(record.len()));
    out.write(key, value)
}

/// Writes each key and value with nothing between or after them.
pub struct TeraOutput;

impl OutputFormat<Text, Text> for TeraOutput {
    fn create(&self, task: &TaskContext, name: &str) -> Result<Box<dyn RecordWriter<Text, Text>>> {
        Ok(Box::new(TeraWriter(OutputFile::create(task, name, None)?)))
    }
}

struct TeraWriter(OutputFile);

impl RecordWriter<Text, Text> for TeraWriter {
    fn write(&mut self, key: &Text, value: &Text) -> Result<()> {
        self.0.append(|bytes| {
            bytes.extend_from_slice(key);
            bytes.extend_from_slice(value);
        })
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.0.close()
    }
}
