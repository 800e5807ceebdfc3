//! Tasktrackers, a network and a clock in memory, around the real scheduler. A seed replays a run.
//!
//! Nodes crash, freeze and are cut off, messages are late and come twice, and the jobtracker
//! restarts. What must hold all the while is in [`promises`].

mod promises;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use protocol::jobs::tracker::{Order, Register, Session, Update};
use protocol::jobs::worker::{Failure, Progress};
use protocol::jobs::{AttemptId, Counter, JobId, JobSpec, Program, Split, TaskKind};
use protocol::{Error, Settings};

use crate::scheduler::{Action, Event, Limits, Outcome, Scheduler, Submission};

const LATENCY_MS: u64 = 1;
const POLL_MS: u64 = 3_000;
/// A run that takes this long is stuck.
const END_OF_TIME_MS: u64 = 24 * 60 * 60 * 1000;

/// How a job behaves. Chances are from 0 to 1.
#[derive(Clone, Default)]
pub struct Plan {
    /// The nodes that hold each split.
    pub homes: Vec<Vec<usize>>,
    pub reducers: u32,
    pub task_ms: Range<u64>,
    pub failures: f64,
    pub fatal: bool,
    /// The chance that an attempt takes twenty times as long.
    pub stragglers: f64,
    pub has_no_output: bool,
    pub fetch_failures: f64,
    /// Counters of the job's own that each map makes.
    pub counters_per_map: u32,
    pub settings: Vec<&'static str>,
}

pub enum Step {
    Kill(JobId),
    /// The node dies with its map outputs. The jobtracker may or may not see its connection break.
    Crash(usize),
    Start(usize),
    /// The node's tasktracker is frozen or cut off for this long, while its attempts go on.
    Freeze(usize, u64),
    /// The node's connection breaks, and it calls again after this long.
    Reconnect(usize, u64),
    /// An earlier registration of the node's arrives once more. Nobody learns of that session.
    RegisterAgain(usize),
    /// The jobtracker restarts. Each tasktracker works on until its next call is refused.
    Restart,
    Submit(JobId),
    Poll(usize, Session),
    Deliver(usize, Session, Order),
    End(usize, AttemptId),
    Arrive(Session, AttemptId, Update),
}

#[derive(Default)]
pub struct Tracker {
    /// Fails every attempt at once.
    pub is_broken: bool,
    /// Serves no map output.
    pub is_unreadable: bool,
    /// How many times slower than its plan a task is here.
    pub slowness: u64,
    session: Option<Session>,
    thaws_ms: u64,
    /// Whether the jobtracker has had cause to give it up although it lives.
    is_in_doubt: bool,
    /// When the last order and the last update arrive. Neither overtakes an earlier one.
    last_order_ms: u64,
    last_update_ms: u64,
    jobs: BTreeSet<JobId>,
    running: BTreeMap<AttemptId, Fetches>,
    outputs: BTreeSet<AttemptId>,
}

#[derive(Default)]
struct Fetches {
    received: usize,
    fetched: BTreeSet<u32>,
    is_complete: bool,
}

pub struct Simulation {
    pub scheduler: Scheduler,
    pub rng: fastrand::Rng,
    pub trackers: Vec<Tracker>,
    /// The chance that an update arrives again, later.
    pub duplicates: f64,
    /// The chance that a message is held up.
    pub delays: f64,
    /// Whether every attempt is looked at after every event, which a large job cannot afford.
    pub is_watchful: bool,
    pub outcomes: BTreeMap<JobId, Outcome>,
    now_ms: u64,
    slots: u32,
    plans: BTreeMap<JobId, Arc<Plan>>,
    steps: BTreeMap<(u64, u64), Step>,
    sequence: u64,
    /// How many times each submitted job has been taken up again.
    restarts: BTreeMap<JobId, u32>,
    /// Sessions that the jobtracker no longer knows.
    ended: BTreeSet<Session>,
    launched: BTreeSet<AttemptId>,
    nodes: BTreeMap<Session, usize>,
    reducers: BTreeSet<(AttemptId, usize)>,
    succeeded: BTreeSet<AttemptId>,
}

impl Simulation {
    pub fn new(seed: u64, nodes: usize, slots: u32) -> Self {
        let mut simulation = Self {
            scheduler: Scheduler::new(250),
            rng: fastrand::Rng::with_seed(seed),
            trackers: std::iter::repeat_with(Tracker::default)
                .take(nodes)
                .collect(),
            duplicates: 0.0,
            delays: 0.0,
            is_watchful: false,
            outcomes: BTreeMap::new(),
            now_ms: 0,
            slots,
            plans: BTreeMap::new(),
            steps: BTreeMap::new(),
            sequence: 0,
            restarts: BTreeMap::new(),
            ended: BTreeSet::new(),
            launched: BTreeSet::new(),
            nodes: BTreeMap::new(),
            reducers: BTreeSet::new(),
            succeeded: BTreeSet::new(),
        };
        (0..nodes).for_each(|node| simulation.after(0, Step::Start(node)));
        simulation
    }

    /// Splits with their replicas on nodes chosen at random.
    pub fn scatter(&mut self, maps: usize, replicas: usize) -> Vec<Vec<usize>> {
        let mut node = || self.rng.usize(..self.trackers.len());
        let homes = |_| (0..replicas).map(|_| node()).collect();
        (0..maps).map(homes).collect()
    }

    pub fn submit(&mut self, delay_ms: u64, plan: Plan) -> JobId {
        let (tracker, number) = (1, self.plans.len() as u32 + 1);
        let job = JobId { tracker, number };
        self.plans.insert(job, Arc::new(plan));
        self.after(delay_ms, Step::Submit(job));
        job
    }

    pub fn after(&mut self, delay_ms: u64, step: Step) {
        self.sequence += 1;
        let when = (self.now_ms + delay_ms, self.sequence);
        self.steps.insert(when, step);
    }

    /// Runs until every job has ended.
    pub fn run(&mut self) {
        while self.outcomes.len() < self.plans.len() {
            assert!(self.now_ms < END_OF_TIME_MS, "stuck");
            self.step();
        }
    }

    pub fn run_until(&mut self, time_ms: u64) {
        while self
            .next_step_ms()
            .min(self.scheduler.wake_ms().unwrap_or(u64::MAX))
            <= time_ms
        {
            self.step();
        }
    }

    fn next_step_ms(&self) -> u64 {
        self.steps.keys().next().map_or(u64::MAX, |when| when.0)
    }

    fn step(&mut self) {
        let next_ms = self.next_step_ms();
        if let Some(wake_ms) = self.scheduler.wake_ms().filter(|wake| *wake <= next_ms) {
            self.now_ms = self.now_ms.max(wake_ms);
            return self.handle(Event::Wake);
        }
        let ((_, sequence), step) = self.steps.pop_first().expect("something is left to happen");
        self.now_ms = next_ms;
        let tracker = match &step {
            Step::Poll(node, _) | Step::Deliver(node, ..) => Some(*node),
            Step::Arrive(session, ..) => Some(self.nodes[session]),
            _ => None,
        };
        let thaws_ms = tracker.map_or(0, |node| self.trackers[node].thaws_ms);
        // What was held back keeps its order, ahead of what is due at the thaw itself.
        if thaws_ms > next_ms {
            return drop(self.steps.insert((thaws_ms, sequence), step));
        }
        match step {
            Step::Freeze(node, for_ms) => self.cut_off(node, for_ms),
            Step::Reconnect(node, after_ms) => {
                if let Some(session) = self.trackers[node].session {
                    self.cut_off(node, after_ms);
                    self.handle(Event::Disconnected(session));
                    // It takes the place of the poll that was open.
                    self.steps
                        .retain(|_, it| !matches!(it, Step::Poll(_, open) if *open == session));
                    self.after(after_ms, Step::Poll(node, session));
                }
            }
            Step::RegisterAgain(node) => {
                self.trackers[node].is_in_doubt = true;
                self.register(node);
            }
            Step::Kill(job) => self.handle(Event::Kill(job)),
            Step::Crash(node) => {
                if let Some(session) = self.wipe(node).filter(|_| self.rng.bool()) {
                    self.handle(Event::Disconnected(session));
                }
            }
            Step::Start(node) => self.start(node),
            Step::Restart => {
                self.scheduler = Scheduler::new(250);
                self.ended.extend(self.nodes.keys());
                self.reducers.clear();
                for (job, restarts) in self.restarts.clone() {
                    self.take_up(job, restarts + 1);
                }
            }
            Step::Submit(job) => self.take_up(job, 0),
            Step::Poll(node, session) if self.ended.contains(&session) => {
                if self.trackers[node].session == Some(session) {
                    self.start(node);
                }
            }
            Step::Poll(node, session) if self.trackers[node].session == Some(session) => {
                self.handle(Event::Report(session, Vec::new()));
                self.after(POLL_MS, Step::Poll(node, session));
            }
            Step::Deliver(node, session, order) if self.trackers[node].session == Some(session) => {
                self.obey(node, order);
            }
            Step::Poll(..) | Step::Deliver(..) => {}
            Step::End(node, attempt) => {
                let plan = &self.plans[&attempt.task.job];
                let fails = self.trackers[node].is_broken || self.rng.f64() < plan.failures;
                let (message, fatal) = ("planned".to_owned(), plan.fatal);
                self.end(node, attempt, fails.then_some(Failure { message, fatal }));
            }
            Step::Arrive(session, attempt, update) => {
                self.handle(Event::Report(session, vec![(attempt, update)]));
            }
        }
    }

    fn cut_off(&mut self, node: usize, for_ms: u64) {
        let tracker = &mut self.trackers[node];
        tracker.thaws_ms = tracker.thaws_ms.max(self.now_ms + for_ms);
        tracker.is_in_doubt = true;
    }

    /// When a message that is sent now arrives, if the one before it arrives at `last_ms`.
    fn arrival_ms(&mut self, last_ms: u64) -> u64 {
        let is_late = self.delays > 0.0 && self.rng.f64() < self.delays;
        let delay_ms = if is_late { self.rng.u64(..4_000) } else { 0 };
        last_ms.max(self.now_ms + LATENCY_MS + delay_ms)
    }

    fn take_up(&mut self, job: JobId, restarts: u32) {
        self.restarts.insert(job, restarts);
        let submission = submission(job, &self.plans[&job], self.now_ms, restarts);
        self.handle(Event::Submit(submission));
    }

    fn handle(&mut self, event: Event) {
        for action in self.scheduler.handle(event, self.now_ms) {
            match action {
                Action::Send(session, order) => {
                    let node = self.nodes[&session];
                    if let Order::Run(run) = &order {
                        assert!(self.launched.insert(run.attempt), "a number was reused");
                    }
                    let arrival_ms = self.arrival_ms(self.trackers[node].last_order_ms);
                    self.trackers[node].last_order_ms = arrival_ms;
                    self.after(
                        arrival_ms - self.now_ms,
                        Step::Deliver(node, session, order),
                    );
                }
                Action::EndSession(session) => {
                    let tracker = &self.trackers[self.nodes[&session]];
                    let is_live = tracker.session == Some(session) && !tracker.is_in_doubt;
                    assert!(!is_live, "a live tasktracker was given up");
                    self.ended.insert(session);
                }
                Action::Revised(job) => {
                    let reports = self.scheduler.report(job).into_iter();
                    for phase in reports.flat_map(|it| [it.maps, it.reduces]) {
                        assert!(phase.percent <= 100 && phase.done <= phase.total);
                    }
                }
                Action::MapFinished(_) => {
                    for (reducer, node) in self.reducers.clone() {
                        self.fetch(node, reducer);
                    }
                }
                Action::Finish(outcome) => {
                    let job = outcome.report.id;
                    self.check_outcome(&outcome);
                    self.restarts.remove(&job);
                    assert!(self.outcomes.insert(job, *outcome).is_none());
                    self.handle(Event::Finished(job));
                }
            }
        }
        if self.is_watchful {
            self.check_running_jobs();
        }
    }

    fn knows(&self, tracker: &Tracker) -> bool {
        tracker.session.is_some_and(|it| !self.ended.contains(&it))
    }

    fn start(&mut self, node: usize) {
        self.wipe(node);
        let session = self.register(node);
        self.trackers[node].session = Some(session);
        self.after(POLL_MS, Step::Poll(node, session));
    }

    fn register(&mut self, node: usize) -> Session {
        let (tracker, number) = (1, self.nodes.len() as u64);
        let session = Session { tracker, number };
        self.nodes.insert(session, node);
        let offer = Register {
            node: node.to_string(),
            rack: (node / 20).to_string(),
            address: node.to_string(),
            slots: self.slots,
            abandoned: Vec::new(),
        };
        self.handle(Event::Register(session, offer));
        session
    }

    fn wipe(&mut self, node: usize) -> Option<Session> {
        let tracker = &mut self.trackers[node];
        tracker.jobs.clear();
        tracker.running.clear();
        tracker.outputs.clear();
        self.reducers.retain(|(_, host)| *host != node);
        tracker.session.take()
    }

    fn obey(&mut self, node: usize, order: Order) {
        let tracker = &mut self.trackers[node];
        match order {
            Order::OpenJob { job, .. } => assert!(tracker.jobs.insert(job)),
            Order::CloseJob(job) => assert!(tracker.jobs.remove(&job)),
            Order::DropOutput(map) => tracker.outputs.retain(|output| *output != map),
            Order::Kill(attempt) => self.end(node, attempt, Some(Error::other("killed").into())),
            Order::Run(assignment) => {
                let attempt = assignment.attempt;
                assert!(tracker.jobs.contains(&attempt.task.job));
                tracker.running.insert(attempt, Fetches::default());
                assert!(tracker.running.len() <= self.slots as usize);
                if tracker.is_broken || attempt.task.kind == TaskKind::Map {
                    self.work(node, attempt);
                } else {
                    self.reducers.insert((attempt, node));
                    self.fetch(node, attempt);
                }
            }
        }
    }

    fn work(&mut self, node: usize, attempt: AttemptId) {
        let plan = &self.plans[&attempt.task.job];
        let mut took_ms = self.rng.u64(plan.task_ms.clone());
        if self.rng.f64() < plan.stragglers {
            took_ms *= 20;
        }
        let tracker = &self.trackers[node];
        let slowness = if tracker.is_broken {
            0
        } else {
            tracker.slowness.max(1)
        };
        self.after(took_ms * slowness, Step::End(node, attempt));
    }

    /// Lets a reducer fetch what it has not heard of, and start its work once it has everything.
    fn fetch(&mut self, node: usize, reducer: AttemptId) {
        if !self.knows(&self.trackers[node]) {
            return;
        }
        let (job, plan) = (reducer.task.job, self.plans[&reducer.task.job].clone());
        let mut fetches = self.trackers[node].running.remove(&reducer).unwrap();
        while let Some(outputs) = self.scheduler.map_outputs(job, fetches.received)
            && !outputs.locations.is_empty()
        {
            fetches.received += outputs.locations.len();
            for location in outputs.locations {
                let (map, holder) = (location.attempt, location.address.parse::<usize>().unwrap());
                let holder = &self.trackers[holder];
                let is_there = holder.outputs.contains(&map) && !holder.is_unreadable;
                if is_there && self.rng.f64() >= plan.fetch_failures {
                    fetches.fetched.insert(map.task.index);
                } else if !fetches.fetched.contains(&map.task.index) {
                    self.tell(
                        node,
                        reducer,
                        Update::FetchFailed(map, Error::other("gone")),
                    );
                }
            }
        }
        if !fetches.is_complete && fetches.fetched.len() == plan.homes.len() {
            fetches.is_complete = true;
            self.work(node, reducer);
        }
        self.trackers[node].running.insert(reducer, fetches);
    }

    fn end(&mut self, node: usize, attempt: AttemptId, failure: Option<Failure>) {
        if self.trackers[node].running.remove(&attempt).is_none() {
            return;
        }
        self.reducers.remove(&(attempt, node));
        let mut progress = Progress::default();
        if attempt.task.kind == TaskKind::Map {
            progress.counters.count(Counter::MAP_INPUT_RECORDS, 1);
            for counter in 0..self.plans[&attempt.task.job].counters_per_map {
                let name = format!("{}.{counter}", attempt.task.index);
                progress.counters.add("own", &name, 1);
            }
        }
        if failure.is_none() {
            self.succeeded.insert(attempt);
            self.trackers[node].outputs.insert(attempt);
        }
        progress.fraction = self.rng.f32();
        self.tell(node, attempt, Update::Progress(progress.clone()));
        self.tell(node, attempt, Update::Ended(progress, failure));
    }

    fn tell(&mut self, node: usize, attempt: AttemptId, update: Update) {
        let session = self.trackers[node].session.unwrap();
        let arrival_ms = self.arrival_ms(self.trackers[node].last_update_ms);
        self.trackers[node].last_update_ms = arrival_ms;
        let delay_ms = arrival_ms - self.now_ms;
        if self.rng.f64() < self.duplicates {
            let again_ms = delay_ms + self.rng.u64(1..5_000);
            self.after(again_ms, Step::Arrive(session, attempt, update.clone()));
        }
        self.after(delay_ms, Step::Arrive(session, attempt, update));
    }
}

fn submission(id: JobId, plan: &Plan, submitted_ms: u64, restarts: u32) -> Submission {
    let mut settings = Settings::default();
    for setting in &plan.settings {
        settings.define(setting).unwrap();
    }
    let split = |homes: &Vec<usize>| Split {
        description: String::new(),
        length: 1,
        nodes: homes.iter().map(usize::to_string).collect(),
        payload: Vec::new(),
    };
    Submission {
        id,
        splits: plan.homes.iter().map(split).collect(),
        limits: Limits::of(&settings).unwrap(),
        staging: (!plan.has_no_output).then(String::new),
        submitted_ms,
        restarts,
        spec: Arc::new(JobSpec {
            name: "simulated".into(),
            user: "ann".into(),
            settings,
            program: Program::BuiltIn,
            entry: String::new(),
            files: Vec::new(),
            reducers: plan.reducers,
            output: None,
        }),
    }
}
