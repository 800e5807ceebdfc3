//! Apache's own client, with its default settings, against Howdah's datanodes.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::common::{Cluster, run};
use crate::{MIB, assert_holds, connect, datanode, last_block, noise};

static CLASS_PATH: LazyLock<String> = LazyLock::new(|| {
    let mut script = Command::new(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/scripts/hadoop-classpath"
    ));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/storage/Writes.java");
    run(script.args(["--compile", source]))
        .ok()
        .trim()
        .to_owned()
});

/// A running `Writes.java`.
pub struct Java {
    child: Child,
    /// What its files are a start of.
    pub content: Vec<u8>,
}

impl Java {
    pub fn start(cluster: &Cluster, uri: &str) -> Self {
        let content = noise(4 * MIB);
        let mut java = cluster.program("java");
        java.args(["-XX:TieredStopAtLevel=1", "-cp", &CLASS_PATH, "Writes", uri]);
        java.arg(cluster.write_local("content", &content));
        java.stderr(File::create(cluster.dir().join("logs/java.log")).unwrap());
        let child = java
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { child, content }
    }

    /// Takes `steps`, which commas separate.
    #[track_caller]
    pub fn take(&mut self, steps: &str) {
        for step in steps.split(", ") {
            writeln!(self.child.stdin.as_mut().unwrap(), "{step}").unwrap();
            let mut answer = String::new();
            BufReader::new(self.child.stdout.as_mut().unwrap())
                .read_line(&mut answer)
                .unwrap();
            assert_eq!(answer, "done\n", "{step}");
        }
    }
}

impl Drop for Java {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

#[test]
fn java_flushes_and_appends_with_three_replicas_asked_of_one_node() {
    let cluster = Cluster::start(1, &[]);
    let mut java = Java::start(&cluster, &cluster.status().fs);
    java.take(
        "create /f, write 10, hflush, check, write 10, hsync, check, write 1000, close, check",
    );
    java.take("append, write 1, hflush, check, write 1, hflush, write 978, close, check");
    java.take("append, close, append, write 2000000, hflush, check, close, check");
    assert_holds(&connect(&cluster), "/f", &java.content[..2_002_000]);
}

#[test]
fn java_mends_its_pipeline_with_a_spare_datanode_or_without() {
    for nodes in [4, 3] {
        let cluster = Cluster::start(nodes, &[]);
        let hdfs = connect(&cluster);
        let mut java = Java::start(&cluster, &cluster.status().fs);
        for (place, rest) in [(0, 1000), (1, 1000), (2, 0)] {
            let path = &format!("/{place}");
            java.take(&format!("create {path}, write 600001, hflush"));
            datanode(&cluster, last_block(&hdfs, path).locs[place].node_name()).kill();
            java.take(&format!("write {rest}, hflush"));
            if rest > 0 {
                // With a spare, `TRANSFER_BLOCK` has brought it up to date.
                assert_eq!(last_block(&hdfs, path).locs.len(), nodes - 1);
            }
            java.take("close");
            assert_holds(&hdfs, path, &java.content[..600_001 + rest]);
            cluster.howdah(["start"]).ok();
        }
    }
}
