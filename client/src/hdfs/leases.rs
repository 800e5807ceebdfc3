//! Keeps open files open while their writers are idle.
//!
//! Each file has a lease of its own. So one that is dropped unclosed runs out, and the namenode
//! recovers the file, even if this process goes on writing others.

use std::convert::Infallible;
use std::sync::{Arc, Weak, mpsc};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use protocol::Result;
use protocol::hdfs::calls::{DRAFT_SUFFIX, RenewLease};

use super::block_writer::BlockWriter;
use super::cluster::Cluster;

/// A third of the minute after which both a lease and a silent pipeline lapse.
const RENEWAL: Duration = Duration::from_secs(20);

/// The right to write one file, which is renewed for as long as this value lives.
pub struct Lease {
    pub holder: String,
    /// The block being written, whose pipeline needs heartbeats.
    pub block: Mutex<Option<BlockWriter>>,
    _renewer: Arc<Renewer>,
}

pub struct Leases {
    cluster: Arc<Cluster>,
    /// Started with the first lease, since most commands write nothing.
    renewer: Mutex<Option<Arc<Renewer>>>,
}

/// Its thread ends when it is dropped.
struct Renewer {
    leases: Mutex<Vec<Weak<Lease>>>,
    _stop: mpsc::Sender<Infallible>,
}

impl Leases {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        let renewer = Mutex::default();
        Self { cluster, renewer }
    }

    /// A lease under a new name, for the call that opens a file.
    pub fn start(&self, is_draft: bool) -> Result<Arc<Lease>> {
        let renewer = match &mut *self.renewer.lock() {
            Some(renewer) => Arc::clone(renewer),
            unstarted => Arc::clone(unstarted.insert(Renewer::start(Arc::clone(&self.cluster))?)),
        };
        let suffix = if is_draft { DRAFT_SUFFIX } else { "" };
        let lease = Arc::new(Lease {
            holder: self.cluster.new_client_name() + suffix,
            block: Mutex::default(),
            _renewer: Arc::clone(&renewer),
        });
        let mut leases = renewer.leases.lock();
        if leases.len() == leases.capacity() {
            leases.retain(|lease| lease.strong_count() > 0);
        }
        leases.push(Arc::downgrade(&lease));
        Ok(lease)
    }
}

impl Renewer {
    fn start(cluster: Arc<Cluster>) -> Result<Arc<Self>> {
        let (_stop, stopped) = mpsc::channel();
        let leases = Mutex::default();
        let renewer = Arc::new(Self { leases, _stop });
        let weak = Arc::downgrade(&renewer);
        thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(RENEWAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                let leases = weak.upgrade().map(|renewer| renewer.leases.lock().clone());
                for lease in leases.iter().flatten().filter_map(Weak::upgrade) {
                    lease.renew(&cluster);
                }
            }
        })?;
        Ok(renewer)
    }
}

impl Lease {
    fn renew(&self, cluster: &Cluster) {
        // A writer that holds the lock is not idle.
        if let Some(Some(block)) = self.block.try_lock().as_deref_mut() {
            block.heartbeat();
        }
        // If the lease is lost for good, the writer's next call to the namenode says so.
        let client_name = self.holder.clone();
        drop(cluster.call(&RenewLease { client_name }));
    }
}
