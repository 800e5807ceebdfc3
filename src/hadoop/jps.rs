//! `jps`, with which tutorials check that the daemons are up.

use std::io::{Write, stdout};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use protocol::{Context, Result};

use crate::cluster::{Cluster, Role};

/// Lists the cluster's daemons, and then lets the JDK's `jps`, if there is one, list the JVMs.
pub fn jps(args: &[String]) -> Result<()> {
    let only_pids = args.iter().any(|arg| arg == "-q");
    for (daemon, process) in Cluster::locate()?.running()? {
        let name = match daemon.role {
            _ if only_pids => "",
            Role::Namenode => " NameNode",
            Role::Datanode => " DataNode",
            Role::Jobtracker => " JobTracker",
            Role::Tasktracker => " TaskTracker",
            Role::Web => " WebServer",
        };
        writeln!(stdout(), "{}{name}", process.pid())?;
    }
    jdk_jps().map_or(Ok(()), |jps| {
        Err(Command::new(&jps).args(args).exec()).context(|| jps.display())
    })
}

/// A `jps` with `howdah` beside it may be this one or another cluster's, which would call back here.
fn jdk_jps() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).find_map(|dir| {
        let jps = fs::canonicalize(dir.join("jps")).ok()?;
        let is_ours = fs::canonicalize(dir.join("howdah")).is_ok_and(|howdah| howdah == jps);
        (!is_ours).then_some(jps)
    })
}
