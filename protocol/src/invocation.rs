//! The name by which the user ran this program.

use std::env;
use std::path::Path;

/// The names under which the binary stands in for Hadoop's commands.
pub const HADOOP_COMMANDS: [&str; 5] = ["hadoop", "hdfs", "mapred", "yarn", "dfs"];

/// The last part of `argv[0]`.
pub fn invoked_name() -> String {
    let program = env::args_os().next().unwrap_or_default();
    let name = Path::new(&program).file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// False under one of Hadoop's names, whose plain output other tools parse even on a terminal.
pub fn invoked_as_howdah() -> bool {
    !HADOOP_COMMANDS.contains(&invoked_name().as_str())
}
