//! `hdfs namenode -format`, which every tutorial runs and Howdah never needs.

use std::fs;
use std::io::{Write, stdin, stdout};

use protocol::disk::DirLock;
use protocol::{Context, Error, Result, Settings};

use super::{Cluster, Daemon, MAX_NODES, Role};

/// Erases the namespace and the blocks together, so that neither outlives the other. If there are
/// any, that takes `-force` or a yes.
pub fn format(options: &[String]) -> Result<()> {
    let given = |name: &str| {
        options
            .iter()
            .any(|option| option.eq_ignore_ascii_case(name))
    };
    let cluster = Cluster::locate()?;
    cluster.require_chosen("formatted")?;
    // A setting or a file would name other storage than this erases.
    let names_storage = |option: &&String| {
        ["-D", "-conf", "-fs"]
            .iter()
            .any(|generic| option.starts_with(generic))
    };
    if let Some(option) = options.iter().find(names_storage) {
        return Err(Error::invalid(format!(
            "-format takes no {option}: HOWDAH_DIR chooses the cluster"
        )));
    }
    let _lock = cluster.lock()?;
    if !cluster.running()?.is_empty() {
        return Err(Error::invalid(
            "the cluster is running and needs no formatting: to erase it, run `howdah stop` first",
        ));
    }
    // Not just the recorded nodes: a start that was cut short may have left more.
    let stores = Daemon::all(MAX_NODES)
        .filter(|daemon| matches!(daemon.role, Role::Namenode | Role::Datanode));
    let (mut dirs, settings) = (Vec::new(), Settings::from_dir(&cluster.conf_dir())?);
    for daemon in stores {
        let own = daemon.dir(&cluster);
        dirs.push(own.clone());
        if daemon.role == Role::Datanode {
            let disks = daemon.disks(&cluster, &settings)?.into_iter();
            dirs.extend(disks.filter(|disk| *disk != own && datanode::is_disk(disk)));
        }
    }
    dirs.retain(|dir| dir.exists());

    // A daemon that was started by hand holds only this lock.
    let _in_use = dirs
        .iter()
        .map(|dir| DirLock::acquire(dir))
        .collect::<Result<Vec<_>>>()?;
    let place = cluster.dir.display();
    if !dirs.is_empty() && !given("-force") {
        let mut answer = String::new();
        if !given("-nonInteractive") {
            eprint!("Re-format filesystem in {place} ? This erases every file in it. (Y or N) ");
            stdin().read_line(&mut answer)?;
        }
        if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            return Err(Error::invalid(format!(
                "format aborted: {place} keeps its files, and `howdah start` serves them"
            )));
        }
    }
    // The namenode's goes last: if this is cut short, no block is left without its namespace.
    for dir in dirs.iter().rev() {
        fs::remove_dir_all(dir).context(|| format!("cannot erase {}", dir.display()))?;
    }
    Ok(writeln!(
        stdout(),
        "Storage directory {place} has been successfully formatted."
    )?)
}
