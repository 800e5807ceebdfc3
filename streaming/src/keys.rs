//! The settings that carry a Streaming job to its tasks.

pub const MAPPER: &str = "stream.map.streamprocessor";
pub const COMBINER: &str = "stream.combine.streamprocessor";
pub const REDUCER: &str = "stream.reduce.streamprocessor";
pub const INPUT_FORMAT: &str = "mapred.input.format.class";
pub const OUTPUT_FORMAT: &str = "mapred.output.format.class";
pub const RECORD_READER: &str = "stream.recordreader.class";
pub const IGNORE_KEY: &str = "stream.map.input.ignoreKey";
pub const PARTITIONER: &str = "mapred.partitioner.class";
pub const PARTITIONER_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
pub const PARTITION_FIELDS: &str = "num.key.fields.for.partition";
pub const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
pub const COMPARATOR_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
pub const KEY_FIELD_SEPARATOR: &str = "mapreduce.map.output.key.field.separator";
pub const TIMEOUT: &str = "mapreduce.task.timeout";
pub const EXIT_IS_FAILURE: &str = "stream.non.zero.exit.is.failure";
pub const REPORTER_PREFIX: &str = "stream.stderr.reporter.prefix";
pub const TRUNCATE_LIMIT: &str = "stream.jobconf.truncate.limit";
/// Followed by a name, this holds one `-cmdenv`.
pub const ENV_PREFIX: &str = "howdah.streaming.env.";
/// Where commands run, if not in the task's directory.
pub const DIRECTORY: &str = "howdah.streaming.directory";
