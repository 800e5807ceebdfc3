//! Idle workers, kept warm so that a task does not pay for starting a process.

use std::time::{Duration, Instant};

use client::jobs::Worker;
use parking_lot::Mutex;
use protocol::jobs::Program;

const MAX_IDLE: Duration = Duration::from_secs(60);
/// A JVM is slow to start, and should outlast an edit and a compile.
const MAX_IDLE_JAVA: Duration = Duration::from_secs(600);

/// Dropping a worker waits for it to die, so that is always done outside the lock.
pub struct WorkerPool {
    capacity: usize,
    /// The longest idle first.
    idle: Mutex<Vec<(Program, Worker, Instant)>>,
}

impl WorkerPool {
    pub fn new(capacity: usize) -> Self {
        let idle = Mutex::default();
        Self { capacity, idle }
    }

    pub fn take(&self, program: &Program) -> Option<Worker> {
        let mut idle = self.idle.lock();
        let warmest = idle.iter().rposition(|(runs, ..)| runs == program)?;
        let (_, worker, _) = idle.remove(warmest);
        drop(idle);
        Some(worker).filter(Worker::is_alive)
    }

    pub fn put(&self, program: Program, worker: Worker) {
        let mut idle = self.idle.lock();
        idle.push((program, worker, Instant::now()));
        let _retired = (idle.len() > self.capacity).then(|| idle.remove(0));
        drop(idle);
    }

    pub fn retire_idle(&self) {
        let mut idle = self.idle.lock();
        let stale = idle.extract_if(.., |(program, _, since)| match program {
            Program::Java => since.elapsed() > MAX_IDLE_JAVA,
            _ => since.elapsed() > MAX_IDLE,
        });
        let _retired: Vec<_> = stale.collect();
        drop(idle);
    }
}
