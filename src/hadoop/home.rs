//! `$HADOOP_HOME`: Hadoop's layout, with this binary behind every command.

use std::env;
use std::fs::{self, Permissions};
use std::io::{Write, stdout};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use protocol::{Context, Error, HADOOP_COMMANDS, Result, Settings, disk};

use crate::cluster::Cluster;
use crate::jar::Placeholder;

/// Without YARN, Hadoop still runs jobs, so the scripts for HDFS start and stop everything.
const SCRIPTS: [(&str, &str); 6] = [
    ("start-all.sh", "start"),
    ("start-dfs.sh", "start"),
    ("start-yarn.sh", "start"),
    ("stop-all.sh", "stop"),
    ("stop-dfs.sh", "stop"),
    ("stop-yarn.sh", "stop jobtracker tasktracker"),
];

/// `howdah env`: prints the exports for a POSIX shell to evaluate.
pub fn print_env() -> Result<()> {
    let cluster = Cluster::locate()?;
    let (dir, home) = (quote(cluster.dir())?, quote(&cluster.hadoop_home())?);
    if home.contains(':') {
        return Err(Error::invalid(format!(
            "PATH cannot hold {home}: choose a HOWDAH_DIR with no colon"
        )));
    }
    let conf = quote(&cluster.conf_dir())?;
    let _lock = cluster.lock()?;
    install_home(&cluster)?;
    Ok(writeln!(
        stdout(),
        "export HOWDAH_DIR={dir};\n\
         export HADOOP_HOME={home};\n\
         export HADOOP_CONF_DIR={conf};\n\
         export PATH=\"$HADOOP_HOME/bin:$HADOOP_HOME/sbin:$PATH\";"
    )?)
}

/// Creates what is missing and corrects what is stale. The caller holds the cluster's lock.
pub fn install_home(cluster: &Cluster) -> Result<()> {
    let (home, program) = (cluster.hadoop_home(), env::current_exe()?);
    if !cluster.conf_dir().exists() {
        disk::create_private_dir(&cluster.conf_dir())?;
        Settings::default().store(&cluster.conf_dir())?;
    }
    let install = || -> Result<()> {
        fs::create_dir_all(home.join("bin"))?;
        for name in HADOOP_COMMANDS.iter().chain(&["howdah", "jps"]) {
            let link = home.join("bin").join(name);
            if !fs::read_link(&link).is_ok_and(|target| target == program) {
                if link.is_symlink() {
                    fs::remove_file(&link)?;
                }
                symlink(&program, link)?;
            }
        }
        // Scripts and not links, because people also run them as `sh start-dfs.sh`.
        let (dir, program) = (quote(cluster.dir())?, quote(&program)?);
        for (name, command) in SCRIPTS {
            let script = format!("#!/bin/sh\nHOWDAH_DIR={dir} exec {program} {command} \"$@\"\n");
            update(&home.join("sbin").join(name), script.as_bytes(), 0o700)?;
        }
        for jar in Placeholder::ALL {
            update(&home.join(jar.path()), &jar.bytes()?, 0o600)?;
        }
        Ok(())
    };
    install().context(|| format!("cannot set up {}", home.display()))
}

/// Nothing is synced: whatever a crash leaves of these files, the next start mends.
fn update(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    if !fs::read(path).is_ok_and(|old| old == content) {
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, content)?;
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    Ok(())
}

fn quote(path: &Path) -> Result<String> {
    let not_text = || Error::invalid(format!("the path {} is not UTF-8", path.display()));
    let text = path.to_str().ok_or_else(not_text)?;
    Ok(format!("'{}'", text.replace('\'', r"'\''")))
}
