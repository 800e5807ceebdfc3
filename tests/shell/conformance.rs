//! Replays `commands.txt`, and compares with what Apache's shell did on Apache HDFS.

use std::process::Command;

use crate::common::{Cluster, HOWDAH, run};

const TRANSCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/shell/transcript.py");
const RECORDED: &str = include_str!("recorded.txt");

#[test]
fn the_shell_on_howdah_answers_as_apache_does() {
    let cluster = Cluster::start(3, &[]);
    replay(
        cluster
            .program("python3")
            .env("HDFS_URL", cluster.status().fs),
    );
}

/// `python` is set to find an empty cluster of three nodes.
pub fn replay(python: &mut Command) {
    let replayed = run(python.args([TRANSCRIPT, HOWDAH])).ok();
    let (expected, actual) = (commands(RECORDED), commands(&replayed));
    assert!(expected.len() >= 200);
    assert_eq!(expected.len(), actual.len());
    let differing = expected
        .iter()
        .zip(&actual)
        .filter(|(expected, actual)| expected != actual);
    let report: Vec<_> = differing
        .map(|(apache, howdah)| format!("Apache: {apache}Howdah: {howdah}"))
        .collect();
    assert!(report.is_empty(), "{}", report.join("\n"));
}

/// Each command with the indented lines that follow it.
fn commands(transcript: &str) -> Vec<String> {
    let mut commands: Vec<String> = Vec::new();
    for line in transcript.split_inclusive('\n') {
        match commands.last_mut() {
            Some(command) if line.starts_with(' ') => command.push_str(line),
            _ => commands.push(line.to_owned()),
        }
    }
    commands
}
