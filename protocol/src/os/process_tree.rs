//! Finding and ending everything that a worker has started.

use std::collections::HashSet;
use std::{fs, io};

use rustix::process::{self, Pid, Signal};

/// Keeps this process's descendants findable: orphans become its children while it lives, and its
/// session marks them after it dies.
pub fn adopt_descendants() -> io::Result<()> {
    process::setsid()?;
    // A parent stops this process before it kills it. If it dies in between, the clearing up falls
    // to this one. The signal also comes when the parent's thread ends, so it must be harmless.
    process::set_parent_process_death_signal(Some(Signal::CONT))?;
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// How many descendants the process `pid` has, dead or alive.
pub fn count_descendants(pid: u32) -> usize {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter();
    let threads = threads.flatten().flatten();
    let lists = threads.flat_map(|it| fs::read_to_string(it.path().join("children")));
    let children = lists.collect::<Vec<_>>().join(" ");
    let children = children.split_whitespace().flat_map(str::parse);
    children.map(|child| 1 + count_descendants(child)).sum()
}

/// Kills the descendants of `root`, and the other members of the session that it leads. `root` is
/// this process or a child not yet reaped, so that its id cannot have passed to a stranger.
pub fn kill_descendants(root: u32) {
    let mut doomed = HashSet::from([root]);
    // A process may fork while the table is read, so read it until it holds nobody new.
    loop {
        let found = processes().filter(|(pid, parent, session)| {
            !doomed.contains(pid) && (*session == root || doomed.contains(parent))
        });
        let found: Vec<u32> = found.map(|(pid, ..)| pid).collect();
        if found.is_empty() {
            return;
        }
        for pid in found.iter().filter_map(|pid| Pid::from_raw(*pid as i32)) {
            // It may have ended by itself.
            let _ = process::kill_process(pid, Signal::KILL);
        }
        doomed.extend(found);
    }
}

/// Each process's id, parent and session.
fn processes() -> impl Iterator<Item = (u32, u32, u32)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name, in parentheses, may hold anything. State, parent, group and session follow.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        let parent = fields.nth(1)?.parse().ok()?;
        Some((pid, parent, fields.nth(1)?.parse().ok()?))
    })
}
