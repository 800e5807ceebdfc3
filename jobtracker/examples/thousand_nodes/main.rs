//! How fast the real scheduler and namenode serve 1,000 nodes and a job of 100,000 tasks.
//!
//! The nodes, the network and the clock are simulated, so the time that this takes on one thread is
//! that of the two state machines. Nodes poll and send heartbeats as real ones do, each map asks the
//! namenode for its file's eight blocks, and ten nodes die on the way. Reducers fetch nothing.

mod storage;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use jobtracker::{Action, Event, Limits, Outcome, Scheduler, Submission};
use protocol::jobs::tracker::{Order, Register, Session, Update};
use protocol::jobs::worker::Progress;
use protocol::jobs::{AttemptId, Counter, JobId, JobSpec, JobState, Program, Split};
use protocol::{Error, Result, Settings};

use storage::{Storage, node_name, rack_name};

const NODES: usize = 1_000;
const SLOTS: u32 = 4;
const MAPS: usize = 99_000;
const REDUCERS: u32 = 1_000;
const TASK_MS: std::ops::Range<u64> = 5_000..15_000;
const DEATHS: usize = 10;
const POLL_MS: u64 = 3_000;
const TICK_MS: u64 = 250;

fn main() -> Result<()> {
    let started = Instant::now();
    let mut storage = Storage::start(NODES)?;
    let splits = storage.write_input(MAPS)?;
    let seconds = started.elapsed().as_secs_f64();
    println!("{NODES} datanodes took {MAPS} blocks of three replicas in {seconds:.1} s");

    let started = Instant::now();
    let report = World::new(storage).run(splits)?.report;
    let seconds = started.elapsed().as_secs_f64();
    if report.state != JobState::Succeeded {
        return Err(Error::other(format!("the job ended as {}", report.state)));
    }
    let total = |counter| report.counters.total(counter) as f64;
    let maps = total(Counter::TOTAL_LAUNCHED_MAPS);
    let assignments = maps + total(Counter::TOTAL_LAUNCHED_REDUCES);
    let simulated = report.finished_ms.unwrap_or_default() / 1000;
    println!("{MAPS} maps and {REDUCERS} reducers ran for {simulated} simulated seconds");
    println!(
        "{assignments} assignments in {seconds:.2} s: {:.0} a second",
        assignments / seconds
    );
    println!(
        "{:.2}% of maps were data-local",
        100.0 * total(Counter::DATA_LOCAL_MAPS) / maps
    );
    Ok(())
}

enum Step {
    Tick,
    Poll(usize),
    End(usize, AttemptId),
    Die(usize),
}

struct World {
    storage: Storage,
    scheduler: Scheduler,
    random: fastrand::Rng,
    is_dead: Vec<bool>,
    /// Reducers that run, and wait for the last map.
    early: Vec<(usize, AttemptId)>,
    steps: BTreeMap<(u64, u64), Step>,
    sequence: u64,
    now_ms: u64,
    outcome: Option<Box<Outcome>>,
}

impl World {
    fn new(storage: Storage) -> Self {
        Self {
            storage,
            scheduler: Scheduler::new(250),
            random: fastrand::Rng::with_seed(1),
            is_dead: vec![false; NODES],
            early: Vec::new(),
            steps: BTreeMap::new(),
            sequence: 0,
            now_ms: 0,
            outcome: None,
        }
    }

    fn run(mut self, splits: Vec<Split>) -> Result<Box<Outcome>> {
        for node in 0..NODES {
            let offer = Register {
                node: node_name(node),
                rack: rack_name(node),
                address: node_name(node),
                slots: SLOTS,
                abandoned: Vec::new(),
            };
            self.handle(Event::Register(session(node), offer))?;
            self.after(node as u64 * POLL_MS / NODES as u64, Step::Poll(node));
        }
        for death in 1..=DEATHS {
            self.after(death as u64 * 20_000, Step::Die(death * 97));
        }
        self.after(TICK_MS, Step::Tick);
        self.handle(Event::Submit(submission(splits)?))?;
        loop {
            match self.outcome.take() {
                Some(outcome) => return Ok(outcome),
                None => self.step()?,
            }
        }
    }

    fn step(&mut self) -> Result<()> {
        let next = self.steps.first_entry().expect("the namenode always ticks");
        if let Some(wake_ms) = self.scheduler.wake_ms().filter(|it| *it <= next.key().0) {
            self.now_ms = self.now_ms.max(wake_ms);
            return self.handle(Event::Wake);
        }
        let step;
        ((self.now_ms, _), step) = next.remove_entry();
        self.storage.set_time(self.now_ms);
        match step {
            Step::Tick => {
                self.storage.tick();
                self.after(TICK_MS, Step::Tick);
            }
            Step::Die(node) => self.is_dead[node] = true,
            Step::Poll(node) | Step::End(node, _) if self.is_dead[node] => {}
            Step::Poll(node) => {
                self.storage.heartbeat(node, &self.is_dead)?;
                self.handle(Event::Report(session(node), Vec::new()))?;
                self.after(POLL_MS, Step::Poll(node));
            }
            Step::End(node, attempt) => {
                let ended = Update::Ended(Progress::default(), None);
                self.handle(Event::Report(session(node), vec![(attempt, ended)]))?;
            }
        }
        Ok(())
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        for action in self.scheduler.handle(event, self.now_ms) {
            match action {
                Action::Send(session, order) => self.obey(session.number as usize, order)?,
                Action::Revised(job) => self.release_reducers(job),
                Action::Finish(outcome) => self.outcome = Some(outcome),
                Action::EndSession(_) | Action::MapFinished(_) => {}
            }
        }
        Ok(())
    }

    fn obey(&mut self, node: usize, order: Order) -> Result<()> {
        match order {
            Order::Run(run) => {
                let Some(split) = run.split else {
                    self.early.push((node, run.attempt));
                    self.release_reducers(run.attempt.task.job);
                    return Ok(());
                };
                self.storage.locate(split.description)?;
                self.work(node, run.attempt);
            }
            Order::Kill(attempt) => self.after(1, Step::End(node, attempt)),
            _ => {}
        }
        // Each answer to a poll brings the next poll.
        if !self.is_dead[node] {
            self.handle(Event::Report(session(node), Vec::new()))?;
        }
        Ok(())
    }

    fn release_reducers(&mut self, job: JobId) {
        let outputs = self.scheduler.map_outputs(job, usize::MAX);
        if outputs.is_some_and(|outputs| outputs.complete) {
            for (node, reducer) in std::mem::take(&mut self.early) {
                self.work(node, reducer);
            }
        }
    }

    fn work(&mut self, node: usize, attempt: AttemptId) {
        let took_ms = self.random.u64(TASK_MS);
        self.after(took_ms, Step::End(node, attempt));
    }

    fn after(&mut self, delay_ms: u64, step: Step) {
        self.sequence += 1;
        self.steps
            .insert((self.now_ms + delay_ms, self.sequence), step);
    }
}

fn session(node: usize) -> Session {
    let (tracker, number) = (1, node as u64);
    Session { tracker, number }
}

fn submission(splits: Vec<Split>) -> Result<Submission> {
    let spec = JobSpec {
        name: "large".into(),
        user: "owner".into(),
        settings: Settings::default(),
        program: Program::BuiltIn,
        entry: String::new(),
        files: Vec::new(),
        reducers: REDUCERS,
        output: Some("/out".into()),
    };
    Ok(Submission {
        id: "job_1_0001".parse()?,
        limits: Limits::of(&spec.settings)?,
        spec: Arc::new(spec),
        splits: splits.into(),
        staging: Some("/_temporary".into()),
        submitted_ms: 0,
        restarts: 0,
    })
}
