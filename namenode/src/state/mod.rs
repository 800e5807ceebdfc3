//! The namenode as a state machine.
//!
//! Each call is a method named as in Hadoop, which checks everything first and then makes its
//! edits. Whoever drives it sets the time before a call, and afterwards takes the [`Transaction`].
//! No reply and no command may leave before every transaction taken so far is durable.
//!
//! A call that must wait for a datanode fails as `Retriable`, and can be made again as it was.

mod absence;
mod admin;
mod attributes;
mod cluster;
mod leases;
mod paths;
mod permissions;
mod read;
mod receipts;
mod recovery;
mod tree;
mod write;

use std::collections::BTreeMap;
use std::mem;

use foldhash::HashMap;
use protocol::hdfs::BlockTokens;
use protocol::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use absence::Outage;
pub use permissions::User;
pub use receipts::CallId;
use receipts::Receipts;
use recovery::Recovery;

use crate::Config;
use crate::blocks::{BlockMap, Health};
use crate::config::MAX_NAME_BYTES;
use crate::namespace::{BlockId, Edit, InodeId, NameId, Namespace, Record};

/// How many blocks repair looks at after a call, which must stay quick, and after a tick.
const REPAIRS_PER_CALL: usize = 64;
const REPAIRS_PER_TICK: usize = 50_000;
/// How many inodes a call or a tick removes, so that no other call waits long.
const REMOVALS_AT_ONCE: usize = 10_000;

/// The namespace, its leases, and the replicas of its blocks.
pub struct Namenode {
    config: Config,
    namespace: Namespace,
    receipts: Receipts,
    blocks: BlockMap,
    tokens: BlockTokens,
    /// When each client with open files last renewed its lease.
    renewals: HashMap<String, u64>,
    recoveries: BTreeMap<BlockId, Recovery>,
    /// For each open file, where in the round of datanodes its first block went.
    first_turns: HashMap<InodeId, usize>,
    next_turn: usize,
    /// Block ids follow the clock from one start to the next, so that a namespace restored from a
    /// backup never issues one that was issued after the backup.
    lowest_new_block: BlockId,
    /// Until when the datanodes of earlier runs are waited for, unless all are back.
    awaiting_until_ms: Option<u64>,
    outage: Option<Outage>,
    started_ms: u64,
    /// The last count of damaged blocks, and until when it will do.
    health: (Health, u64),
    /// Set by an operator, until they clear it or the namenode restarts.
    is_in_safe_mode: bool,
    transaction: Transaction,
    now: Time,
}

/// A moment, on two clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Time {
    /// Since the epoch: for files' times and tokens.
    pub unix_ms: u64,
    /// Since any earlier moment, never jumping: for timeouts.
    pub uptime_ms: u64,
}

/// Where a call comes from.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    /// On whose behalf it is made.
    pub user: &'a User,
    /// What a repeat of it would be known by.
    pub call_id: Option<CallId>,
}

/// What one call changed. It is journalled whole or not at all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transaction {
    edits: Vec<Edit>,
    /// The call, and what to answer if it is repeated.
    receipt: Option<(CallId, u64)>,
}

/// What outlives a namenode's process.
#[derive(Clone, Debug)]
pub struct Image {
    namespace: Namespace,
    receipts: Receipts,
}

impl Image {
    /// A new file system, which belongs to `owner` and holds their home directory.
    pub fn format(cluster_id: &str, owner: &str, config: &Config, now: Time) -> Self {
        Self::new(Namespace::format(
            cluster_id,
            owner,
            &config.supergroup,
            now.unix_ms,
        ))
    }

    /// Makes a journalled change again.
    pub fn replay(&mut self, transaction: &Transaction) {
        for edit in &transaction.edits {
            self.namespace.apply(edit);
        }
        self.recall(transaction);
    }

    pub(crate) fn new(namespace: Namespace) -> Self {
        Self {
            namespace,
            receipts: Receipts::default(),
        }
    }

    /// Remembers the call behind a change that the namespace already has.
    pub(crate) fn recall(&mut self, transaction: &Transaction) {
        if let Some((call, answer)) = transaction.receipt {
            self.receipts.insert(call, answer);
        }
    }

    pub(crate) fn namespace_mut(&mut self) -> &mut Namespace {
        &mut self.namespace
    }
}

impl Namenode {
    /// A namenode that has just started. `seed` decides all its random choices.
    pub fn new(image: Image, config: Config, tokens: BlockTokens, seed: u64, now: Time) -> Self {
        let Image {
            namespace,
            receipts,
        } = image;
        let has_datanodes = !namespace.datanodes().is_empty();
        Self {
            blocks: BlockMap::new(&namespace, seed),
            lowest_new_block: now.unix_ms << 16,
            awaiting_until_ms: has_datanodes.then_some(now.uptime_ms + config.dead_after_ms),
            outage: None,
            started_ms: now.uptime_ms,
            renewals: HashMap::default(),
            recoveries: BTreeMap::new(),
            first_turns: HashMap::default(),
            next_turn: 0,
            health: Default::default(),
            is_in_safe_mode: false,
            transaction: Transaction::default(),
            config,
            namespace,
            receipts,
            tokens,
            now,
        }
    }

    /// Sets the time for the calls that follow.
    pub fn set_time(&mut self, now: Time) {
        self.now = now;
    }

    /// Acts on what has timed out. To be called a few times a second.
    pub fn tick(&mut self) {
        self.handle_absences();
        if !self.is_in_safe_mode {
            self.expire_leases();
            self.pursue_recoveries();
            if self.namespace.has_limbo() {
                self.edit(Edit::Reap(REMOVALS_AT_ONCE));
            }
        }
        self.blocks.handle_timeouts(self.now.uptime_ms);
        self.repair(REPAIRS_PER_TICK);
    }

    /// Ends a call or a tick: starts the repairs it calls for, and returns what it changed.
    pub fn take_transaction(&mut self) -> Option<Transaction> {
        if self.transaction.edits.is_empty() {
            return None;
        }
        self.repair(REPAIRS_PER_CALL);
        Some(mem::take(&mut self.transaction))
    }

    /// Whether the namespace is exactly that of `image`.
    pub fn matches(&self, image: &Image) -> bool {
        self.namespace == image.namespace
    }

    pub(crate) fn take_changed_records(&mut self) -> Vec<Record> {
        self.namespace.take_changed_records()
    }

    pub(crate) fn take_all_records(&mut self) -> Vec<Record> {
        self.namespace.take_all_records()
    }

    fn edit(&mut self, edit: Edit) {
        for dropped in self.namespace.apply(&edit) {
            self.blocks.forget(dropped);
            self.recoveries.remove(&dropped);
        }
        self.transaction.edits.push(edit);
    }

    /// Makes a change unless this very call has made it before, and returns its answer.
    fn once(
        &mut self,
        origin: Origin,
        change: impl FnOnce(&mut Self) -> Result<u64>,
    ) -> Result<u64> {
        if let Some(answer) = origin.call_id.and_then(|call| self.receipts.get(call)) {
            return Ok(answer);
        }
        let answer = change(self)?;
        if let Some(call) = origin
            .call_id
            .filter(|_| !self.transaction.edits.is_empty())
        {
            self.receipts.insert(call, answer);
            self.transaction.receipt = Some((call, answer));
        }
        Ok(answer)
    }

    /// Refuses, in safe mode, to do `what` to `path`.
    fn require_writable(&self, what: &str, path: &str) -> Result<()> {
        if self.is_in_safe_mode {
            let message = format!("Cannot {what} {path}. Name node is in safe mode.");
            return Err(Error::new(ErrorKind::SafeMode, message));
        }
        Ok(())
    }

    /// The id of a user or group.
    fn intern(&mut self, name: &str) -> Result<NameId> {
        check_length("user or group", name)?;
        if self.namespace.name_id(name).is_none() {
            self.edit(Edit::AddName(name.to_owned()));
        }
        Ok(self
            .namespace
            .name_id(name)
            .expect("the name was just added"))
    }

    /// Just after a start, a block may seem short of replicas that are yet to be reported.
    fn is_awaiting_datanodes(&self) -> bool {
        self.awaiting_until_ms.is_some()
    }

    fn may_repair(&self) -> bool {
        !self.is_awaiting_datanodes() && self.outage.is_none() && !self.is_in_safe_mode
    }

    fn repair(&mut self, budget: usize) {
        if self.may_repair() {
            self.blocks
                .repair(&self.namespace, budget, self.now.uptime_ms);
        }
    }
}

fn check_length(what: &str, name: &str) -> Result<()> {
    if name.len() > MAX_NAME_BYTES {
        return Err(Error::invalid(format!(
            "a {what} name may have at most {MAX_NAME_BYTES} bytes"
        )));
    }
    Ok(())
}

fn not_found(message: String) -> Error {
    Error::new(ErrorKind::NotFound, message)
}

fn already_exists(message: String) -> Error {
    Error::new(ErrorKind::AlreadyExists, message)
}

fn denied(message: String) -> Error {
    Error::new(ErrorKind::AccessDenied, message)
}

fn not_yet(message: String) -> Error {
    Error::new(ErrorKind::Retriable, message)
}
