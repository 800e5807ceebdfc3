//! `howdah dfsadmin`: the datanodes, safe mode, and exports of the namespace.

use std::io::{self, Write, stdout};
use std::path::{self, Path};
use std::thread;
use std::time::Duration;

use indicatif::HumanBytes;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use protocol::admin_calls::{Decommission, EXPORT_PATH};
use protocol::disk::sync_dir;
use protocol::hdfs::calls::{
    AdminState, DatanodeReportType, GetFsStats, SafeModeAction, SetSafeMode,
};
use protocol::hdfs::{DatanodeInfo, DiskReport, DiskState};
use protocol::{Context, Error, ErrorKind, Result};
use tempfile::NamedTempFile;

use crate::admin::Admin;
use crate::hdfs::Hdfs;
use crate::options::GenericOptions;

/// The command's options.
pub const USAGE: &str = "usage: howdah dfsadmin -report [-live] [-dead] [-decommissioning]
       howdah dfsadmin -decommission|-recommission NODE
       howdah dfsadmin -safemode get|wait|enter|leave
       howdah dfsadmin -fetchImage FILE|DIR
       howdah dfsadmin -restoreImage FILE";

/// HDFS's protocol has no call that waits for safe mode to end.
const SAFE_MODE_RETRY: Duration = Duration::from_millis(100);

/// Runs the command, and returns its exit code.
pub fn main(args: Vec<String>) -> u8 {
    match run(args) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            eprintln!("dfsadmin: {error}");
            255
        }
        _ => 0,
    }
}

fn run(args: Vec<String>) -> Result<()> {
    let options = GenericOptions::parse(args)?;
    let connect = || {
        let file_systems = options.file_systems()?;
        let (fs, _) = file_systems.resolve("/")?;
        let not_hdfs = || Error::invalid(format!("{} is not an HDFS file system", fs.uri()));
        file_systems.as_hdfs(&*fs).ok_or_else(not_hdfs)
    };
    match options.args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["-report", ref only @ ..]
            if only
                .iter()
                .all(|flag| ["-live", "-dead", "-decommissioning"].contains(flag)) =>
        {
            report(&*connect()?, only)
        }
        ["-safemode", word] => safe_mode(&*connect()?, word),
        [flag @ ("-decommission" | "-recommission"), node] => {
            Admin::new(&options.settings)?.call(&Decommission {
                node: node.to_owned(),
                is_leaving: flag == "-decommission",
            })
        }
        ["-fetchImage", target] => fetch_image(&Admin::new(&options.settings)?, Path::new(target)),
        _ => Err(Error::invalid(USAGE)),
    }
}

fn fetch_image(admin: &Admin, target: &Path) -> Result<()> {
    let mut target = path::absolute(target)?;
    if target.is_dir() {
        target.push(format!(
            "export-{}",
            Timestamp::now().strftime("%Y%m%dT%H%M%SZ")
        ));
    }
    let mut export = admin.get(EXPORT_PATH)?;
    let mut save = || {
        let dir = target.parent().unwrap_or(&target);
        let mut file = NamedTempFile::new_in(dir)?;
        io::copy(&mut export, &mut file)?;
        file.as_file().sync_all()?;
        file.persist(&target).map_err(|failed| failed.error)?;
        sync_dir(dir)
    };
    save().context(|| format!("cannot write {}", target.display()))?;
    Ok(writeln!(stdout(), "{}", target.display())?)
}

fn safe_mode(hdfs: &Hdfs, word: &str) -> Result<()> {
    let action = match word {
        "get" | "wait" => SafeModeAction::Get,
        "enter" => SafeModeAction::Enter,
        "leave" => SafeModeAction::Leave,
        "forceExit" => SafeModeAction::ForceExit,
        _ => return Err(Error::invalid(USAGE)),
    };
    let request = SetSafeMode {
        action: action as i32,
        checked: false,
    };
    let state = loop {
        match hdfs.call(&request)?.result {
            false => break "OFF",
            true if word == "wait" => thread::sleep(SAFE_MODE_RETRY),
            true => break "ON",
        }
    };
    Ok(writeln!(stdout(), "Safe mode is {state}")?)
}

fn report(hdfs: &Hdfs, only: &[&str]) -> Result<()> {
    let stats = hdfs.call(&GetFsStats {})?;
    let present = stats.used + stats.remaining;
    let mut out = stdout().lock();
    writeln!(out, "Configured Capacity: {}", size(stats.capacity))?;
    writeln!(out, "Present Capacity: {}", size(present))?;
    writeln!(out, "DFS Remaining: {}", size(stats.remaining))?;
    writeln!(out, "DFS Used: {}", size(stats.used))?;
    writeln!(out, "DFS Used%: {}", percent(stats.used, present))?;
    writeln!(out, "Replicated Blocks:")?;
    writeln!(out, "\tUnder replicated blocks: {}", stats.under_replicated)?;
    writeln!(
        out,
        "\tBlocks with corrupt replicas: {}",
        stats.corrupt_blocks
    )?;
    writeln!(out, "\tMissing blocks: {}", stats.missing_blocks)?;
    writeln!(
        out,
        "\tPending deletion blocks: {}",
        stats.pending_deletion_blocks
    )?;
    writeln!(out, "\n{:-<49}", "")?;

    for (flag, title, which) in [
        ("-live", "Live", DatanodeReportType::Live),
        ("-dead", "Dead", DatanodeReportType::Dead),
        (
            "-decommissioning",
            "Decommissioning",
            DatanodeReportType::Decommissioning,
        ),
    ] {
        let datanodes = hdfs.datanodes(which)?;
        if only.contains(&flag) || only.is_empty() && !datanodes.is_empty() {
            writeln!(out, "{title} datanodes ({}):\n", datanodes.len())?;
            datanodes
                .iter()
                .try_for_each(|node| describe(&mut out, node))?;
        }
    }
    Ok(())
}

fn describe(out: &mut impl Write, node: &DatanodeInfo) -> Result<()> {
    let heard = Timestamp::from_millisecond(node.last_update.cast_signed()).unwrap_or_default();
    let heard = heard.to_zoned_datetime(TimeZone::system());
    writeln!(
        out,
        "Name: {}:{} ({})",
        node.id.ip_addr,
        node.id.xfer_port,
        node.node_name()
    )?;
    writeln!(out, "Hostname: {}", node.id.host_name)?;
    if node.location != "/default-rack" {
        writeln!(out, "Rack: {}", node.location)?;
    }
    let status = match AdminState::try_from(node.admin_state) {
        Ok(AdminState::Normal) => "Normal",
        Ok(AdminState::DecommissionInProgress) => "Decommission in progress",
        Ok(AdminState::Decommissioned) => "Decommissioned",
        // Apache HDFS has two more states.
        Err(_) => "In maintenance",
    };
    writeln!(out, "Decommission Status : {status}")?;
    writeln!(out, "Configured Capacity: {}", size(node.capacity))?;
    writeln!(out, "DFS Used: {}", size(node.dfs_used))?;
    writeln!(out, "Non DFS Used: {}", size(node.non_dfs_used))?;
    writeln!(out, "DFS Remaining: {}", size(node.remaining))?;
    writeln!(out, "DFS Used%: {}", percent(node.dfs_used, node.capacity))?;
    writeln!(
        out,
        "DFS Remaining%: {}",
        percent(node.remaining, node.capacity)
    )?;
    writeln!(
        out,
        "Last contact: {}",
        heard.strftime("%a %b %d %H:%M:%S %Z %Y")
    )?;
    writeln!(out, "Num of Blocks: {}", node.num_blocks)?;
    if let Some(blocks) = node.blocks_to_drain {
        writeln!(out, "Blocks left to copy: {blocks}")?;
    }
    for disk in node.vitals.iter().flat_map(|vitals| &vitals.disks) {
        describe_disk(out, disk)?;
    }
    Ok(writeln!(out)?)
}

fn describe_disk(out: &mut impl Write, disk: &DiskReport) -> io::Result<()> {
    write!(
        out,
        "Disk: {}: {}",
        disk.path.escape_debug(),
        disk.condition()
    )?;
    if disk.state != DiskState::Failed as i32 {
        let [used, remaining, capacity] =
            [disk.used, disk.remaining, disk.capacity].map(HumanBytes);
        let replicas = disk.replicas;
        write!(
            out,
            ", {replicas} replicas, {used} used, {remaining} remaining of {capacity}"
        )?;
    }
    match &disk.cause {
        Some(cause) => writeln!(out, " ({})", cause.escape_debug()),
        None => writeln!(out),
    }
}

fn size(bytes: u64) -> String {
    format!("{bytes} ({})", HumanBytes(bytes))
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}%", 100.0 * part as f64 / whole.max(1) as f64)
}
