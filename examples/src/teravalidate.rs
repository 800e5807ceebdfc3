//! `teravalidate SORTED REPORT`: checks that terasort's output is in order, and sums its checksums.
//!
//! Each map reads one whole file, checks the order inside it, and writes its first and last key. One
//! reducer checks the order of those. A good report has the line `checksum` and no line `error`.

use mapreduce::input::FixedLengthInput;
use mapreduce::{Driver, Emitter, Job, Mapper, Reducer, Result, TaskContext, Text, Values, keys};

use crate::Example;
use crate::terasort::{KEY_BYTES, RECORD_BYTES};

pub const EXAMPLE: Example = Example {
    name: "teravalidate",
    summary: "Checks the order and checksum of terasort's output",
    jobs: || vec![Box::new(job())],
    drive,
};

const CHECKSUM: &str = "checksum";
const ERROR: &str = "error";

fn drive(driver: &Driver) -> Result<()> {
    let [sorted, report] = driver.exact_args("teravalidate <out-dir> <report-dir>")?;
    let job = job();
    let run = driver.job(&job).set(keys::SPLIT_MIN, i64::MAX).reducers(1);
    run.input(sorted).output(report).run().map(drop)
}

fn job() -> Job<str, str> {
    let records = FixedLengthInput(RECORD_BYTES);
    mapreduce::job("teravalidate", records, WithinFile::default()).reduce(BetweenFiles::default())
}

#[derive(Clone, Default)]
struct WithinFile {
    name: String,
    /// Empty until the first record.
    last_key: Vec<u8>,
    checksum: u128,
}

impl Mapper<FixedLengthInput, str, Text> for WithinFile {
    fn setup(&mut self, task: &TaskContext) -> Result<()> {
        self.name
            .extend(task.split().map(|split| split.file_name()));
        Ok(())
    }

    fn map(&mut self, record: &[u8], out: &mut Emitter<str, Text>) -> Result<()> {
        let (name, key) = (&self.name, &record[..KEY_BYTES.min(record.len())]);
        if self.last_key.is_empty() {
            out.write(&format!("{name}:begin"), key)?;
        } else if key < &self.last_key[..] {
            let (before, after) = (hex(&self.last_key), hex(key));
            let error = format!("misorder in {name} between {before} and {after}");
            out.write(ERROR, error.as_bytes())?;
        }
        self.checksum += u128::from(crc32fast::hash(record));
        key.clone_into(&mut self.last_key);
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<str, Text>) -> Result<()> {
        if self.last_key.is_empty() {
            return Ok(());
        }
        out.write(&format!("{}:end", self.name), &self.last_key)?;
        out.write(CHECKSUM, self.checksum.to_string().as_bytes())
    }
}

/// Holds the last edge of a file that it saw, and the key there.
#[derive(Clone, Default)]
struct BetweenFiles(String, Vec<u8>);

impl Reducer<str, Text, str, str> for BetweenFiles {
    fn reduce(
        &mut self,
        label: &str,
        values: &mut Values<str, Text>,
        out: &mut Emitter<str, str>,
    ) -> Result<()> {
        match label {
            CHECKSUM => {
                let sums = values.map(|sum| Ok(str::from_utf8(&sum)?.parse::<u128>()?));
                out.write(CHECKSUM, &format!("{:x}", sums.sum::<Result<u128>>()?))
            }
            ERROR => values.try_for_each(|error| complain(str::from_utf8(&error)?, out)),
            edge => values.try_for_each(|key| {
                let Self(last_edge, last_key) = std::mem::replace(self, Self(edge.into(), key));
                if self.1 >= last_key {
                    return Ok(());
                }
                let (before, after) = (hex(&last_key), hex(&self.1));
                let files = format!("  file {last_edge} key {before}\n  file {edge} key {after}");
                complain(&format!("bad key partitioning:\n{files}"), out)
            }),
        }
    }
}

fn complain(error: &str, out: &mut Emitter<str, str>) -> Result<()> {
    out.warn("The input is not sorted; the report says where");
    out.write(ERROR, error)
}

fn hex(key: &[u8]) -> String {
    let bytes: Vec<_> = key.iter().map(|byte| format!("{byte:02x}")).collect();
    bytes.join(" ")
}
