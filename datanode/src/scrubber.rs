//! Reads a disk's finalized replicas now and then, so that rot is found while others are good.
//!
//! Its place is kept in a file, or a datanode that is often restarted would never reach its newest
//! replicas. That has a line each for the format's version, the time at which the round began, and
//! the next block id.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use protocol::disk::write_durably;
use protocol::{Error, ErrorKind, Result, Settings, now_ms};
use tracing::warn;

use crate::store::{DiskId, Store};

const PERIOD_HOURS: &str = "dfs.datanode.scan.period.hours";
const BYTES_PER_SECOND: &str = "dfs.block.scanner.volume.bytes.per.second";
const DEFAULT_PERIOD_HOURS: f64 = 24.0;

const FILE: &str = "scrubbed";
const VERSION: u64 = 1;
const SAVE_EVERY: Duration = Duration::from_secs(30);
/// What a seek is worth, so that small replicas are paced too.
const MIN_READ_BYTES: usize = 128 << 10;
/// Sleep does not count the time for which a machine is suspended, so the clock is read again.
const LONGEST_SLEEP_MS: u64 = 600_000;

pub struct Scrubber {
    disk: DiskId,
    file: PathBuf,
    period_ms: u64,
    bytes_per_second: u64,
    began_ms: u64,
    /// The lowest block id that this round has yet to read. `u64::MAX` once it is over.
    next: u64,
}

impl Scrubber {
    /// The scrubber of the disk at `dir`, or `None` if the settings turn it off.
    pub fn new(settings: &Settings, disk: DiskId, dir: &Path) -> Result<Option<Self>> {
        let bytes_per_second = settings.size_or(BYTES_PER_SECOND, 8 << 20)?;
        // Hadoop takes zero for the default.
        let hours = Some(settings.parse_or(PERIOD_HOURS, 0.0_f64)?).filter(|&hours| hours != 0.0);
        let hours = hours.unwrap_or(DEFAULT_PERIOD_HOURS);
        let file = dir.join(FILE);
        let text = fs::read_to_string(&file).unwrap_or_default();
        let numbers: Vec<u64> = text.lines().map_while(|line| line.parse().ok()).collect();
        let (began_ms, next) = match numbers[..] {
            [VERSION, began_ms, next] => (began_ms, next),
            [version, ..] if version > VERSION => {
                return Err(Error::invalid(format!(
                    "{} has format {version}, from a newer release of Howdah",
                    file.display()
                )));
            }
            // A lost place costs only a round.
            _ => (now_ms(), 0),
        };
        Ok((hours > 0.0 && bytes_per_second > 0).then_some(Self {
            disk,
            file,
            period_ms: (hours * 3_600_000.0) as u64,
            bytes_per_second,
            began_ms,
            next,
        }))
    }

    /// Makes a round in each period, until the process ends.
    pub fn run(mut self, store: &Store) {
        loop {
            self.finish_round(store);
            // The difference is absolute because the clock may have been set back.
            while let left_ms @ 1.. = self
                .period_ms
                .saturating_sub(now_ms().abs_diff(self.began_ms))
            {
                thread::sleep(Duration::from_millis(left_ms.min(LONGEST_SLEEP_MS)));
            }
            (self.began_ms, self.next) = (now_ms(), 0);
        }
    }

    fn finish_round(&mut self, store: &Store) {
        let mut saved = Instant::now();
        let blocks = store.catalog().finalized_from(self.disk, self.next);
        let bytes_per_second = self.bytes_per_second as f64;
        let pace = |bytes: usize| {
            let cost = bytes.max(MIN_READ_BYTES) as f64;
            thread::sleep(Duration::from_secs_f64(cost / bytes_per_second));
        };
        for &block in &blocks {
            match store.verify(block, pace) {
                Err(error) if error.kind() != ErrorKind::ReplicaNotFound => {
                    warn!("scrubbing blk_{}: {error}", block.id);
                }
                _ => {}
            }
            self.next = block.id.saturating_add(1);
            if saved.elapsed() >= SAVE_EVERY {
                self.save(store);
                saved = Instant::now();
            }
        }
        if !blocks.is_empty() {
            self.next = u64::MAX;
            self.save(store);
        }
    }

    fn save(&self, store: &Store) {
        if !store.is_writable(self.disk) {
            return;
        }
        let text = format!("{VERSION}\n{}\n{}\n", self.began_ms, self.next);
        if let Err(error) = write_durably(&self.file, text.as_bytes()) {
            warn!("{error}");
        }
    }
}
