//! `--check`: running a job again in the other ways that MapReduce allows, to see whether its
//! answer depends on them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};

use client::fs::path;
use client::jobs::log;
use formats::lines::LineReader;
use formats::sequence;
use protocol::{Context, Error, Result};

use super::{Driver, Submission};
use crate::keys;

const LOGGER: &str = "mapreduce.Check";

/// Compares the output of `done` with that of each variation, and fails if any differs.
pub(super) fn vary(done: &Submission<'_>, input_bytes: u64, maps: u32) -> Result<()> {
    let Some(output) = &done.output else {
        return Ok(());
    };
    let (driver, (fs, path)) = (done.driver, done.driver.file_systems.resolve(output)?);
    let expected = digest(driver, output)?;
    let mut base = done.clone();
    (base.quiet, base.check) = (true, false);

    let size = input_bytes.div_ceil(2 * u64::from(maps) + 5);
    let mut variations = vec![(
        "other splits",
        base.clone()
            .set(keys::SPLIT_MIN, 1)
            .set(keys::SPLIT_MAX, size),
    )];
    if done.reducer_count()? > 0 {
        variations.push((
            "values in another order",
            base.clone().set(keys::REVERSE_VALUES, true),
        ));
        if done.job.shuffle(&done.settings)?.combiner.is_some() {
            variations.push((
                "the combiner not run",
                base.clone().set(keys::SKIP_COMBINER, true),
            ));
            variations.push((
                "the combiner run twice",
                base.set(keys::REPEAT_COMBINER, true),
            ));
        }
    }

    let mut changed = Vec::new();
    for (name, variation) in variations {
        let beside = path::join(
            path::parent(&path).unwrap_or("/"),
            &format!("check-{:016x}", fastrand::u64(..)),
        );
        let beside = format!("{}{beside}", fs.uri());
        let found = variation
            .output(&beside)
            .run()
            .and_then(|_| digest(driver, &beside));
        driver.delete(&beside);
        match &found {
            Ok(found) if *found == expected => {
                log("INFO", LOGGER, format_args!("With {name}: the same answer"))
            }
            Ok(_) => log("ERROR", LOGGER, format_args!("With {name}: another answer")),
            Err(error) => log(
                "ERROR",
                LOGGER,
                format_args!("With {name}: the job fails: {error}"),
            ),
        }
        changed.extend((found != Ok(expected)).then_some(name));
    }
    if changed.is_empty() {
        return Ok(());
    }
    Err(Error::other(format!(
        "The answer changes with {}",
        changed.join(", and with ")
    )))
}

/// A digest of the records in a folder, whatever their order and files.
fn digest(driver: &Driver, folder: &str) -> Result<u64> {
    let mut total = 0_u64;
    let mut add = |record: (&[u8], &[u8])| {
        let mut hasher = DefaultHasher::new();
        record.hash(&mut hasher);
        total = total.wrapping_add(hasher.finish());
    };
    let mut settings = driver.settings().clone();
    settings.set(keys::RECURSIVE, true);
    for file in driver.planner(&settings, &[folder.to_owned()]).files()? {
        let mut bytes = BufReader::new(driver.open(&file.uri)?);
        let mut read = || -> std::io::Result<()> {
            if sequence::sniff(bytes.fill_buf()?) {
                let mut reader = sequence::Reader::new(&mut bytes)?;
                while let Some(record) = reader.next_record()? {
                    add(record);
                }
            } else {
                let mut reader = LineReader::new(&mut bytes);
                while let Some(lines) = reader.next_lines()? {
                    lines.for_each(|line| add((&line, &[])));
                }
            }
            Ok(())
        };
        read().context(|| &file.uri)?;
    }
    Ok(total)
}
