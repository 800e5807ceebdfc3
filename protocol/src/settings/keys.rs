//! The names of settings that more than one crate reads, and Hadoop's old names.

/// The default file system, as `hdfs://host:port`. The namenode listens there.
pub const DEFAULT_FS: &str = "fs.defaultFS";
/// The `host:port` of the namenode's control calls.
pub const NAMENODE_CONTROL_ADDRESS: &str = "dfs.namenode.servicerpc-address";
/// The `host:port` of the status pages and WebHDFS.
pub const HTTP_ADDRESS: &str = "dfs.namenode.http-address";
/// The `host:port` of the jobtracker, or `local` to run jobs with no daemons.
pub const JOBTRACKER_ADDRESS: &str = "mapreduce.jobtracker.address";
/// The file that holds the cluster's secret.
pub const SECRET_FILE: &str = "howdah.secret.file";
/// The file of the token to show, which commands take from `HADOOP_TOKEN_FILE_LOCATION`.
pub const TOKEN_FILE: &str = "howdah.token.file";
/// The name that a datanode and the tasktracker beside it share.
pub const NODE_NAME: &str = "howdah.node.name";
/// The rack that a node stands in.
pub const NODE_RACK: &str = "howdah.node.rack";
/// The `host:port` at which a datanode serves blocks.
pub const DATANODE_ADDRESS: &str = "dfs.datanode.address";
/// The `host:port` at which a tasktracker serves map outputs and logs.
pub const TASKTRACKER_ADDRESS: &str = "mapreduce.tasktracker.http.address";
/// The host that a daemon binds in place of those in its addresses, such as `0.0.0.0`.
pub const BIND_HOST: &str = "howdah.bind.host";
/// Whether file-system callers from other hosts are taken at their word.
pub const TRUST_NETWORK: &str = "howdah.trust.network";
/// The certificates of the cluster's authority: each in base64, with commas between.
pub const TLS_PINNED: &str = "howdah.tls.pinned";
/// The PEM file with this host's certificate, and any that lead from it to the authority.
pub const TLS_CERTIFICATE_FILE: &str = "howdah.tls.certificate.file";
/// The PEM file with that certificate's key.
pub const TLS_KEY_FILE: &str = "howdah.tls.key.file";
/// The namenode's directory.
pub const NAMENODE_DIR: &str = "dfs.namenode.name.dir";
/// A datanode's disks. With [`NODE_NAME`], they let a task read that node's replicas directly.
pub const DATANODE_DIR: &str = "dfs.datanode.data.dir";
/// The jobtracker's directory.
pub const JOBTRACKER_DIR: &str = "mapreduce.jobtracker.jobhistory.location";
/// A tasktracker's directory.
pub const TASKTRACKER_DIR: &str = "mapreduce.cluster.local.dir";
/// The directories of the host's other tasktrackers, with commas between, each from this one's.
pub const TASKTRACKER_NEIGHBOURS: &str = "howdah.tasktracker.neighbours";
/// How many tasks a tasktracker runs at once.
pub const TASK_SLOTS: &str = "mapreduce.tasktracker.map.tasks.maximum";
/// The size of a new file's blocks.
pub const BLOCK_SIZE: &str = "dfs.blocksize";
/// How many replicas a new file asks for.
pub const REPLICATION: &str = "dfs.replication";
/// How many reducers a job has.
pub const REDUCES: &str = "mapreduce.job.reduces";
/// A job's name.
pub const JOB_NAME: &str = "mapreduce.job.name";

/// Hadoop's deprecated names, each with its current one.
#[rustfmt::skip]
pub const DEPRECATED: &[(&str, &str)] = &[
    ("dfs.block.size", BLOCK_SIZE),
    ("fs.default.name", DEFAULT_FS),
    ("io.sort.factor", "mapreduce.task.io.sort.factor"),
    ("io.sort.mb", "mapreduce.task.io.sort.mb"),
    ("job.local.dir", "mapreduce.job.local.dir"),
    ("key.value.separator.in.input.line", "mapreduce.input.keyvaluelinerecordreader.key.value.separator"),
    ("map.input.file", "mapreduce.map.input.file"),
    ("map.input.length", "mapreduce.map.input.length"),
    ("map.input.start", "mapreduce.map.input.start"),
    ("map.output.key.field.separator", "mapreduce.map.output.key.field.separator"),
    ("mapred.input.dir", "mapreduce.input.fileinputformat.inputdir"),
    ("mapred.input.dir.recursive", "mapreduce.input.fileinputformat.input.dir.recursive"),
    ("mapred.job.id", "mapreduce.job.id"),
    ("mapred.job.name", JOB_NAME),
    ("mapred.job.tracker", JOBTRACKER_ADDRESS),
    ("mapred.line.input.format.linespermap", "mapreduce.input.lineinputformat.linespermap"),
    ("mapred.linerecordreader.maxlength", "mapreduce.input.linerecordreader.line.maxlength"),
    ("mapred.map.max.attempts", "mapreduce.map.maxattempts"),
    ("mapred.map.tasks", "mapreduce.job.maps"),
    ("mapred.map.tasks.speculative.execution", "mapreduce.map.speculative"),
    ("mapred.max.split.size", "mapreduce.input.fileinputformat.split.maxsize"),
    ("mapred.min.split.size", "mapreduce.input.fileinputformat.split.minsize"),
    ("mapred.output.compress", "mapreduce.output.fileoutputformat.compress"),
    ("mapred.output.compression.codec", "mapreduce.output.fileoutputformat.compress.codec"),
    ("mapred.output.compression.type", "mapreduce.output.fileoutputformat.compress.type"),
    ("mapred.output.dir", "mapreduce.output.fileoutputformat.outputdir"),
    ("mapred.output.key.comparator.class", "mapreduce.job.output.key.comparator.class"),
    ("mapred.reduce.max.attempts", "mapreduce.reduce.maxattempts"),
    ("mapred.reduce.tasks", REDUCES),
    ("mapred.reduce.tasks.speculative.execution", "mapreduce.reduce.speculative"),
    ("mapred.task.id", "mapreduce.task.attempt.id"),
    ("mapred.task.is.map", "mapreduce.task.ismap"),
    ("mapred.task.partition", "mapreduce.task.partition"),
    ("mapred.task.timeout", "mapreduce.task.timeout"),
    ("mapred.text.key.comparator.options", "mapreduce.partition.keycomparator.options"),
    ("mapred.text.key.partitioner.options", "mapreduce.partition.keypartitioner.options"),
    ("mapred.textoutputformat.separator", "mapreduce.output.textoutputformat.separator"),
    ("mapred.tip.id", "mapreduce.task.id"),
    ("mapred.work.output.dir", "mapreduce.task.output.dir"),
    ("user.name", "mapreduce.job.user.name"),
];

pub(super) fn current(key: &str) -> &str {
    let renamed = DEPRECATED.iter().find(|(old, _)| *old == key);
    renamed.map_or(key, |(_, current)| current)
}
