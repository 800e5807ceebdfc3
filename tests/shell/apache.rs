//! Howdah's shell and `distcp` against a real Apache HDFS.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;

use crate::common::Cluster;
use crate::{conformance, howdah, noise, tree};

/// One test, because the cluster takes seconds to start.
#[test]
fn the_shell_and_distcp_work_against_apache_hdfs() {
    let (_server, apache) = start_apache();
    let cluster = Cluster::start(1, &[]);
    let mut python = cluster.program("python3");
    conformance::replay(
        python
            .env("HDFS_URL", &apache.fs)
            .env("HADOOP_CONF_DIR", &apache.conf),
    );

    let (big, there) = (noise(5_000_000), format!("{}/there", apache.fs));
    cluster.write_local("data/big", &big);
    cluster.write_local("data/sub/a b%20+é", "small");
    cluster.write_local("data/empty", "");
    howdah(&cluster, "dfs -D dfs.blocksize=1m -put data /data").ok();
    howdah(&cluster, &format!("distcp /data {there}")).ok();
    assert_eq!(tree(&cluster, &there), "big empty sub sub/a b%20+é");
    let sums = howdah(&cluster, &format!("dfs -checksum /data/big {there}/big")).ok();
    let sums: Vec<_> = sums
        .lines()
        .map(|line| line.split_once('\t').unwrap().1)
        .collect();
    assert_eq!(sums[0], sums[1]);

    // Other blocks and other CRCs on Apache's side: the content still compares equal.
    howdah(
        &cluster,
        &format!("dfs -D dfs.blocksize=2m -D dfs.checksum.type=CRC32 -put -f data/big {there}"),
    )
    .ok();
    howdah(&cluster, "dfs -rm -r /data/sub").ok();
    let resumed = howdah(&cluster, &format!("distcp -update {there} /data"));
    resumed.ok();
    assert!(
        resumed
            .stderr
            .contains("Copied 1 files (5 bytes), skipped 2"),
        "{resumed:?}"
    );
    howdah(&cluster, &format!("distcp {there} /back")).ok();
    assert!(cluster.cat("/back/big") == big);
}

#[derive(Deserialize)]
struct Addresses {
    fs: String,
    conf: String,
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        // An interrupt lets the script remove its directory.
        kill_process(Pid::from_child(&self.0), Signal::INT).unwrap();
        self.0.wait().unwrap();
    }
}

fn start_apache() -> (Server, Addresses) {
    let mut script = Command::new(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/scripts/hadoop-cluster"
    ));
    script
        .args(["--nodes", "3", "-D", "dfs.heartbeat.interval=1"])
        .stdout(Stdio::piped());
    let mut server = Server(script.spawn().unwrap());
    let mut line = String::new();
    BufReader::new(server.0.stdout.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    (
        server,
        serde_json::from_str(&line).expect("Apache HDFS did not start"),
    )
}
