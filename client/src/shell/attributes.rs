//! Changing attributes: `-chmod`, `-chown`, `-chgrp` and `-setrep`.

use std::io::Write;
use std::thread;
use std::time::Duration;

use protocol::hdfs::calls::DatanodeReportType;
use protocol::{Context, Error, ErrorKind, Result};

use super::flags::{Flags, check_count};
use super::mode::ModeChange;
use super::{Outcome, Shell, Stop};
use crate::fs::FileSystem;
use crate::hdfs::Hdfs;

pub(super) fn chmod(shell: &mut Shell, args: &[String]) -> Outcome {
    // A mode such as `-w` looks like a flag.
    let (flags, operands) = args.split_at(
        args.iter()
            .take_while(|arg| ["-R", "--"].contains(&arg.as_str()))
            .count(),
    );
    check_count(operands, 2..)?;
    let mode = &operands[0];
    let change = ModeChange::parse(mode).ok_or_else(|| {
        Stop::misused(format!(
            "chmod : mode '{mode}' does not match the expected pattern."
        ))
    })?;
    shell.walk(
        &operands[1..],
        flags.iter().any(|flag| flag == "-R"),
        |_, item| {
            let permission = change.apply(item.status.permission, item.status.is_dir);
            if permission != item.status.permission {
                item.fs
                    .set_permission(item.path(), permission)
                    .context(|| format!("changing permissions of '{}'", item.shown))?;
            }
            Ok(())
        },
    )
}

pub(super) fn chown(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-R", 2..)?;
    let names = &flags.operands[0];
    let (owner, group) = names.trim().split_once(':').unwrap_or((names.trim(), ""));
    if !is_name(owner) || !is_name(group) {
        return Err(Stop::misused(format!(
            "'{names}' does not match expected pattern for [owner][:group]."
        )));
    }
    if owner.is_empty() && group.is_empty() {
        return Err(Stop::misused(format!(
            "'{names}' does not specify owner or group."
        )));
    }
    change_ownership(shell, &flags, owner, group)
}

pub(super) fn chgrp(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-R", 2..)?;
    let group = flags.operands[0].trim();
    if group.is_empty() || !is_name(group) {
        return Err(Stop::misused(format!(
            "'{group}' does not match expected pattern for group"
        )));
    }
    change_ownership(shell, &flags, "", group)
}

/// An empty name stays as it is.
fn change_ownership(shell: &mut Shell, flags: &Flags, owner: &str, group: &str) -> Outcome {
    shell.walk(&flags.operands[1..], flags.has("-R"), |_, item| {
        let owner = Some(owner).filter(|owner| !owner.is_empty() && *owner != item.status.owner);
        let group = Some(group).filter(|group| !group.is_empty() && *group != item.status.group);
        if owner.is_some() || group.is_some() {
            item.fs
                .set_owner(item.path(), owner, group)
                .context(|| format!("changing ownership of '{}'", item.shown))?;
        }
        Ok(())
    })
}

fn is_name(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_alphanumeric() || "-+_./@".contains(c))
}

pub(super) fn setrep(shell: &mut Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-R -w", 2..)?;
    let replication: u16 = match flags.operands[0].parse() {
        Ok(0) => return Err(Stop::misused("replication must be >= 1")),
        Ok(replication) => replication,
        Err(_) => {
            return Err(Stop::misused(
                "Illegal replication, a positive integer expected",
            ));
        }
    };
    let mut awaited = Vec::new();
    shell.walk(&flags.operands[1..], true, |shell, item| {
        if item.status.is_dir {
            return Ok(());
        }
        if !item.fs.set_replication(item.path(), replication)? {
            return Err(
                Error::other(format!("Could not set replication for: {}", item.shown)).into(),
            );
        }
        awaited.extend(flags.has("-w").then(|| item.clone()));
        Ok(writeln!(
            shell.out,
            "Replication {replication} set: {}",
            item.shown
        )?)
    })?;
    for item in awaited {
        write!(shell.out, "Waiting for {} ...", item.shown)?;
        shell.out.flush()?;
        if let Some(hdfs) = shell.file_systems.as_hdfs(&*item.fs) {
            wait_for_replicas(&hdfs, item.path(), replication.into())?;
        }
        writeln!(shell.out, " done")?;
    }
    Ok(())
}

/// A cluster with fewer nodes than `replication` is done when each of them has a replica.
fn wait_for_replicas(hdfs: &Hdfs, path: &str, replication: usize) -> Result<()> {
    wait_until(|| {
        let nodes = match hdfs.datanodes(DatanodeReportType::Live) {
            // Apache HDFS may tell only its superuser.
            Err(error) if error.kind() == ErrorKind::AccessDenied => replication,
            nodes => nodes?.len().max(1),
        };
        let files = hdfs.list_located(path)?;
        let mut blocks = files.iter().flat_map(|(_, blocks)| blocks);
        Ok(blocks.all(|block| block.nodes.len() == replication.min(nodes)))
    })
}

/// HDFS's protocol has no call that waits, so this asks again, ever less often.
pub(super) fn wait_until(mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let mut pause = Duration::from_millis(2);
    while !is_done()? {
        thread::sleep(pause);
        pause = Duration::from_secs(1).min(pause * 2);
    }
    Ok(())
}
