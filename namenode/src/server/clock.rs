//! The time, as the state machine is told it.

use std::mem;
use std::time::{Duration, Instant};

use crate::Time;

/// Ticks read the clock more often than this, so a longer gap means that the namenode stood still.
/// It could not have heard from anyone then, so their silence must not count against them.
const LONGEST_STEP: Duration = Duration::from_secs(1);

pub struct Clock {
    read_at: Instant,
    uptime: Duration,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            read_at: Instant::now(),
            uptime: Duration::ZERO,
        }
    }

    pub fn now(&mut self) -> Time {
        let before = mem::replace(&mut self.read_at, Instant::now());
        self.uptime += (self.read_at - before).min(LONGEST_STEP);
        Time {
            unix_ms: protocol::now_ms(),
            uptime_ms: self.uptime.as_millis() as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_does_not_count_towards_timeouts() {
        let mut clock = Clock::start();
        clock.read_at -= 30 * LONGEST_STEP;
        assert_eq!(clock.now().uptime_ms, 1000);
    }
}
