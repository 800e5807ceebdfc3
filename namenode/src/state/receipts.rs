//! The retry cache: what was answered to calls that must not take effect twice.

use std::mem;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// At least this many receipts are kept, and at most twice as many. A client repeats a call as soon
/// as it has connected again.
const GENERATION: usize = 100_000;

/// Names a call across connections, and across restarts of the namenode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallId {
    /// The calling process.
    #[serde(with = "serde_bytes")]
    pub client: [u8; 16],
    /// The call's number within that process.
    pub number: i32,
}

#[derive(Clone, Debug, Default)]
pub struct Receipts {
    young: HashMap<CallId, u64>,
    old: HashMap<CallId, u64>,
}

impl Receipts {
    pub fn get(&self, call: CallId) -> Option<u64> {
        self.young
            .get(&call)
            .or_else(|| self.old.get(&call))
            .copied()
    }

    pub fn insert(&mut self, call: CallId, answer: u64) {
        if self.young.len() == GENERATION {
            mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(call, answer);
    }
}
