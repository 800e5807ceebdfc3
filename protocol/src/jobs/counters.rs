//! A job's counters, in Hadoop's groups and under Hadoop's names.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Settings};

/// One of Hadoop's built-in counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The Java class that names its group.
    pub group: &'static str,
    /// Its name in programs, such as `MAP_INPUT_RECORDS`.
    pub name: &'static str,
    /// Its name in reports, such as `Map input records`.
    pub label: &'static str,
}

macro_rules! built_in {
    ($($group:literal $title:literal { $($name:ident $label:literal,)* })*) => {
        impl Counter {
            $($(
                #[doc = $label]
                pub const $name: Self = Self { group: $group, name: stringify!($name), label: $label };
            )*)*

            /// The title of each built-in group and its counters, in the order of Hadoop's report.
            pub const GROUPS: &[(&str, &[Self])] = &[$(($title, &[$(Self::$name),*])),*];
        }
    };
}

built_in! {
    "org.apache.hadoop.mapreduce.JobCounter" "Job Counters " {
        NUM_FAILED_MAPS "Failed map tasks",
        NUM_FAILED_REDUCES "Failed reduce tasks",
        NUM_KILLED_MAPS "Killed map tasks",
        NUM_KILLED_REDUCES "Killed reduce tasks",
        TOTAL_LAUNCHED_MAPS "Launched map tasks",
        TOTAL_LAUNCHED_REDUCES "Launched reduce tasks",
        OTHER_LOCAL_MAPS "Other local map tasks",
        DATA_LOCAL_MAPS "Data-local map tasks",
        RACK_LOCAL_MAPS "Rack-local map tasks",
        MILLIS_MAPS "Total time spent by all map tasks (ms)",
        MILLIS_REDUCES "Total time spent by all reduce tasks (ms)",
    }
    "org.apache.hadoop.mapreduce.TaskCounter" "Map-Reduce Framework" {
        MAP_INPUT_RECORDS "Map input records",
        MAP_OUTPUT_RECORDS "Map output records",
        MAP_OUTPUT_BYTES "Map output bytes",
        MAP_OUTPUT_MATERIALIZED_BYTES "Map output materialized bytes",
        COMBINE_INPUT_RECORDS "Combine input records",
        COMBINE_OUTPUT_RECORDS "Combine output records",
        REDUCE_INPUT_GROUPS "Reduce input groups",
        REDUCE_SHUFFLE_BYTES "Reduce shuffle bytes",
        REDUCE_INPUT_RECORDS "Reduce input records",
        REDUCE_OUTPUT_RECORDS "Reduce output records",
        SPILLED_RECORDS "Spilled Records",
        SHUFFLED_MAPS "Shuffled Maps ",
        FAILED_SHUFFLE "Failed Shuffles",
        MERGED_MAP_OUTPUTS "Merged Map outputs",
    }
    "org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter" "File Input Format Counters " {
        BYTES_READ "Bytes Read",
    }
    "org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter" "File Output Format Counters " {
        BYTES_WRITTEN "Bytes Written",
    }
}

impl Counter {
    /// Whether `group` is one of [`Self::GROUPS`].
    pub fn is_built_in(group: &str) -> bool {
        let mut groups = Self::GROUPS.iter();
        groups.any(|(_, counters)| counters[0].group == group)
    }
}

/// Totals by group and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters(BTreeMap<String, BTreeMap<String, i64>>);

impl Counters {
    const LIMIT_KEY: &str = "mapreduce.job.counters.max";

    /// Adds `amount` to a counter, which is created at zero.
    pub fn add(&mut self, group: &str, name: &str, amount: i64) {
        // Mappers count per record, so the common case must not allocate.
        if let Some(total) = self.0.get_mut(group).and_then(|group| group.get_mut(name)) {
            *total = total.saturating_add(amount);
        } else {
            let group = self.0.entry(group.to_owned()).or_default();
            group.insert(name.to_owned(), amount);
        }
    }

    /// Adds `amount` to a built-in counter.
    pub fn count(&mut self, counter: Counter, amount: u64) {
        self.add(
            counter.group,
            counter.name,
            amount.try_into().unwrap_or(i64::MAX),
        );
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (group, name, amount) in other.iter() {
            self.add(group, name, amount);
        }
    }

    /// A counter's total, if anything has counted it.
    pub fn get(&self, group: &str, name: &str) -> Option<i64> {
        self.0.get(group)?.get(name).copied()
    }

    /// A built-in counter's total.
    pub fn total(&self, counter: Counter) -> i64 {
        self.get(counter.group, counter.name).unwrap_or(0)
    }

    /// Fails if the job's own code has made more counters than `limit`.
    pub fn check_limit(&self, limit: usize) -> Result<()> {
        let own = self
            .0
            .iter()
            .filter(|(group, _)| !Counter::is_built_in(group));
        let count: usize = own.map(|(_, counters)| counters.len()).sum();
        if count > limit {
            return Err(Error::invalid(format!(
                "Too many counters: {count} max={limit} ({} sets the limit)",
                Self::LIMIT_KEY
            )));
        }
        Ok(())
    }

    /// The limit that a job's settings give for [`Self::check_limit`].
    pub fn limit(settings: &Settings) -> Result<usize> {
        settings.parse_or(Self::LIMIT_KEY, 120)
    }

    /// Every group, name and total.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.0.iter().flat_map(|(group, counters)| {
            let counters = counters.iter();
            counters.map(move |(name, total)| (&**group, &**name, *total))
        })
    }
}
