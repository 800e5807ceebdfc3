//! Loads a namenode, Howdah's or Apache's, with calls on empty files, and checks each answer.
//!
//! ```text
//! load calls HOST:PORT FILES ROUNDS    prints the best seconds for each kind of call
//! load churn HOST:PORT ROUNDS KEPT     creates files, and deletes each KEPT files later
//! ```

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use client::fs::{CreateOptions, FileSystem};
use client::hdfs::Hdfs;
use protocol::trust::current_user;
use protocol::{Error, Result, Settings};

/// As many as the tasks of a small cluster. Each waits for its answer before it calls again.
const CALLERS: usize = 64;
const FILES_PER_FOLDER: usize = 20;

/// One call on the file with this number. Says whether the answer was the right one.
type Call<'a> = &'a (dyn Fn(usize) -> Result<bool> + Sync);

fn main() -> Result<()> {
    let connect = |address| Hdfs::connect(address, &Settings::default(), &current_user()?);
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [mode, address, files, rounds] if mode == "calls" => {
            time_calls(&connect(address)?, files.parse()?, rounds.parse()?)
        }
        [mode, address, rounds, kept] if mode == "churn" => {
            churn(&connect(address)?, rounds.parse()?, kept.parse()?)
        }
        _ => Err(Error::invalid(
            "usage: load calls HOST:PORT FILES ROUNDS | churn HOST:PORT ROUNDS KEPT",
        )),
    }
}

fn time_calls(fs: &Hdfs, files: usize, rounds: usize) -> Result<()> {
    let folder = |file: usize| format!("/load/{}", file / FILES_PER_FOLDER);
    let old = |file| format!("{}/old{file}", folder(file));
    let new = |file| format!("{}/new{file}", folder(file));
    let siblings = |file| FILES_PER_FOLDER.min(files - file + file % FILES_PER_FOLDER);
    let calls: [(&str, Call); 5] = [
        ("create", &|file| create(fs, &old(file))),
        ("stat", &|file| Ok(fs.status(&old(file))?.is_some())),
        ("list", &|file| {
            Ok(fs.list(&folder(file))?.len() == siblings(file))
        }),
        ("rename", &|file| {
            fs.rename(&old(file), &new(file), false).map(|()| true)
        }),
        ("delete", &|file| fs.delete(&new(file), false)),
    ];
    let mut best = calls.map(|_| Duration::MAX);
    for _ in 0..rounds {
        for (&(name, call), best) in calls.iter().zip(&mut best) {
            let began = Instant::now();
            on_each(name, files, call)?;
            *best = began.elapsed().min(*best);
        }
    }
    for ((name, _), best) in calls.iter().zip(best) {
        println!("{name} {}", best.as_secs_f64());
    }
    Ok(())
}

/// Files live for a while, so that they reach every copy that a namenode keeps of its namespace.
fn churn(fs: &Hdfs, rounds: usize, kept: usize) -> Result<()> {
    let path = |file| format!("/churn/{file}");
    let kept = kept.clamp(1, rounds.max(1));
    on_each("create", kept, &|file| create(fs, &path(file)))?;
    for first in (0..rounds).step_by(kept) {
        on_each("churn", kept.min(rounds - first), &|file| {
            let file = first + file;
            Ok(create(fs, &path(file + kept))? && fs.delete(&path(file), false)?)
        })?;
    }
    Ok(())
}

fn create(fs: &Hdfs, path: &str) -> Result<bool> {
    let options = CreateOptions {
        create_parents: true,
        ..CreateOptions::default()
    };
    fs.create(path, &options)?.close().map(|()| true)
}

fn on_each(name: &str, files: usize, call: Call) -> Result<()> {
    let next = AtomicUsize::new(0);
    let caller = || loop {
        let file = next.fetch_add(1, Ordering::Relaxed);
        if file >= files {
            return Ok(());
        }
        if !call(file)? {
            return Err(Error::other(format!("{name} {file} gave a wrong answer")));
        }
    };
    thread::scope(|scope| {
        let callers: Vec<_> = (0..CALLERS).map(|_| scope.spawn(caller)).collect();
        let mut ends = callers.into_iter().map(|caller| caller.join());
        ends.try_for_each(|end| end.expect("a caller does not panic"))
    })
}
