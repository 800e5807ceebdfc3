//! What the daemons did to their files, as `strace` saw it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// Every string comes in hex, and every descriptor with its path. Syncs are slowed down, so that one
/// which nobody waited for is still under way when the client has its answer.
pub const STRACE_OPTIONS: &str = "-f -qq -y -xx -s 16777216 --seccomp-bpf -e signal=none \
    -e trace=?open,openat,?mkdir,mkdirat,?symlink,symlinkat,?rename,?renameat,renameat2,?unlink,unlinkat,\
    ?rmdir,write,pwrite64,ftruncate,fsync,fdatasync,syncfs \
    -e inject=fsync,fdatasync:delay_enter=3ms";

/// A call that succeeded, on a path within the cluster's directory.
pub struct Event {
    /// Where in the trace its line ends. That is the only clock.
    pub at: u64,
    pub path: PathBuf,
    pub call: Call,
}

pub enum Call {
    Create {
        truncate: bool,
    },
    MakeDir,
    Symlink(PathBuf),
    RenameTo(PathBuf),
    Remove,
    /// With no offset, the bytes go at the end.
    Write(Option<usize>, Vec<u8>),
    SetLength(usize),
    /// A sync covers what was done before it began, once it has ended.
    BeginSync {
        thread: u32,
        is_of_everything: bool,
    },
    EndSync {
        thread: u32,
    },
}

/// The events under `root`, and whether a daemon was stopped in the middle of another.
pub fn parse(trace: &str, root: &Path) -> (Vec<Event>, bool) {
    let (mut events, mut at, mut is_cut_short) = (Vec::new(), 0, false);
    let mut unfinished = HashMap::new();
    for line in trace.lines() {
        at += line.len() as u64 + 1;
        let (thread, text) = line.split_once(' ').unwrap();
        let (thread, text) = (thread.parse().unwrap(), text.trim_start());
        let resumed = text.split_once(" resumed>").map(|(_, rest)| rest);
        let text = match resumed {
            Some(rest) => unfinished.remove(&thread).unwrap_or(String::new()) + rest,
            None => text.to_owned(),
        };
        let (call, result) = text.rsplit_once(" = ").unwrap_or((&text, ""));
        let call = call.trim_end_matches(" <unfinished ...>").trim_end();
        let Some((name, args)) = call.trim_end_matches(')').split_once('(') else {
            continue;
        };
        let args: Vec<_> = args.split(", ").collect();
        let Some(path) = path_of(name, &args).filter(|path| is_watched(path, root)) else {
            continue;
        };
        let mut push = |call| {
            events.push(Event {
                at,
                path: path.clone(),
                call,
            })
        };
        if name.contains("sync") && resumed.is_none() {
            let is_of_everything = name == "syncfs";
            push(Call::BeginSync {
                thread,
                is_of_everything,
            });
        }
        match result.split([' ', '<']).next().unwrap() {
            "" => drop(unfinished.insert(thread, call.to_owned())),
            "?" => is_cut_short = true,
            "-1" => {}
            count => interpret(name, &args, count.parse().unwrap(), thread)
                .into_iter()
                .for_each(push),
        }
    }
    (events, is_cut_short || !unfinished.is_empty())
}

/// The daemons' logs are promised to nobody.
pub fn is_watched(path: &Path, root: &Path) -> bool {
    path.starts_with(root) && !path.starts_with(root.join("cluster/logs"))
}

fn interpret(name: &str, args: &[&str], count: usize, thread: u32) -> Option<Call> {
    let has = |flag| args.iter().any(|arg| arg.contains(flag));
    let data = || decode(args[1])[..count].to_vec();
    Some(match name {
        "open" | "openat" if has("O_CREAT") || has("O_TRUNC") => Call::Create {
            truncate: has("O_TRUNC"),
        },
        "open" | "openat" => return None,
        "mkdir" | "mkdirat" => Call::MakeDir,
        "symlink" | "symlinkat" => Call::Symlink(to_path(args[0])),
        "rename" | "renameat" | "renameat2" => Call::RenameTo(named_paths(args).remove(1)),
        "unlink" | "unlinkat" | "rmdir" => Call::Remove,
        "write" => Call::Write(None, data()),
        "pwrite64" => Call::Write(Some(args[3].parse().unwrap()), data()),
        "ftruncate" => Call::SetLength(args[1].parse().unwrap()),
        "fsync" | "fdatasync" | "syncfs" => Call::EndSync { thread },
        _ => panic!("{name} was not asked for"),
    })
}

fn path_of(name: &str, args: &[&str]) -> Option<PathBuf> {
    match name {
        "write" | "pwrite64" | "ftruncate" | "fsync" | "fdatasync" | "syncfs" => {
            Some(to_path(args[0])).filter(|_| !args[0].contains("deleted"))
        }
        "symlink" | "symlinkat" => named_paths(args).pop(),
        _ => named_paths(args).into_iter().next(),
    }
}

/// The strings among `args`, each joined to the descriptor before it.
fn named_paths(args: &[&str]) -> Vec<PathBuf> {
    let before = [""].iter().chain(args);
    let named = before.zip(args).filter(|(_, arg)| arg.starts_with('"'));
    named
        .map(|(dir, name)| to_path(dir).join(to_path(name)))
        .collect()
}

fn to_path(arg: &str) -> PathBuf {
    OsString::from_vec(decode(arg)).into()
}

fn decode(arg: &str) -> Vec<u8> {
    let digits = arg.split('\\').skip(1).map(|escape| &escape[1..3]);
    digits
        .map(|digits| u8::from_str_radix(digits, 16).unwrap())
        .collect()
}
