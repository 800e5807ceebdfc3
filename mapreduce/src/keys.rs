//! The settings that the engine and the stock formats read.

/// A task's memory for sorting, grouping and merging, in MiB.
pub const SORT_MB: &str = "mapreduce.task.io.sort.mb";
/// How many runs a reducer merges at once.
pub const SORT_FACTOR: &str = "mapreduce.task.io.sort.factor";
/// How many maps a job that makes its own input has, and Streaming's hint for splitting.
pub const MAPS: &str = "mapreduce.job.maps";
/// The smallest split.
pub const SPLIT_MIN: &str = "mapreduce.input.fileinputformat.split.minsize";
/// The largest split.
pub const SPLIT_MAX: &str = "mapreduce.input.fileinputformat.split.maxsize";
/// The most small files that one map of a Rust job with reducers takes.
pub const FILES_PER_MAP: &str = "howdah.input.files.per.map";
/// Whether input folders are read with their sub-folders.
pub const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
/// Whether sub-folders are passed over when they are not read.
pub const IGNORE_SUBDIRS: &str =
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
/// Lines of this many bytes or more are skipped, and counted.
pub const LINE_MAX: &str = "mapreduce.input.linerecordreader.line.maxlength";
/// What ends a record of text, in place of a line end.
pub const RECORD_DELIMITER: &str = "textinputformat.record.delimiter";
/// The byte between a line's key and its value.
pub const KEY_VALUE_SEPARATOR: &str =
    "mapreduce.input.keyvaluelinerecordreader.key.value.separator";
/// How many lines each map gets from [`crate::input::NLineInput`].
pub const LINES_PER_MAP: &str = "mapreduce.input.lineinputformat.linespermap";
/// The size of a record of [`crate::input::FixedLengthInput`].
pub const RECORD_LENGTH: &str = "fixedlengthinputformat.record.length";
/// The byte between the fields of [`crate::input::CsvInput`], where a file's first row misleads.
pub const CSV_SEPARATOR: &str = "howdah.input.csv.separator";
/// What stands between a key and its value in text output.
pub const OUTPUT_SEPARATOR: &str = "mapreduce.output.textoutputformat.separator";
/// Whether text output keeps the separator before an empty value.
pub const TRAILING_SEPARATOR: &str = "howdah.output.trailing.separator";
/// Whether a part file is created only when it gets a record.
pub const LAZY_OUTPUT: &str = "howdah.output.lazy";
/// Whether output is compressed.
pub const COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
/// The codec of compressed output.
pub const COMPRESS_CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
/// `RECORD`, `BLOCK` or `NONE`, for compressed SequenceFiles.
pub const COMPRESS_TYPE: &str = "mapreduce.output.fileoutputformat.compress.type";

/// The keys at which a totally ordered job's partitions begin, in hex.
pub(crate) const CUT_POINTS: &str = "howdah.partition.cut.points";
/// For `--check`: equal keys reach the reducer last first.
pub(crate) const REVERSE_VALUES: &str = "howdah.check.reverse.values";
/// For `--check`: the combiner never runs.
pub(crate) const SKIP_COMBINER: &str = "howdah.check.skip.combiner";
/// For `--check`: the combiner runs on its own output too.
pub(crate) const REPEAT_COMBINER: &str = "howdah.check.repeat.combiner";
