//! Hosts in namespaces of their own, on a private switch. `scripts/hosts` makes them.

use std::io::{BufRead, BufReader};
use std::ops::Index;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Cluster, run};

/// Hosts numbered from 1: `hosts[n]` is a place for a cluster, whose commands run on host `n`.
/// Each has its own process ids, so a daemon's `pid` means something only to those commands.
/// The hosts and all that runs on them go on drop, or when the test is killed.
pub struct Hosts {
    places: Vec<Cluster>,
    keeper: Child,
    commands: TempDir,
}

impl Hosts {
    /// Hosts on which nothing runs yet.
    pub fn new(count: usize) -> Self {
        let commands = tempfile::tempdir().unwrap();
        let mut keeper = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/hosts"));
        keeper.arg(count.to_string()).arg(commands.path());
        let keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut keeper = keeper.spawn().unwrap();
        let said = BufReader::new(keeper.stdout.take().unwrap()).lines().next();
        assert_eq!(said.expect("scripts/hosts failed").unwrap(), "ready");
        let mut hosts = Self {
            places: Vec::new(),
            keeper,
            commands,
        };
        hosts.places = (1..=count).map(|host| hosts.place_on(host)).collect();
        hosts
    }

    pub fn address(host: usize) -> String {
        format!("192.0.2.{host}")
    }

    /// One more `$HOWDAH_DIR` on `host`.
    pub fn place_on(&self, host: usize) -> Cluster {
        let mut place = Cluster::unstarted("cluster");
        place.launcher = Some(self.commands.path().join(format!("host{host}")));
        place
    }

    /// Starts a master on host 1, with `options` for `howdah start`.
    pub fn open(&self, options: &[&str]) {
        let start = ["start", "--listen", &Self::address(1)];
        self[1].howdah(start.iter().chain(options)).ok();
    }

    /// Joins `host` to host 1's cluster, by the local file `join`.
    pub fn join(&self, host: usize, options: &[&str]) {
        self[host].write_local("join", self[1].howdah(["token", "--join"]).ok());
        let start = ["start", "--listen", &Self::address(host), "--join", "join"];
        self[host].howdah(start.iter().chain(options)).ok();
    }

    /// Silently drops all traffic to and from `host`.
    pub fn cut(&self, host: usize) {
        self.order("cut", host);
    }

    pub fn heal(&self, host: usize) {
        self.order("heal", host);
    }

    /// Ends `host` as a power cut does: its peers hear nothing.
    pub fn crash(&self, host: usize) {
        self.order("crash", host);
    }

    fn order(&self, what: &str, host: usize) {
        run(&mut Command::new(
            self.commands.path().join(format!("{what}{host}")),
        ))
        .ok();
    }
}

impl Index<usize> for Hosts {
    type Output = Cluster;

    fn index(&self, host: usize) -> &Cluster {
        &self.places[host - 1]
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        self.places.clear();
        // Waiting closes its stdin.
        drop(self.keeper.wait());
    }
}
