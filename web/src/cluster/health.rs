//! The cluster's health in a sentence, and each problem behind it.

use serde::Serialize;

use super::node::{Node, NodeState};
use super::{Cluster, Storage};
use crate::figures::Figure;

/// How many nodes a sentence names.
const NAMED: usize = 4;
const RESTART: &str = "`howdah start` starts whatever is down on its host.";

#[derive(Serialize)]
pub(super) struct Health {
    pub level: Level,
    pub summary: String,
    /// The worst first.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Level {
    /// Some data or some service is out of reach.
    Bad,
    /// Everything works, with less to spare.
    Warning,
    Good,
}

#[derive(Serialize)]
pub(super) struct Problem {
    pub level: Level,
    pub summary: String,
    /// The cause or the remedy, with commands between backticks.
    pub detail: String,
}

impl Health {
    pub fn of(cluster: &Cluster) -> Self {
        let mut health = Self {
            level: Level::Good,
            summary: "The cluster is healthy.".to_owned(),
            problems: Vec::new(),
        };
        health.check_daemons(cluster);
        health.check_nodes(cluster);
        if let Ok(storage) = &cluster.storage {
            health.check_storage(storage, &cluster.nodes);
        }
        health.problems.sort_by_key(|problem| problem.level);
        if let Some(worst) = health.problems.first() {
            (health.level, health.summary) = (worst.level, worst.summary.clone());
        }
        health
    }

    /// Whether a problem has the same remedy as the one before it.
    pub fn repeats_detail(&self, index: usize) -> bool {
        index > 0 && self.problems[index - 1].detail == self.problems[index].detail
    }

    fn check_daemons(&mut self, cluster: &Cluster) {
        let files = cluster.storage.as_ref().err();
        let jobs = cluster.jobs.as_ref().err();
        for (master, error, loss) in [
            ("namenode", files, "no file can be read or written"),
            ("jobtracker", jobs, "no job can run"),
        ] {
            if let Some(error) = error {
                let summary = format!("The {master} is down, so {loss}.");
                let detail = match error.message() {
                    cause if cause.contains("howdah start") => cause.to_owned(),
                    cause => format!("{cause}. {RESTART}"),
                };
                self.add(Level::Bad, summary, &detail);
            }
        }
        for daemons in cluster.daemons() {
            if daemons.live == Some(0) && !daemons.is_master() {
                let summary = format!("No {} is running.", daemons.role);
                self.add(Level::Bad, summary, RESTART);
            }
        }
        let [_, datanodes, ..] = cluster.daemons();
        if datanodes.live > Some(0) && !cluster.takes_blocks() {
            let summary = "No disk takes new blocks, so no file can be written.".to_owned();
            self.add(
                Level::Bad,
                summary,
                "Delete files, or add a disk or a node.",
            );
        }
    }

    fn check_nodes(&mut self, cluster: &Cluster) {
        for (state, one, many) in [
            (NodeState::Dead, "", ""),
            (
                NodeState::DatanodeDead,
                "The datanode of ",
                "The datanodes of ",
            ),
            (
                NodeState::TasktrackerDead,
                "The tasktracker of ",
                "The tasktrackers of ",
            ),
        ] {
            let nodes = cluster.nodes.iter().filter(|node| node.state == state);
            let summary = match &nodes.map(|node| &*node.name).collect::<Vec<_>>()[..] {
                [] => continue,
                [name] => format!("{one}{name} is dead."),
                names => format!("{many}{} are dead.", listed(names)),
            };
            self.add(Level::Warning, summary, RESTART);
        }
        for node in &cluster.nodes {
            let datanode = node.datanode.iter().filter(|datanode| datanode.is_live);
            for disk in datanode
                .flat_map(|it| &it.disks)
                .filter(|it| !it.is_healthy())
            {
                let verb = if disk.state == "failed" { "has" } else { "is" };
                let summary = format!("A disk of {} {verb} {}.", node.name, disk.state);
                let cause = disk.cause.as_deref().unwrap_or("it takes no new blocks");
                self.add(Level::Warning, summary, &format!("{}: {cause}", disk.path));
            }
        }
    }

    fn check_storage(&mut self, storage: &Storage, nodes: &[Node]) {
        let blocks_have = |count: u64| match count {
            1 => "1 block has".to_owned(),
            _ => format!("{} have", count.counted("block")),
        };
        if storage.missing_blocks > 0 {
            let is_lost =
                |it: &&Node| matches!(it.state, NodeState::Dead | NodeState::DatanodeDead);
            let lost: Vec<_> = nodes.iter().filter(is_lost).map(|it| &*it.name).collect();
            let cause = match lost[..] {
                [] => String::new(),
                [name] => format!(" while the datanode of {name} is dead"),
                _ => format!(" while the datanodes of {} are dead", listed(&lost)),
            };
            let summary = format!(
                "{} no live replica{cause}.",
                blocks_have(storage.missing_blocks)
            );
            self.add(Level::Bad, summary, "`howdah fsck /` names the files.");
        }
        if storage.is_in_safe_mode {
            let summary = "The namenode is in safe mode, so files cannot change.".to_owned();
            self.add(
                Level::Bad,
                summary,
                "`howdah dfsadmin -safemode leave` ends it.",
            );
        }
        if storage.under_replicated_blocks > 0 {
            let short = blocks_have(storage.under_replicated_blocks);
            let detail = match storage.is_repair_waiting {
                true => "Copying waits a little, in case the silent datanodes return.",
                false => "The namenode has them copied to any node that can take them.",
            };
            self.add(Level::Warning, format!("{short} too few replicas."), detail);
        }
    }

    fn add(&mut self, level: Level, summary: String, detail: &str) {
        self.problems.push(Problem {
            level,
            summary,
            detail: detail.to_owned(),
        });
    }
}

impl Level {
    pub fn tone(self) -> &'static str {
        match self {
            Self::Bad => "bad",
            Self::Warning => "warning",
            Self::Good => "good",
        }
    }
}

/// `a, b and c`, or `a, b, c, d and 9 more`.
fn listed(names: &[&str]) -> String {
    let (first, rest) = names.split_at(NAMED.min(names.len() - 1));
    match rest {
        [last] => format!("{} and {last}", first.join(", ")),
        _ => format!("{} and {} more", first.join(", "), rest.len()),
    }
}
