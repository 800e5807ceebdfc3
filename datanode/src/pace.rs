//! Makes repair yield to users: it runs at full speed only while no user's bytes move.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

/// Beside users, a copy rests for this many times as long as it has worked.
const REST_RATIO: u32 = 2;
/// So that a copy still moves 5 MiB a second, and is not given up for lost.
const LONGEST_REST: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Traffic {
    /// Those that users read and write.
    packets: AtomicU64,
    /// These two count repair as well.
    pub bytes_read: AtomicU64,
    pub bytes_written: AtomicU64,
}

/// The pace of one stream of packets.
pub struct Pace<'a> {
    traffic: &'a Traffic,
    is_repair: bool,
    seen: u64,
    since: Instant,
}

impl Traffic {
    /// The pace for an op of `client_name`. As in Hadoop, repair gives no name.
    pub fn pace(&self, client_name: &str) -> Pace<'_> {
        Pace {
            traffic: self,
            is_repair: client_name.is_empty(),
            seen: self.packets.load(Ordering::Relaxed),
            since: Instant::now(),
        }
    }
}

impl Pace<'_> {
    /// To be called for each packet that is sent.
    pub fn read(&mut self, bytes: usize) {
        self.traffic
            .bytes_read
            .fetch_add(bytes as u64, Ordering::Relaxed);
        self.step();
    }

    /// To be called for each packet that is stored.
    pub fn wrote(&mut self, bytes: usize) {
        self.traffic
            .bytes_written
            .fetch_add(bytes as u64, Ordering::Relaxed);
        self.step();
    }

    /// To be called between packets.
    pub fn step(&mut self) {
        if self.is_repair {
            thread::sleep(self.rest_after(self.since.elapsed()));
            self.since = Instant::now();
        } else {
            self.traffic.packets.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn rest_after(&mut self, work: Duration) -> Duration {
        let count = self.traffic.packets.load(Ordering::Relaxed);
        if std::mem::replace(&mut self.seen, count) == count {
            return Duration::ZERO;
        }
        LONGEST_REST.min(work * REST_RATIO)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repair_rests_only_beside_users() {
        let (traffic, work) = (Traffic::default(), Duration::from_millis(3));
        let [mut repair, mut other_repair, mut user] =
            ["", "", "user"].map(|name| traffic.pace(name));
        other_repair.step();
        assert_eq!(repair.rest_after(work), Duration::ZERO);
        user.step();
        assert_eq!(repair.rest_after(work), 2 * work);
        assert_eq!(repair.rest_after(work), Duration::ZERO);
        user.step();
        assert_eq!(repair.rest_after(1000 * work), LONGEST_REST);
    }
}
