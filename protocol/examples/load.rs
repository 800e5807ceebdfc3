//! Loads a namenode, Howdah's or Apache's, with calls on empty files, and checks each answer.
//!
//! ```text
//! load calls HOST:PORT CONNECTIONS FILES ROUNDS    prints the best seconds for each kind of call
//! load churn HOST:PORT CONNECTIONS ROUNDS KEPT     creates files, and deletes each KEPT files later
//! ```

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use protocol::hdfs::FsPermission;
use protocol::hdfs::calls::{self, NAMENODE_PROTOCOL, create_flag};
use protocol::ipc::{Client, Rpc};
use protocol::trust::current_user;
use protocol::{Error, Result};

/// Calls in flight, which the connections share, as a Java client's threads share its one.
const CALLERS: usize = 64;
const FILES_PER_FOLDER: usize = 20;
const HOLDER: &str = "load";

/// A call on each of the files with these numbers. Says whether all the answers were right.
type Step<'a> = &'a (dyn Fn(Range<usize>) -> Result<bool> + Sync);

struct Load {
    namenode: Client,
    connections: usize,
}

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let usage = || Error::invalid("usage: load calls|churn HOST:PORT CONNECTIONS N N");
    let [mode, address, connections, first, second] = &args[..] else {
        return Err(usage());
    };
    let load = Load {
        namenode: Client::connect(address, NAMENODE_PROTOCOL, &current_user()?)?,
        connections: connections.parse::<usize>()?.clamp(1, CALLERS),
    };
    match mode.as_str() {
        "calls" => load.time_calls(first.parse()?, second.parse()?),
        "churn" => load.churn(first.parse()?, second.parse()?),
        _ => Err(usage()),
    }
}

impl Load {
    fn time_calls(&self, count: usize, rounds: usize) -> Result<()> {
        let folder = |file: usize| format!("/load/{}", file / FILES_PER_FOLDER);
        let old = |file| format!("{}/old{file}", folder(file));
        let new = |file| format!("{}/new{file}", folder(file));
        let stat = |files| {
            let found = self.each(files, |file| calls::GetFileInfo { src: old(file) })?;
            Ok(found.iter().all(|found| found.fs.is_some()))
        };
        let list = |files: Range<usize>| {
            let lists = self.each(files.clone(), |file| calls::GetListing {
                src: folder(file),
                ..Default::default()
            })?;
            Ok(files.zip(lists).all(|(file, list)| {
                let siblings = FILES_PER_FOLDER.min(count - file + file % FILES_PER_FOLDER);
                list.dir_list.map(|list| list.partial_listing.len()) == Some(siblings)
            }))
        };
        let rename = |files| {
            let renamed = self.each(files, |file| calls::Rename {
                src: old(file),
                dst: new(file),
            })?;
            Ok(renamed.iter().all(|renamed| renamed.result))
        };
        let steps: [(&str, Step); 5] = [
            ("create", &|files| self.create(files, old)),
            ("stat", &stat),
            ("list", &list),
            ("rename", &rename),
            ("delete", &|files| self.delete(files, new)),
        ];
        let mut best = steps.map(|_| Duration::MAX);
        for _ in 0..rounds {
            for (&(name, step), best) in steps.iter().zip(&mut best) {
                let began = Instant::now();
                self.run(name, 0..count, step)?;
                *best = began.elapsed().min(*best);
            }
        }
        for ((name, _), best) in steps.iter().zip(best) {
            println!("{name} {}", best.as_secs_f64());
        }
        Ok(())
    }

    /// Files live for a while, so that they reach every copy that a namenode keeps of its namespace.
    fn churn(&self, rounds: usize, kept: usize) -> Result<()> {
        let (path, kept) = (|file| format!("/churn/{file}"), kept.max(1));
        self.run("create", 0..kept, &|files| self.create(files, path))?;
        (0..rounds).step_by(kept).try_for_each(|first| {
            self.run("churn", first..rounds.min(first + kept), &|files| {
                let created = self.create(files.clone(), |file| path(file + kept))?;
                Ok(created && self.delete(files, path)?)
            })
        })
    }

    fn create(&self, files: Range<usize>, path: impl Fn(usize) -> String) -> Result<bool> {
        let created = self.each(files.clone(), |file| calls::Create {
            src: path(file),
            masked: FsPermission { perm: 0o644 },
            client_name: HOLDER.to_owned(),
            create_flag: create_flag::CREATE,
            create_parent: true,
            replication: 3,
            block_size: 128 << 20,
            ..Default::default()
        })?;
        let closed = self.each(files.zip(created), |(file, created)| calls::Complete {
            src: path(file),
            client_name: HOLDER.to_owned(),
            last: None,
            file_id: created.fs.map_or(0, |status| status.file_id),
        })?;
        Ok(closed.iter().all(|closed| closed.result))
    }

    fn delete(&self, files: Range<usize>, path: impl Fn(usize) -> String) -> Result<bool> {
        let deleted = self.each(files, |file| calls::Delete {
            src: path(file),
            recursive: false,
        })?;
        Ok(deleted.iter().all(|deleted| deleted.result))
    }

    fn each<T, R: Rpc>(
        &self,
        items: impl Iterator<Item = T>,
        request: impl Fn(T) -> R,
    ) -> Result<Vec<R::Response>> {
        let requests: Vec<_> = items.map(request).collect();
        self.namenode.call_all(&requests)
    }

    fn run(&self, name: &str, files: Range<usize>, step: Step) -> Result<()> {
        let (next, at_once) = (AtomicUsize::new(files.start), CALLERS / self.connections);
        let connection = || loop {
            let first = next.fetch_add(at_once, Ordering::Relaxed);
            if first >= files.end {
                return Ok(());
            }
            if !step(first..files.end.min(first + at_once))? {
                return Err(Error::other(format!("{name} gave a wrong answer")));
            }
        };
        thread::scope(|scope| {
            let spawn = |_| scope.spawn(connection);
            let threads: Vec<_> = (0..self.connections).map(spawn).collect();
            let mut ends = threads.into_iter().map(|thread| thread.join());
            ends.try_for_each(|end| end.expect("a connection does not panic"))
        })
    }
}
