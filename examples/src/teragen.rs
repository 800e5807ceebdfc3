//! `teragen ROWS OUT`: writes the sort benchmark's records, of 100 bytes each.
//!
//! There is no input file. Each map gets a range of row numbers, and jumps the random generator to
//! its first row, so the bytes are the same however many maps make them.

use mapreduce::input::Rows;
use mapreduce::{Driver, Emitter, Error, Job, Mapper, Result, TaskContext, Text};

use crate::Example;
use crate::terasort::{KEY_BYTES, RECORD_BYTES, TeraOutput};

pub const EXAMPLE: Example = Example {
    name: "teragen",
    summary: "Makes the input of terasort",
    jobs: || vec![Box::new(job())],
    drive,
};

const ROWS: &str = "mapreduce.terasort.num-rows";

fn drive(driver: &Driver) -> Result<()> {
    let [rows, output] = driver.exact_args("teragen <num rows> <output dir>")?;
    let rows = parse_count(rows).ok_or_else(|| {
        Error::invalid(format!(
            "{rows:?} is not a number of rows, such as 1000, 10k, 10m, 1b or 1t"
        ))
    })?;
    driver.job(&job()).set(ROWS, rows).output(output).run()?;
    Ok(())
}

fn parse_count(text: &str) -> Option<u64> {
    let mut suffixes = "kmbt".chars().zip(1..);
    let (digits, power) = suffixes
        .find_map(|(suffix, power)| Some((text.strip_suffix(suffix)?, power)))
        .unwrap_or((text, 0));
    digits.parse::<u64>().ok()?.checked_mul(1000_u64.pow(power))
}

fn job() -> Job<Text, Text> {
    mapreduce::job("teragen", Rows(ROWS), Generate::default())
        .map_only()
        .output(TeraOutput)
}

#[derive(Clone, Default)]
struct Generate {
    random: u128,
    checksum: i64,
}

impl Mapper<Rows, Text, Text> for Generate {
    fn setup(&mut self, task: &TaskContext) -> Result<()> {
        self.random = random_after(task.split().map_or(0, |split| split.range.start));
        Ok(())
    }

    fn map(&mut self, row: u64, out: &mut Emitter<Text, Text>) -> Result<()> {
        self.random = Step::ONE.apply(self.random);
        let record = record(row, self.random);
        self.checksum = self.checksum.wrapping_add(crc32fast::hash(&record).into());
        let (key, value) = record.split_at(KEY_BYTES);
        out.write(key, value)
    }

    fn cleanup(&mut self, out: &mut Emitter<Text, Text>) -> Result<()> {
        let group = "org.apache.hadoop.examples.terasort.TeraGen$Counters";
        out.increment(group, "CHECKSUM", self.checksum);
        Ok(())
    }
}

/// The layout of the benchmark's `gensort`: a random key, the row in hex, and random filler.
fn record(row: u64, random: u128) -> [u8; RECORD_BYTES] {
    let digit =
        |number: u64, place: usize| b"0123456789ABCDEF"[(number >> (4 * place)) as usize & 15];
    let mut record = [b'0'; RECORD_BYTES];
    record[..KEY_BYTES].copy_from_slice(&random.to_be_bytes()[..KEY_BYTES]);
    record[10..12].copy_from_slice(b"\x00\x11");
    for (place, byte) in record[28..44].iter_mut().rev().enumerate() {
        *byte = digit(row, place);
    }
    record[44..48].copy_from_slice(b"\x88\x99\xaa\xbb");
    for (place, four) in record[48..96].rchunks_exact_mut(4).enumerate() {
        four.fill(digit(random as u64, place));
    }
    record[96..].copy_from_slice(b"\xcc\xdd\xee\xff");
    record
}

/// Some steps of a linear congruential generator: `x` becomes `x * factor + offset`.
#[derive(Clone, Copy)]
struct Step {
    factor: u128,
    offset: u128,
}

impl Step {
    const ONE: Self = Self {
        factor: 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645,
        offset: 0x4a69_6d47_7261_7952_4950_2020_2020_2001,
    };

    fn apply(self, x: u128) -> u128 {
        x.wrapping_mul(self.factor).wrapping_add(self.offset)
    }

    fn twice(self) -> Self {
        Self {
            factor: self.factor.wrapping_mul(self.factor),
            offset: self.apply(self.offset),
        }
    }
}

/// The generator's state after `steps` steps from zero, found by repeated squaring.
fn random_after(steps: u64) -> u128 {
    let (mut random, mut step) = (0, Step::ONE);
    for bit in 0..u64::BITS {
        if steps >> bit & 1 == 1 {
            random = step.apply(random);
        }
        step = step.twice();
    }
    random
}
