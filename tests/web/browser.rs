//! The site in headless Chromium. Each test is a function of `browser_scenes.py`.

use std::process::Command;

use crate::common::{Cluster, HOWDAH, run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn files_are_uploaded_previewed_renamed_downloaded_and_deleted() {
    play("files", 1, &[]);
}

#[test]
fn jobs_are_watched_to_their_end_killed_and_read_when_they_fail() {
    play("jobs", 1, &[]);
}

#[test]
fn a_killed_node_turns_dead() {
    play("nodes", 2, &["howdah.datanode.dead-after-sec=7"]);
}

#[test]
fn users_text_stays_text_and_fits_a_phone() {
    play("hostile_text", 1, &[]);
}

fn play(scene: &str, nodes: usize, settings: &[&str]) {
    let python = run(Command::new(format!("{ROOT}/scripts/python-path")).arg("browser")).ok();
    let cluster = Cluster::start(nodes, settings);
    let mut command = cluster.program(python.trim_end());
    command.env("PYTHONPATH", format!("{ROOT}/scripts"));
    command.arg(format!("{ROOT}/tests/web/browser_scenes.py"));
    run(command.args([HOWDAH, scene])).ok();
}
