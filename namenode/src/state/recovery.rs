//! Closing a file without its writer: lease recovery, and truncation inside a block.
//!
//! Both settle the last block in two steps, under a new stamp. The datanodes of its pipeline freeze
//! their replicas and say how long they are. Those that have the chosen length are then cut to it,
//! and the first to report back closes the file. An attempt that stalls is replaced by another.
//!
//! Only the pipeline knows how long its block is, so however long that is away, the file is not
//! closed without it. Once it is retired the file is *stranded*, and says so. Then it takes a
//! person to give the block up, by truncating the file or by decommissioning those datanodes.

use std::collections::BTreeMap;

use protocol::datanode_calls::{Block, Command, Replica, ReplicaState};
use protocol::hdfs::calls::{Outcome, Truncate};
use protocol::{Error, Result};

use super::permissions::WRITE;
use super::{Namenode, Origin};
use crate::namespace::{BlockId, Edit, Holder, InodeId, NodeId, Writer};

const FREEZE_TIMEOUT_MS: u64 = 5_000;
/// Long enough to write a whole block to a slow disk.
const CUT_TIMEOUT_MS: u64 = 30_000;

/// One attempt to settle a block.
#[derive(Debug)]
pub struct Recovery {
    stamp: u64,
    deadline_ms: u64,
    step: Step,
}

#[derive(Debug)]
enum Step {
    Freezing {
        asked: Vec<NodeId>,
        answers: BTreeMap<NodeId, Option<Replica>>,
    },
    Cutting {
        length: u64,
        nodes: Vec<NodeId>,
    },
}

impl Namenode {
    /// Shortens a file, and says whether that is done. If not, it is done when the file is closed.
    pub fn truncate(&mut self, origin: Origin, call: &Truncate) -> Result<Outcome> {
        let (user, length) = (origin.user, call.new_length);
        let done = self.once(origin, |this| {
            this.require_writable("truncate for", &call.src)?;
            if length.cast_signed() < 0 {
                let length = length.cast_signed();
                return Err(Error::invalid(format!("Cannot truncate to a negative file size: {length}.")));
            }
            let id = this.existing_file(user, &call.src)?;
            this.require(user, id, WRITE)?;
            if this.stranded_after(id).is_some_and(|safe| length <= safe) {
                this.drop_last_block(id);
                this.close(id);
            }
            this.require_closed(id, "TRUNCATE_FILE", user, &call.client_name)?;
            match this.namespace.file(id).length {
                current if current < length => Err(Error::invalid(format!(
                    "Cannot truncate to a larger file size. Current size: {current}, truncate size: {length}."
                ))),
                current if current == length => Ok(1),
                _ => Ok(this.shorten(id, length)?.into()),
            }
        })?;
        Ok(Outcome { result: done != 0 })
    }

    /// Ends a client's lease, and starts to close its file.
    pub(super) fn take_over(&mut self, id: InodeId) {
        match self.namespace.file(id).writer.as_deref() {
            Some(Writer { pipeline, .. }) if pipeline.is_empty() => self.close(id),
            Some(Writer {
                holder: Holder::Client { .. },
                pipeline,
            }) => {
                let writer = Writer {
                    holder: Holder::Recovery,
                    pipeline: pipeline.clone(),
                };
                self.edit(Edit::SetWriter(id, Some(writer)));
                self.attempt_recovery(id);
            }
            _ => {}
        }
    }

    /// Refuses a stranded file, for which asking again would be in vain.
    pub(super) fn require_not_stranded(&self, id: InodeId) -> Result<()> {
        let Some(safe) = self.stranded_after(id) else {
            return Ok(());
        };
        let path = self.namespace.path(id);
        Err(Error::other(format!(
            "{path} cannot be closed: its last block is corrupt, or on datanodes or disks that are gone. Bring \
             one back, or give that block up by truncating the file to {safe} bytes."
        )))
    }

    /// Starts an attempt for each file that needs one, and moves on those that have timed out.
    pub(super) fn pursue_recoveries(&mut self) {
        let files = self.namespace.open_files();
        let files = files.filter(|(_, writer)| !matches!(writer.holder, Holder::Client { .. }));
        for file in files.map(|(file, _)| file).collect::<Vec<_>>() {
            let (block, _) = self.block_in_recovery(file);
            match self
                .recoveries
                .get(&block.id)
                .map(|attempt| attempt.deadline_ms)
            {
                Some(deadline_ms) if deadline_ms > self.now.uptime_ms => {}
                Some(_) if self.cut_replicas(block.id, false) => {}
                _ => self.attempt_recovery(file),
            }
        }
    }

    /// Drops the attempts that count on a datanode whose commands are lost.
    pub(super) fn abandon_recoveries_on(&mut self, node: NodeId) {
        self.recoveries.retain(|_, attempt| match &attempt.step {
            Step::Freezing { asked: nodes, .. } | Step::Cutting { nodes, .. } => {
                !nodes.contains(&node)
            }
        });
    }

    pub(super) fn handle_frozen(
        &mut self,
        node: NodeId,
        id: BlockId,
        stamp: u64,
        replica: Option<Replica>,
    ) {
        let attempt = self
            .recoveries
            .get_mut(&id)
            .filter(|attempt| attempt.stamp == stamp);
        if let Some(Recovery {
            step: Step::Freezing { asked, answers },
            ..
        }) = attempt
            && asked.contains(&node)
        {
            answers.insert(node, replica);
            if answers.len() == asked.len() {
                self.cut_replicas(id, true);
            }
        }
    }

    /// Stops waiting for a replica that has proved corrupt, and for the attempt if it was the last.
    pub(super) fn handle_uncut(&mut self, node: NodeId, id: BlockId) {
        if let Some(Recovery {
            step: Step::Cutting { nodes, .. },
            ..
        }) = self.recoveries.get_mut(&id)
        {
            nodes.retain(|&other| other != node);
            if nodes.is_empty() {
                self.recoveries.remove(&id);
            }
        }
    }

    /// Closes the file, if `block` is what a recovery was waiting for.
    pub(super) fn handle_recovered(&mut self, block: Block) {
        if let Some(Recovery {
            stamp,
            step: Step::Cutting { length, nodes },
            ..
        }) = self.recoveries.get(&block.id)
            && (*stamp, *length) == (block.stamp, block.length)
        {
            let (file, nodes) = (self.namespace.blocks()[block.id].file, nodes.clone());
            self.recoveries.remove(&block.id);
            self.commit(file, block, &nodes);
            self.close(file);
        }
    }

    /// Cuts a closed file to less than its length, and says whether that was at a block's end.
    fn shorten(&mut self, file: InodeId, length: u64) -> Result<bool> {
        let (mut count, mut end) = (0, 0);
        let mut last = None;
        while end < length {
            let block = last.insert(
                self.namespace
                    .block(self.namespace.file(file).blocks[count]),
            );
            (count, end) = (count + 1, end + block.length);
        }
        let cut = last.filter(|_| end > length);
        if let Some(block) = cut {
            let pipeline = self.reopen_block(file, block)?;
            self.edit(Edit::SetBlock(Block {
                length: block.length - (end - length),
                ..block
            }));
            self.edit(Edit::SetWriter(
                file,
                Some(Writer {
                    holder: Holder::Truncation,
                    pipeline,
                }),
            ));
        }
        self.edit(Edit::KeepBlocks { file, count });
        self.touch(file);
        if cut.is_some() {
            self.attempt_recovery(file);
        }
        Ok(cut.is_none())
    }

    /// How many bytes come before a stranded file's last block.
    fn stranded_after(&self, id: InodeId) -> Option<u64> {
        let file = self.namespace.file(id);
        let (last, pipeline) = file.open_block()?;
        let is_taken_over = !matches!(file.writer.as_ref()?.holder, Holder::Client { .. });
        let has_nothing =
            |node: &NodeId| match self.recoveries.get(&last).map(|attempt| &attempt.step) {
                Some(Step::Freezing { asked, answers }) => {
                    answers.len() == asked.len() && answers.contains_key(node)
                }
                _ => false,
            };
        let is_no_help =
            |node: &NodeId| self.namespace.standing(*node).is_retired || has_nothing(node);
        let is_stranded = is_taken_over && pipeline.iter().all(is_no_help);
        is_stranded.then(|| file.length - self.namespace.block(last).length)
    }

    /// Whether an operator has taken a datanode out of service, and it has stayed away.
    fn is_written_off(&self, node: NodeId) -> bool {
        let standing = self.namespace.standing(node);
        standing.is_leaving && standing.is_retired
    }

    fn attempt_recovery(&mut self, file: InodeId) {
        let (Block { id, .. }, pipeline) = self.block_in_recovery(file);
        // Only the pipeline has all that a writer sent, but any replica can be truncated.
        let asked = if self.namespace.file(file).is_truncating() {
            self.live_among(&self.blocks.involved(id))
        } else {
            self.live_among(pipeline)
        };
        let is_hopeless = !self.namespace.file(file).is_truncating()
            && pipeline.iter().all(|&node| self.is_written_off(node));
        if (asked.is_empty() && !is_hopeless)
            || (asked.len() < pipeline.len() && self.is_awaiting_datanodes())
        {
            self.recoveries.remove(&id);
            return;
        }
        let stamp = self.issue_stamp();
        for &node in &asked {
            self.blocks.nodes.command(
                node,
                Command::Freeze {
                    id,
                    recovery_stamp: stamp,
                },
            );
        }
        let step = Step::Freezing {
            asked,
            answers: BTreeMap::new(),
        };
        let deadline_ms = self.now.uptime_ms + FREEZE_TIMEOUT_MS;
        self.recoveries.insert(
            id,
            Recovery {
                stamp,
                deadline_ms,
                step,
            },
        );
        if is_hopeless {
            self.cut_replicas(id, true);
        }
    }

    /// Chooses the block's length from the answers so far, and says whether they sufficed.
    fn cut_replicas(&mut self, id: BlockId, all_answered: bool) -> bool {
        let file = self.namespace.blocks()[id].file;
        let (block, pipeline) = self.block_in_recovery(file);
        let Some(&Recovery {
            stamp,
            step: Step::Freezing { ref answers, .. },
            ..
        }) = self.recoveries.get(&id)
        else {
            return false;
        };
        let is_truncation = self.namespace.file(file).is_truncating();
        let is_current = |(_, replica): &(NodeId, Replica)| {
            replica.block.stamp >= block.stamp
                && (!is_truncation || replica.block.length >= block.length)
        };
        // A new stamp for a corrupt replica would outdate the good ones that are away.
        let (corrupt, usable): (Vec<_>, Vec<_>) = answers
            .iter()
            .filter_map(|(&node, &replica)| Some((node, replica?)))
            .filter(is_current)
            .partition(|&(node, replica)| self.blocks.is_corrupt(node, replica.block));
        let corrupt_lengths = corrupt.iter().map(|(_, replica)| replica.block.length);
        let known_length = corrupt_lengths.fold(block.length, u64::max);
        let (nodes, replicas): (Vec<_>, Vec<_>) = usable.into_iter().unzip();
        let is_accounted_for = |&node: &NodeId| match answers.get(&node) {
            // A disk that has failed may come back with the replica, as a datanode may.
            Some(replica) => replica.is_some() || !self.blocks.nodes[node].has_failed_disk(),
            None => self.is_written_off(node),
        };
        let whole_pipeline = pipeline.iter().all(is_accounted_for);

        let length = match agreed_length(&replicas) {
            Some(_) if is_truncation => block.length,
            // Another datanode may have more, and it is worth waiting for one that still lives.
            Some((ReplicaState::Interrupted, _)) if !all_answered => return false,
            // So it is for one that is away, if these have nothing, or less than is on record.
            Some((ReplicaState::Interrupted, length))
                if length < block.length.max(1) && !whole_pipeline =>
            {
                return false;
            }
            Some((_, length)) => length,
            None if is_truncation || !whole_pipeline => return false,
            None if known_length == 0 => {
                // Only a namespace from a backup can think a block open that has since moved.
                let pipeline = self.blocks.finalized_on(block);
                if !pipeline.is_empty() {
                    let holder = Holder::Recovery;
                    self.edit(Edit::SetWriter(file, Some(Writer { holder, pipeline })));
                    self.recoveries.remove(&id);
                    return false;
                }
                0
            }
            None => {
                // The block keeps its stamp and all its bytes. Readers and fsck say that they are lost.
                let block = Block {
                    length: known_length,
                    ..block
                };
                self.recoveries.remove(&id);
                self.commit(file, block, &[]);
                self.close(file);
                return true;
            }
        };
        if length == 0 {
            self.drop_last_block(file);
            self.close(file);
            return true;
        }
        let long_enough = nodes
            .into_iter()
            .zip(replicas)
            .filter(|(_, replica)| replica.block.length >= length);
        let nodes: Vec<_> = long_enough.map(|(node, _)| node).collect();
        for &node in &nodes {
            self.blocks
                .nodes
                .command(node, Command::Recover(Block { id, stamp, length }));
        }
        let deadline_ms = self.now.uptime_ms + CUT_TIMEOUT_MS;
        self.recoveries.insert(
            id,
            Recovery {
                stamp,
                deadline_ms,
                step: Step::Cutting { length, nodes },
            },
        );
        true
    }

    fn block_in_recovery(&self, file: InodeId) -> (Block, &[NodeId]) {
        let open = self.namespace.file(file).open_block();
        let (id, pipeline) = open.expect("the namenode holds only files with an open block");
        (self.namespace.block(id), pipeline)
    }
}

/// The most trustworthy state among `replicas`, and the length that those in it stand for.
///
/// Every replica is a prefix of what was written. Each that was never interrupted has all that was
/// acknowledged, so the shortest of them will do, and keeps the most replicas. Among interrupted
/// ones, the longest has lost the least.
fn agreed_length(replicas: &[Replica]) -> Option<(ReplicaState, u64)> {
    let best = replicas.iter().map(|replica| replica.state).min()?;
    let lengths = replicas
        .iter()
        .filter(|replica| replica.state == best)
        .map(|replica| replica.block.length);
    let length = if best == ReplicaState::Interrupted {
        lengths.max()
    } else {
        lengths.min()
    };
    Some((best, length?))
}
