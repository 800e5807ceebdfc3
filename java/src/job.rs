//! A Java task, from the worker's side.

use std::net::SocketAddr;
use std::sync::Arc;

use client::jobs::Staging;
use mapreduce::engine::{Collector, Combiner, Order, Records, Shuffle, Sink};
use mapreduce::input::{InputSplit, Planner};
use mapreduce::{JobDefinition, TaskContext};
use parking_lot::Mutex;
use protocol::settings::keys::TOKEN_FILE;
use protocol::{Error, Result, Settings, net, trust};

use crate::jvm::{Conversation, Jvm, Recipe};
use crate::keys;
use crate::wire::{self, Body, Message, Tag};

pub const NAME: &str = "java";
const FRAME_BYTES: usize = 64 << 10;

/// Every Java job. A worker has one, which keeps a JVM from task to task.
#[derive(Default)]
pub struct JavaJob {
    idle: Mutex<Option<Jvm>>,
    running: Running,
}

/// The attempt under way, which its map and its combiner take turns to talk to.
type Running = Arc<Mutex<Option<Conversation>>>;

impl JobDefinition for JavaJob {
    fn name(&self) -> &str {
        NAME
    }

    fn splits(&self, _: usize, _: &Planner<'_>) -> Result<Vec<InputSplit>> {
        Err(Error::invalid("a Java job's driver makes its splits"))
    }

    /// A reducer's JVM thus gets ready while the maps run.
    fn prepare(&self, task: &TaskContext) -> Result<()> {
        let recipe = Recipe::of(task)?;
        let warm = self.idle.lock().take().filter(|jvm| jvm.suits(&recipe));
        let jvm = warm.map_or_else(|| Jvm::start(recipe, task), Ok)?;
        *self.running.lock() = Some(jvm.begin(task, &[overrides(task), token(task)].concat())?);
        Ok(())
    }

    fn shuffle(&self, settings: &Settings) -> Result<Shuffle> {
        let combiner = InJvm(Arc::clone(&self.running));
        let combines = settings.flag_or(keys::ENGINE_COMBINES, false)?;
        Ok(Shuffle {
            partitioner: Arc::new(partition_in_key),
            order: Order::Bytes,
            combiner: combines.then(|| Box::new(combiner) as _),
        })
    }

    fn map(
        &self,
        _: &TaskContext,
        _: &InputSplit,
        collector: Option<&mut Collector>,
    ) -> Result<()> {
        let collected = collector.map_or(Ok(()), |collector| self.collect(collector));
        self.end(collected)
    }

    fn reduce(&self, _: &TaskContext, records: Records<'_>) -> Result<()> {
        let mut feed = Feed::new(records);
        self.end(talk(&self.running, |jvm| {
            feed.fill()?;
            while jvm.receive(&mut Vec::new())? == Tag::Pull {
                feed.answer(jvm)?;
            }
            Ok(())
        }))
    }
}

impl JavaJob {
    fn collect(&self, collector: &mut Collector) -> Result<()> {
        let mut frame = Vec::new();
        loop {
            let tag = talk(&self.running, |jvm| jvm.receive(&mut frame))?;
            match tag {
                Tag::Records => {
                    Body(&frame).records(|key, value| collector.collect_from(&frame, key, value))?
                }
                Tag::Mapped => collector.close_uncounted()?,
                _ => return Err(wire::garbled()),
            }
            talk(&self.running, |jvm| {
                jvm.send(Tag::Taken, &mut Message::new())
            })?;
            if tag == Tag::Mapped {
                return Ok(());
            }
        }
    }

    fn end(&self, result: Result<()>) -> Result<()> {
        let conversation = self.running.lock().take().ok_or_else(wire::garbled)?;
        *self.idle.lock() = conversation.end(result)?;
        Ok(())
    }
}

/// The settings that make this attempt's files its own, as keys and values in turn.
fn overrides(task: &TaskContext) -> Vec<String> {
    match task.output_dir() {
        // The committer then commits each attempt to a different folder, and the jobtracker chooses.
        Some(dir) if Staging::is_claimed(dir) => vec![
            "mapreduce.job.application.attempt.id".to_owned(),
            task.attempt().number.to_string(),
        ],
        // A replay, whose output is thrown away.
        Some(dir) => vec![
            "mapreduce.output.fileoutputformat.outputdir".to_owned(),
            dir.to_owned(),
        ],
        None => Vec::new(),
    }
}

/// The setting that names the job's token file. Signing in costs a JVM dearly, so it is left out on
/// the namenode's own host, where the kernel says who calls.
fn token(task: &TaskContext) -> Vec<String> {
    let namenode = trust::namenode_of(task.settings()).and_then(|it| it.parse::<SocketAddr>().ok());
    let is_here = namenode.is_some_and(|it| net::is_local(it.ip()));
    let path = task.settings().get(TOKEN_FILE).filter(|_| !is_here);
    path.map_or(Vec::new(), |path| {
        vec![TOKEN_FILE.to_owned(), path.to_owned()]
    })
}

/// Java puts the partition before each key, in as few bytes as `Shuffle.java` says.
fn partition_in_key(key: &[u8], partitions: u32) -> Result<u32> {
    let partition = match partitions {
        0..=256 => key.first().copied().map(u32::from),
        _ => key.first_chunk().copied().map(u32::from_be_bytes),
    };
    partition.ok_or_else(wire::garbled)
}

fn talk<T>(running: &Running, work: impl FnOnce(&mut Conversation) -> Result<T>) -> Result<T> {
    work(running.lock().as_mut().ok_or_else(wire::garbled)?)
}

/// The job's combiner, which runs in the map's JVM while the mapper waits.
struct InJvm(Running);

impl Combiner for InJvm {
    fn combine(&mut self, _: &TaskContext, batch: Records<'_>, out: &mut Sink<'_>) -> Result<()> {
        talk(&self.0, |jvm| {
            jvm.send(Tag::Combine, &mut Message::new())?;
            let (mut feed, mut frame) = (Feed::new(batch), Vec::new());
            feed.fill()?;
            loop {
                match jvm.receive(&mut frame)? {
                    Tag::Pull => feed.answer(jvm)?,
                    Tag::Records => Body(&frame).records(&mut *out)?,
                    Tag::Combined => return Ok(()),
                    _ => return Err(wire::garbled()),
                }
            }
        })
    }
}

/// Sorted records on their way to the JVM. A frame is filled while it reads the one before.
struct Feed<'a> {
    records: Records<'a>,
    frame: Message,
    previous_key: Vec<u8>,
}

impl<'a> Feed<'a> {
    fn new(records: Records<'a>) -> Self {
        Self {
            records,
            frame: Message::new(),
            previous_key: Vec::new(),
        }
    }

    fn answer(&mut self, jvm: &mut Conversation) -> Result<()> {
        jvm.send(Tag::Records, &mut self.frame)?;
        self.fill()
    }

    fn fill(&mut self) -> Result<()> {
        while self.frame.len() < FRAME_BYTES && self.records.advance()? {
            let key = self.records.key();
            let is_new = self.records.count() == 1 || key != self.previous_key;
            if is_new {
                key.clone_into(&mut self.previous_key);
            }
            self.frame
                .record(is_new.then_some(key), self.records.value());
        }
        Ok(())
    }
}
