//! The built-in examples and users' own Rust jobs, through the real binary on three nodes.

#[path = "../common/mod.rs"]
mod common;

mod own_crate;
// Built as a program of its own by `own_crate`, and here only so that the linters see it.
#[allow(dead_code)]
mod probe;
mod records;
mod tables;
mod text;

use std::path::Path;

use common::{Cluster, Output};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// Three nodes whose blocks may be tiny, so that small files have many splits.
fn cluster() -> Cluster {
    Cluster::start(3, &["dfs.namenode.fs-limits.min-block-size=512"])
}

impl Cluster {
    /// Runs an example, whose arguments are the words of `line`.
    fn example(&self, line: &str) -> Output {
        self.howdah(["jar", "examples"].into_iter().chain(line.split(' ')))
    }

    /// Runs an example that must succeed and write the folder `out`, and takes its parts.
    #[track_caller]
    fn answer(&self, line: &str) -> String {
        self.example(line).ok();
        String::from_utf8(self.take("out")).unwrap()
    }

    /// Reads the parts of a folder, and removes it.
    fn take(&self, folder: &str) -> Vec<u8> {
        let bytes = self.cat(&format!("{folder}/part-*"));
        self.howdah(["dfs", "-rm", "-r", folder]).ok();
        bytes
    }

    /// Stores or replaces a file, in blocks of `block_size` bytes.
    fn put_blocks(&self, path: &str, block_size: usize, content: impl AsRef<[u8]>) {
        let block_size = format!("-Ddfs.blocksize={block_size}");
        let mut put = self.command(["dfs", &block_size, "-put", "-f", "-", path]);
        common::run_with_stdin(&mut put, content.as_ref()).ok();
    }
}

impl Output {
    /// The total that the job's report shows for a counter.
    #[track_caller]
    fn counter(&self, label: &str) -> u64 {
        let mut lines = self.stderr.lines();
        let total = lines.find_map(|line| line.trim().strip_prefix(label)?.strip_prefix('='));
        total.expect(&self.stderr).parse().unwrap()
    }
}

fn licence() -> String {
    std::fs::read_to_string(Path::new(REPOSITORY).join("LICENSE")).unwrap()
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort();
    lines
}

#[test]
fn the_examples_that_hadoop_has_give_its_answers() {
    let printed = cluster().sh(&format!(
        r#"REPOSITORY='{REPOSITORY}'
        example() {{
            hadoop jar "$HADOOP_HOME"/share/hadoop/mapreduce/*examples*.jar "$@" 2>stderr ||
                {{ cat stderr >&2; exit 1; }}
        }}
        upload() {{ hadoop fs -put "$@" .; }}
        download() {{ hadoop fs -get "$1"; }}
        . "$REPOSITORY/tests/examples/hadoop/cases.sh""#
    ));
    let (printed, recorded) = (printed.ok(), include_str!("hadoop/recorded.txt"));
    for (ours, hadoops) in printed.split("\n== ").zip(recorded.split("\n== ")) {
        assert_eq!(ours, hadoops);
    }
    assert_eq!(printed, recorded);
}

#[test]
fn wrong_arguments_are_refused_before_any_job() {
    let cluster = cluster();
    cluster.put("in", "1,2\n");
    for (line, cause) in [
        ("count in out", "There is no example called \"count\""),
        ("wordcount in", "Usage: wordcount"),
        ("grep in out (", "unclosed group"),
        ("grep in out (a)\\1", "backreferences are not supported"),
        ("grep in out a++a", "possessive repeats"),
        ("grep in out (b|a{1,2}+)", "possessive repeats"),
        ("grep in out (?U)a+", "the flag U"),
        ("grep in out [+--]", "-- and ~~"),
        ("grep in out (a) 2", "no group 2"),
        ("grep in in a", "already exists"),
        ("kmeans in in 1", "already exists"),
        ("kmeans in out 0", "k: \"0\""),
        ("teragen ten out", "\"ten\" is not a number of rows"),
        ("pi 2 x", "nSamples: \"x\""),
        ("sort -x in out", "There is no option -x"),
        ("sort in out -r", "-r lacks a value"),
        ("sort -outKey IntWritable in out", "expected Text"),
        ("join in out", "Expected 3 paths"),
        ("join -mapSide none in out", "Input path does not exist"),
        ("join -joinOp override in in out", "expected inner or outer"),
    ] {
        let output = cluster.example(line);
        assert!(
            !output.fails(cause).stderr.contains("Running job"),
            "{line}"
        );
    }
    assert_eq!(cluster.howdah(["dfs", "-ls", "-C"]).ok(), "in\n");
}
