//! A crate outside the workspace, made of the code in `docs/rust-jobs.md`, and of `probe.rs`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use client::jobs::JobClient;

use crate::common::{self, Cluster, HOWDAH, Output, wait_until};
use crate::{REPOSITORY, cluster};

/// The folder that holds the crate's programs, once they are built and its own test has passed.
static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let (dir, repository) = (tempfile::tempdir().unwrap(), Path::new(REPOSITORY));
    let mut files = code_blocks(include_str!("../../docs/rust-jobs.md"));
    files.insert("src/bin/probe.rs", include_str!("probe.rs").to_owned());
    fs::create_dir_all(dir.path().join("src/bin")).unwrap();
    for (name, code) in files {
        fs::write(dir.path().join(name), code.replace("../howdah", REPOSITORY)).unwrap();
    }

    let programs = Path::new(HOWDAH).parent().unwrap();
    let target = programs.parent().unwrap();
    let cargo = |args: &[&str]| {
        let mut cargo = Command::new(repository.join("tests/common/cargo"));
        cargo.env("REAL_CARGO", env!("CARGO"));
        cargo.current_dir(&dir).env("CARGO_TARGET_DIR", target);
        let output = common::run(cargo.args(args));
        assert!(!output.stderr.contains("warning"), "{}", output.stderr);
        output.ok()
    };
    cargo(&["build"]);
    assert!(cargo(&["test", "--bin", "my-job"]).contains("1 passed"));
    target.join("debug")
});

/// The Rust and TOML of a page, by the file that each block's first line names.
fn code_blocks(page: &str) -> BTreeMap<&str, String> {
    let mut files = BTreeMap::<_, String>::new();
    for block in page.split("```").skip(1).step_by(2) {
        if let Some(("rust" | "toml", code)) = block.split_once('\n') {
            let name = code.split([' ', ',', '\n']).nth(1).unwrap();
            *files.entry(name).or_default() += code;
        }
    }
    files
}

impl Cluster {
    /// `howdah jar`, with one of the crate's programs as the first word of `line`.
    fn jar_command(&self, line: &str) -> Command {
        let (program, args) = line.split_once(' ').unwrap();
        let mut jar = self.command(["jar"]);
        jar.arg(PROGRAMS.join(program)).args(args.split(' '));
        jar
    }

    fn jar(&self, line: &str) -> Output {
        common::run(&mut self.jar_command(line))
    }

    fn text(&self, pattern: &str) -> String {
        String::from_utf8(self.cat(pattern)).unwrap()
    }
}

#[test]
fn the_first_job_runs_on_three_nodes_and_on_local_files() {
    let (cluster, text) = (cluster(), "b a b\n".repeat(1000));
    fs::copy(PROGRAMS.join("my-job"), cluster.local_dir().join("my-job")).unwrap();
    cluster.put_blocks("in", 1024, &text);
    let output = cluster.howdah(["jar", "./my-job", "--check", "in", "out"]);
    output.ok();
    assert_eq!(output.counter("Launched map tasks"), 6);
    assert_eq!(cluster.text("out/part-r-00000"), "a\t1000\nb\t2000\n");

    let nowhere = Cluster::unstarted("none");
    nowhere.write_local("in", text);
    nowhere.jar("my-job -fs file:/// -jt local in out").ok();
    let counts = fs::read_to_string(nowhere.local_dir().join("out/part-r-00000"));
    assert_eq!(counts.unwrap(), "a\t1000\nb\t2000\n");
}

#[test]
fn each_feature_does_what_the_manual_says() {
    let cluster = cluster();
    let sales =
        "Oslo,EUR,5\nBern,USD,8\nOslo,EUR,20\nOslo,USD,14\nBern,XXX,9\nBern,EUR,1\nRome,EUR,6\n";
    cluster.put("sales", sales);
    cluster.put("refunds", "Oslo\t2.5\nBern\t1\n");
    cluster.put("notes", "one\0two\0a\nlong one\0");
    cluster.write_local("rates.txt", "EUR 1\nUSD 0.5\n");
    let printed = cluster
        .jar("sales -Dsales.smallest=2 sales refunds notes out")
        .ok();
    assert_eq!(printed, "1 in unknown currencies\n");
    for (files, expected) in [
        ("ranking/part-*", "32.0\tOslo\n6.0\tRome\n4.0\tBern\n"),
        (
            "largest/part-*",
            "Bern\t9.0,8.0\nOslo\t20.0,14.0\nRome\t6.0\n",
        ),
        ("currencies/USD-m-00000", "Bern\t8\nOslo\t14\n"),
        ("net/part-r-00000", "Bern\t3.0\n"),
        ("net/part-r-00001", "Oslo\t29.5\nRome\t6.0\n"),
        (
            "notes/part-r-00000.md",
            "| Bytes | Notes |\n|---|---|\n| 3 | 2 |\n| 10 | 1 |\n",
        ),
    ] {
        assert_eq!(cluster.text(&format!("out/{files}")), expected, "{files}");
    }
}

#[test]
fn a_sum_of_floats_does_not_depend_on_which_map_ends_first() {
    // Three maps wait for their turns while the reducer fetches.
    let cluster = Cluster::start(3, &["mapreduce.tasktracker.map.tasks.maximum=2"]);
    let numbers = [1e16, -1e16, 1.0];
    cluster.howdah(["dfs", "-mkdir", "in"]).ok();
    for (name, number) in numbers.iter().enumerate() {
        cluster.put(&format!("in/{name}"), number.to_string());
    }
    assert_ne!(numbers.iter().rev().sum::<f64>(), 1.0);

    let client = JobClient::new(&cluster.settings()).unwrap();
    for order in ["012", "210", "120"] {
        let turns = cluster.write_local("turns", "");
        let line = format!("probe -Dprobe.turns={} sum in out", turns.display());
        let mut job = cluster
            .jar_command(&line)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        for ended in 1..3 {
            fs::write(&turns, &order[..ended]).unwrap();
            // Fetching is a third of a reducer's progress, so each map adds a ninth.
            wait_until("the reducer has fetched that map", || {
                let jobs = client.list().unwrap();
                let running = jobs.iter().find(|job| job.finished_ms.is_none());
                running.is_some_and(|job| usize::from(job.reduces.percent) >= 10 * ended)
            });
        }
        fs::write(&turns, order).unwrap();
        assert!(job.wait().unwrap().success());
        assert_eq!(cluster.take("out"), b"1.0\n", "{order}");
    }
}

#[test]
fn a_panic_shows_its_message_place_file_and_range() {
    let cluster = cluster();
    cluster.put_blocks("in", 1024, "two words\n".repeat(150) + "one\n");
    let source = include_str!("probe.rs").lines();
    let line = 1 + source
        .take_while(|line| !line.contains("a second word"))
        .count();
    let output = cluster.jar("probe panics in out");
    output.fails("a second word").fails("/in:1024+480");
    output.fails(&format!("panicked at src/bin/probe.rs:{line}:"));
    assert_eq!(cluster.howdah(["dfs", "-ls", "-C"]).ok(), "in\n");
}

#[test]
fn one_key_with_more_values_than_memory_streams_through() {
    let cluster = cluster();
    let job = "probe -Dmapreduce.task.io.sort.mb=8 -Dprobe.rows=6400 skew none out";
    cluster.jar(job).ok();
    let result = cluster.text("out/part-*");
    let peak = result
        .strip_prefix("6400\t")
        .and_then(|peak| peak.strip_suffix(" kB\n"));
    let peak_mib = peak.expect(&result).parse::<u32>().unwrap() >> 10;
    assert!(peak_mib < 150, "400 MiB of values took {peak_mib} MiB");
}

#[test]
fn a_record_past_the_limit_is_refused_by_file_and_offset() {
    let cluster = cluster();
    cluster.put("in", "seed\n");
    let output = cluster.jar("probe huge in out");
    output.fails("256 MiB").fails("offset 0").fails("/in:0+5");

    let path = cluster.write_local("long", "short\n");
    let file = fs::File::options().write(true).open(&path).unwrap();
    file.set_len(257 << 20).unwrap();
    let whole = "-Dmapreduce.input.fileinputformat.split.minsize=1g";
    let output = cluster.example(&format!("wordcount {whole} file://{} out", path.display()));
    output.fails("/long: the line at offset 6 is longer than 256 MiB");
}

#[test]
fn check_blames_a_combiner_that_changes_the_answer() {
    let cluster = cluster();
    cluster.put("a", "1\n2\n3\n");
    cluster.put("b", "10\n");
    let output = cluster.jar("probe --check average a,b out");
    output.fails("With the combiner not run: another answer");
    output.fails("With the combiner run twice: the same answer");
}
