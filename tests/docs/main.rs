//! The manual's commands, run as they are written.

#[path = "../common/mod.rs"]
mod common;

use std::fs;
use std::path::Path;

use common::{Cluster, HOWDAH, run};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_readme_can_be_followed() {
    let reader = reader();
    fs::copy(
        format!("{REPOSITORY}/README.md"),
        reader.local_dir().join("README.md"),
    )
    .unwrap();
    // Cargo has built the binary for this test, and `scripts/test` is what runs it.
    let steps = steps(&reader, "README.md").replace("cargo run --release --", "howdah");
    let printed = follow(&reader, &steps.replace("\nscripts/test", "\n#"));
    assert!(printed.contains("The most common words"), "{printed}");
    assert!(printed.contains("\nMapReduce\t"), "{printed}");
}

#[test]
fn the_tutorial_prints_what_it_says() {
    let reader = reader();
    let steps = steps(&reader, "docs/tutorial.md");
    assert_eq!(steps.matches("| diff -").count(), 4);
    follow(&reader, &steps);
    reader.howdah(["status"]).fails("howdah start");
}

#[test]
fn pytest_junit_and_cargo_each_get_a_cluster_of_their_own() {
    let reader = reader();
    let python = script(&reader, "python-path", "clients");
    let jars = script(&reader, "hadoop-classpath", "junit");
    let tools = format!("PATH=$(dirname '{python}'):$PATH JARS='{jars}'");
    let printed = follow(
        &reader,
        &format!("{tools}\n{}", steps(&reader, "docs/testing.md")),
    );
    for verdict in ["1 passed in", "1 tests successful", "ok. 1 passed"] {
        assert!(printed.contains(verdict), "{printed}");
    }
}

/// A cluster that is down, and keeps free ports for the page's own `howdah start`.
fn reader() -> Cluster {
    let cluster = Cluster::start(3, &[]);
    cluster.howdah(["stop"]).ok();
    cluster
}

fn steps(reader: &Cluster, page: &str) -> String {
    let steps = script(reader, "page-script", &format!("{REPOSITORY}/{page}"));
    steps.replace("~/howdah", &format!("'{REPOSITORY}'"))
}

fn script(reader: &Cluster, name: &str, argument: &str) -> String {
    let mut script = reader.program(format!("{REPOSITORY}/scripts/{name}"));
    run(script.arg(argument)).ok().trim_end().to_owned()
}

fn follow(reader: &Cluster, steps: &str) -> String {
    let programs = Path::new(HOWDAH).parent().unwrap();
    let path = format!(
        "PATH='{}:{REPOSITORY}/tests/common':$PATH",
        programs.display()
    );
    let mut bash = reader.program("bash");
    bash.env("REAL_CARGO", env!("CARGO"))
        .env("CARGO_TARGET_DIR", programs.parent().unwrap());
    run(bash.args(["-c", &format!("{path}\n{steps}")])).ok()
}
