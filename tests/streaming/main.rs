//! Hadoop Streaming, through the real binary.

mod apache;
#[path = "../common/mod.rs"]
mod common;
mod differences;
mod failures;
mod front_ends;

use common::{Cluster, Output};

/// A place to run jobs on local files, with no daemons.
struct Local(Cluster);

impl Local {
    /// With `input` in the file `in`.
    fn with_input(input: impl AsRef<[u8]>) -> Self {
        let place = Cluster::unstarted("none");
        place.write_local("in", input);
        Self(place)
    }

    /// Runs a job from `in` to `out`, which it replaces.
    fn stream(&self, options: &[&str]) -> Output {
        let _ = std::fs::remove_dir_all(self.0.local_dir().join("out"));
        stream(
            &self.0,
            &[&["-fs", "file:///", "-jt", "local"], options].concat(),
        )
    }

    /// The first part file of a job that must succeed.
    #[track_caller]
    fn result(&self, options: &[&str]) -> String {
        self.stream(options).ok();
        self.read("out/part-00000")
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.local_dir().join(name)).unwrap()
    }
}

/// Runs a job from `in` to `out`.
fn stream(cluster: &Cluster, options: &[&str]) -> Output {
    cluster.howdah(
        ["streaming", "-input", "in", "-output", "out"]
            .iter()
            .chain(options),
    )
}

#[track_caller]
fn assert_says(job: &Output, words: &str) {
    assert!(
        job.stderr.contains(words),
        "no {words:?} in: {}",
        job.stderr
    );
}
