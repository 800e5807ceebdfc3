//! A worker's JVM.
//!
//! A JVM cannot change its working directory, so it has one of its own, into which each task's
//! files move. That lies beside the directories of the worker's jobs:
//!
//! ```text
//! jvm-WORKER-*/work/, tmp/    emptied after each task
//! jvm-WORKER-*/.bridge/       the jars, if they came with a job
//! ```

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{self, Child};

use client::jobs::tail;
use mapreduce::{Counters, TaskContext};
use protocol::{Context, Error, ErrorKind, Result, Settings};
use rustix::process::{Pid, test_kill_process};
use tempfile::TempDir;

use crate::bridge::{Bridge, option};
use crate::jdk::Jdk;
use crate::keys;
use crate::wire::{self, Body, Message, Tag};

/// Where in a task's directory a bridge that travelled with its job is.
pub const SHIPPED_BRIDGE: &str = ".bridge";
/// How much of a dead JVM's output is quoted.
const QUOTED_BYTES: u64 = 4 << 10;

/// All that is fixed when a JVM starts.
#[derive(PartialEq, Eq)]
pub struct Recipe {
    jdk: Jdk,
    /// The driver's, whose name is a digest of its contents.
    bridge: Bridge,
    options: Vec<String>,
    variables: Vec<(String, String)>,
    /// The user's classes, for a JVM that has them beside Hadoop's and so runs one attempt only.
    own_classes: Vec<PathBuf>,
}

impl Recipe {
    pub fn of(task: &TaskContext) -> Result<Self> {
        let settings = task.settings();
        let phase = if task.split().is_some() {
            "map"
        } else {
            "reduce"
        };
        let setting = |name: &str| {
            let own = settings.get(&format!("mapreduce.{phase}.{name}"));
            own.or(settings.get(&format!("mapred.child.{name}")))
                .unwrap_or_default()
        };
        let mut options: Vec<_> = setting("java.opts")
            .split_whitespace()
            .map(str::to_owned)
            .collect();
        if !options.iter().any(|option| option.starts_with("-Xmx")) {
            // Hadoop's share of a container, which is a gigabyte there unless it is set.
            let container = settings.parse_or(&format!("mapreduce.{phase}.memory.mb"), 0_i64)?;
            let heap = if container > 0 {
                container * 4 / 5
            } else {
                1024
            };
            options.insert(0, format!("-Xmx{heap}m"));
        }
        let variables = setting("env")
            .split(',')
            .filter_map(|pair| pair.trim().split_once('='));
        let variables = variables.chain([("HADOOP_USER_NAME", task.file_systems().user())]);
        let jdk = Jdk::at(Path::new(settings.require(keys::JDK)?)).or_else(|_| Jdk::find());
        // What failed in a shared JVM may have failed because of it.
        let shares =
            task.attempt().number == 0 && settings.flag_or(keys::REUSE, can_share(settings))?;
        let own_classes = class_path(settings)?.filter(|_| !shares);
        Ok(Self {
            own_classes: own_classes.map(PathBuf::from).collect(),
            jdk: jdk.context(|| "on a tasktracker")?,
            bridge: Bridge {
                dir: settings.require(keys::BRIDGE)?.into(),
            },
            options,
            variables: variables
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
        })
    }
}

/// Some of Hadoop's classes look for the user's only on their own class path.
fn can_share(settings: &Settings) -> bool {
    let needs = [
        ("mapreduce.jdbc.driver.class", ""),
        ("io.serializations", ".JavaSerialization"),
        ("mapreduce.map.output.value.class", ".TupleWritable"),
        ("mapreduce.job.output.value.class", ".TupleWritable"),
    ];
    let has = |(key, part)| settings.get(key).is_some_and(|it| it.contains(part));
    !needs.into_iter().any(has)
}

/// The user's classes, as seen from the working directory.
fn class_path(settings: &Settings) -> Result<impl Iterator<Item = &str>> {
    let entries = settings.require(keys::CLASS_PATH)?.lines();
    Ok(["."].into_iter().chain(entries))
}

/// Dropping it kills it.
pub struct Jvm {
    recipe: Recipe,
    process: Child,
    socket: UnixStream,
    /// What the JVM itself prints. A task's `System.out` and `System.err` go to its logs.
    output: File,
    dir: TempDir,
}

impl Jvm {
    pub fn start(recipe: Recipe, task: &TaskContext) -> Result<Self> {
        let parent = task
            .work_dir()
            .ancestors()
            .nth(2)
            .unwrap_or(task.scratch_dir());
        remove_abandoned(parent)?;
        let prefix = format!("jvm-{}-", process::id());
        let dir = tempfile::Builder::new()
            .prefix(&prefix)
            .tempdir_in(parent)?;
        let [work, temporary, shipped] =
            ["work", "tmp", SHIPPED_BRIDGE].map(|it| dir.path().join(it));
        [&work, &temporary]
            .into_iter()
            .try_for_each(fs::create_dir)?;
        let bridge = match fs::rename(task.side_file(SHIPPED_BRIDGE), &shipped) {
            Ok(()) => Bridge { dir: shipped },
            Err(_) => recipe.bridge.clone(),
        };

        // A JVM looks at its class path as it starts.
        move_files(task, &work)?;

        let ((socket, theirs), output) = (UnixStream::pair()?, tempfile::tempfile()?);
        let mut java = recipe.jdk.java(&[], &recipe.options);
        java.arg(option("-Djava.io.tmpdir=", &temporary));
        bridge.apply(&recipe.jdk, &recipe.own_classes, &mut java)?;
        java.arg("howdah.TaskJvm").current_dir(work);
        java.envs(recipe.variables.iter().cloned());
        java.stdin(OwnedFd::from(theirs));
        java.stdout(output.try_clone()?).stderr(output.try_clone()?);
        Ok(Self {
            process: java.spawn().context(|| "cannot start java")?,
            recipe,
            socket,
            output,
            dir,
        })
    }

    /// Whether it is of `recipe`, and still has its process and directory.
    pub fn suits(&self, recipe: &Recipe) -> bool {
        let is_silent = || {
            let flags = rustix::net::RecvFlags::DONTWAIT | rustix::net::RecvFlags::PEEK;
            rustix::net::recv(&self.socket, &mut [0; 1], flags) == Err(rustix::io::Errno::AGAIN)
        };
        self.recipe == *recipe && self.dir.path().exists() && is_silent()
    }

    /// Starts an attempt. `overrides` are keys and values in turn.
    pub fn begin(self, task: &TaskContext, overrides: &[String]) -> Result<Conversation> {
        move_files(task, &self.dir.path().join("work"))?;
        let mut order = Message::new();
        order.string(task.attempt().to_string());
        order.string(task.log_dir().as_os_str().as_bytes());
        order.string(task.scratch_dir().as_os_str().as_bytes());
        order
            .strings(class_path(task.settings())?)
            .strings(overrides);
        order.string(task.split().map_or(&[][..], |split| &split.opaque));
        let mut conversation = Conversation {
            jvm: self,
            task: task.clone(),
            counted: Counters::default(),
            ending: None,
        };
        conversation.send(Tag::Task, &mut order)?;
        Ok(conversation)
    }

    fn empty_directories(&self) -> std::io::Result<()> {
        for name in ["work", "tmp"] {
            for entry in fs::read_dir(self.dir.path().join(name))? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    fs::remove_dir_all(entry.path())?;
                } else {
                    fs::remove_file(entry.path())?;
                }
            }
        }
        Ok(())
    }

    fn explain_death(&mut self) -> Result<String> {
        let status = self.process.wait()?;
        let words = tail(self.output.try_clone()?, QUOTED_BYTES)?;
        Ok(format!("{words}The task's JVM ended with {status}"))
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// One attempt in a JVM.
pub struct Conversation {
    jvm: Jvm,
    task: TaskContext,
    /// The JVM's totals, as far as the task has been told.
    counted: Counters,
    /// Whether the JVM is fit for another task, or why this one failed.
    ending: Option<Result<bool>>,
}

impl Conversation {
    pub fn send(&mut self, tag: Tag, message: &mut Message) -> Result<()> {
        if message.send(tag, &self.jvm.socket).is_err() {
            // The JVM has gone, and reading on says why.
            while self.receive(&mut Vec::new())? != Tag::Done {}
        }
        Ok(())
    }

    /// The next message but for reports of progress. A failure is an error.
    pub fn receive(&mut self, body: &mut Vec<u8>) -> Result<Tag> {
        while self.ending.is_none() {
            let received = wire::receive(&self.jvm.socket, body);
            let mut body = Body(body);
            self.task.progress();
            match received {
                Ok(Tag::Progress) => self.report(body)?,
                Ok(Tag::Done) => self.ending = Some(Ok(body.flag()?)),
                Ok(Tag::Failed) => {
                    let (message, fatal) = (body.string()?, body.flag()?);
                    let kind = if fatal {
                        ErrorKind::InvalidArgument
                    } else {
                        ErrorKind::Io
                    };
                    self.ending = Some(Err(Error::new(kind, message)));
                }
                Ok(tag) => return Ok(tag),
                Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                    return Err(error.into());
                }
                Err(_) => self.ending = Some(Err(Error::other(self.jvm.explain_death()?))),
            }
        }
        self.ending.clone().transpose().map(|_| Tag::Done)
    }

    /// Waits for the attempt to end unless `result` is an error, and gives the JVM back if it is fit.
    pub fn end(mut self, result: Result<()>) -> Result<Option<Jvm>> {
        // The JVM's own failure, without the name of whichever stage was listening.
        self.ending.clone().transpose()?;
        result?;
        if self.receive(&mut Vec::new())? != Tag::Done {
            return Err(wire::garbled());
        }
        let is_fit = matches!(self.ending, Some(Ok(true)))
            && self.jvm.recipe.own_classes.is_empty()
            && self.jvm.empty_directories().is_ok();
        Ok(is_fit.then_some(self.jvm))
    }

    fn report(&mut self, mut body: Body<'_>) -> Result<()> {
        let fraction = body.number()? as f32 / 1e6;
        // A reducer's is the engine's to tell.
        if self.task.split().is_some() {
            self.task.set_fraction(fraction);
        }
        self.task.set_status(&body.string()?);
        for [group, name, total] in body.strings()?.as_chunks().0 {
            let before = self.counted.get(group, name).unwrap_or(0);
            let amount = total.parse::<i64>()?.wrapping_sub(before);
            self.counted.add(group, name, amount);
            self.task.increment(group, name, amount);
        }
        Ok(())
    }
}

fn move_files(task: &TaskContext, work: &Path) -> Result<()> {
    for entry in fs::read_dir(task.work_dir())? {
        let entry = entry?;
        fs::rename(entry.path(), work.join(entry.file_name()))?;
    }
    Ok(())
}

/// A worker that is killed cannot remove its JVM's directory.
fn remove_abandoned(parent: &Path) -> Result<()> {
    for entry in fs::read_dir(parent)?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let worker = name
            .strip_prefix("jvm-")
            .and_then(|rest| rest.split('-').next()?.parse().ok());
        if worker
            .and_then(Pid::from_raw)
            .is_some_and(|pid| test_kill_process(pid).is_err())
        {
            // Another worker may be removing it too.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(())
}
