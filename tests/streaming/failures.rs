//! Commands that cannot start, fail, hang or misbehave.

use std::fs;
use std::process::Stdio;

use protocol::os::Process;
use rustix::process::Pid;

use crate::common::{Cluster, wait_until};
use crate::{Local, assert_says, stream};

fn cluster_with(input: &str) -> Cluster {
    let cluster = Cluster::start(1, &[]);
    cluster.put("in", input);
    cluster
}

/// A mapper that starts a long sleep, notes its pid in `pids`, and then runs `rest`.
fn leaving_a_child(place: &Cluster, rest: &str) -> String {
    let pids = place.local_dir().join("pids");
    format!("sh -c 'sleep 600 & echo $! >>{}; {rest}'", pids.display())
}

fn assert_children_end(place: &Cluster) {
    let pids = fs::read_to_string(place.local_dir().join("pids")).unwrap();
    assert!(!pids.is_empty());
    for pid in pids
        .lines()
        .filter_map(|pid| Pid::from_raw(pid.parse().unwrap()))
    {
        let child = Process::open(pid).unwrap();
        wait_until("the child ends", || {
            child
                .as_ref()
                .is_none_or(|it| it.wait(Some(Default::default())).unwrap())
        });
    }
}

#[test]
fn a_script_that_cannot_start_is_named_with_the_fix_before_any_task() {
    let cluster = cluster_with("a\n");
    for (script, mapper, cause) in [
        (
            &b"#!/usr/bin/env python1\n"[..],
            "m",
            "python1 was not found",
        ),
        (
            b"#!/no/bin/python\n",
            "./m",
            "Change that line to #!/usr/bin/env python",
        ),
        (
            b"#!/bin/sh\r\ncat\r\n",
            "m",
            "CRLF, Windows line ends). Fix it with: sed -i 's/\\r$//' m",
        ),
        (b"cat\r\n", "sh -e m", "CRLF"),
        (b"#!/bin/sh\rcat\r", "m", "carriage return (CR)"),
        (b"\xef\xbb\xbf#!/bin/sh\ncat\n", "m", "byte order mark"),
        (b"\xff\xfe#\0!\0", "m", "UTF-16"),
        (
            b"",
            "python1 m",
            "python1 was not found among the job's -files or on the PATH",
        ),
    ] {
        cluster.write_local("m", script);
        let job = stream(&cluster, &["-files", "m", "-mapper", mapper]);
        assert_eq!(job.fails(cause).code, 1);
        assert!(!job.stderr.contains("Running job"), "{}", job.stderr);
    }
    stream(&cluster, &["-mapper", "./m"]).fails("./m is not shipped with the job. Add -files ./m");
    cluster.write_local("m.py", "print(1)\r\n");
    stream(&cluster, &["-mapper", "python3 m.py"]).fails("Ship it with -files m.py");
    stream(&cluster, &["-files", "m.py", "-mapper", "python3 m.py"]).ok();
}

#[test]
fn a_script_that_only_a_task_can_see_is_tried_once() {
    let cluster = cluster_with("a");
    cluster.put("/m", "#!/bin/sh\r\ncat\r\n");
    let script = format!("{}/m", cluster.status().fs);
    let job = stream(&cluster, &["-files", &script, "-mapper", "m"]);
    job.fails("CRLF");
    assert!(!job.stderr.contains("_m_000000_1"), "{}", job.stderr);
}

#[test]
fn a_failure_shows_the_scripts_words_its_input_and_how_to_replay_it() {
    let cluster = cluster_with("1\n2\nthree\n");
    cluster.write_local(
        "m.py",
        "import sys\nfor line in sys.stdin:\n    print(int(line))\n",
    );
    let job = stream(
        &cluster,
        &[
            "-Dmapreduce.job.maps=1",
            "-files",
            "m.py",
            "-mapper",
            "python3 m.py",
        ],
    );
    let cause = "ValueError: invalid literal for int() with base 10: 'three\\n'";
    assert_eq!(job.fails(cause).code, 1);
    assert_says(
        &job,
        "the mapper `python3 m.py`: subprocess failed with code 1",
    );
    assert_says(&job, "/in:0+10");
    let (_, advice) = job.stderr.split_once("howdah job -rerun ").unwrap();
    cluster
        .howdah(["job", "-rerun", advice.split_whitespace().next().unwrap()])
        .fails(cause);

    // The failed job left nothing in the way, and a finished one is protected.
    stream(&cluster, &["-mapper", "cat"]).ok();
    assert_eq!(
        stream(&cluster, &["-mapper", "cat"])
            .fails("/out already exists")
            .code,
        5
    );
}

#[test]
fn likely_causes_follow_a_failure() {
    let local = Local::with_input("a\n");
    local.0.write_local("m.py", "print(1 +\n");
    local
        .stream(&["-mapper", "m.py"])
        .fails("m.py has no #! line, so /bin/sh ran it");
    local
        .stream(&["-mapper", "cat | sort"])
        .fails("No shell runs a command");
    local
        .stream(&["-mapper", "sh -c 'kill -9 $$'"])
        .fails("code 137 (signal 9)");
    local
        .stream(&["-mapper", "cat", "-combiner", "false"])
        .fails("the combiner `false`");
}

#[test]
fn a_mapper_that_hangs_is_ended_with_its_children() {
    let cluster = cluster_with("a");
    let mapper = leaving_a_child(&cluster, "printf stuck >&2; wait");
    let options = [
        "-Dmapreduce.task.timeout=500",
        "-Dmapreduce.map.maxattempts=2",
        "-mapper",
        &mapper,
    ];
    assert_says(stream(&cluster, &options).fails("Timed out"), "stuck");
    assert_children_end(&cluster);

    let local = Local::with_input("a\n");
    let mapper = leaving_a_child(&local.0, "wait");
    local
        .stream(&["-Dmapreduce.task.timeout=200", "-mapper", &mapper])
        .fails("Timed out");
    assert_children_end(&local.0);
}

#[test]
fn status_reports_keep_a_slow_mapper_alive() {
    let cluster = cluster_with("a");
    let mapper =
        "sh -c 'for i in $(seq 30); do echo reporter:status:busy >&2; sleep 0.1; done; cat'";
    stream(
        &cluster,
        &[
            "-Dmapreduce.task.timeout=2000",
            "-Dmapreduce.map.maxattempts=1",
            "-mapper",
            mapper,
        ],
    )
    .ok();
}

#[test]
fn children_left_behind_are_ended() {
    let cluster = cluster_with("a");
    let job = stream(
        &cluster,
        &["-mapper", &leaving_a_child(&cluster, "printf unended")],
    );
    job.ok();
    assert_says(&job, "left processes holding its output open");
    assert_eq!(cluster.cat("out/part-00000"), b"unended\t\n");
    assert_children_end(&cluster);
}

#[test]
fn commands_end_with_a_killed_local_job() {
    let local = Local::with_input("a\n");
    let mut command = local.0.command([
        "streaming",
        "-fs",
        "file:///",
        "-input",
        "in",
        "-output",
        "out",
    ]);
    command
        .env("TMPDIR", local.0.local_dir())
        .stderr(Stdio::null());
    let mut job = command
        .args(["-mapper", &leaving_a_child(&local.0, "wait")])
        .spawn()
        .unwrap();
    wait_until("the mapper runs", || {
        fs::read(local.0.local_dir().join("pids")).is_ok_and(|pids| !pids.is_empty())
    });
    job.kill().unwrap();
    job.wait().unwrap();
    assert_children_end(&local.0);
}

#[test]
fn stderr_is_bounded_and_an_endless_flood_is_ended() {
    let local = Local::with_input("a\n");
    let noisy =
        "sh -c 'yes noise | head -n 5000000 >&2; echo reporter:counter:app,late,1 >&2; cat'";
    let job = local.stream(&["-mapper", noisy]);
    assert_eq!(job.code, 0);
    assert!(job.stderr.len() < 9 << 20 && job.stderr.contains("late=1"));
    for flood in ["sh -c 'yes >&2'", "sh -c 'tr \"\\0\" x </dev/zero >&2'"] {
        let job = local.stream(&["-mapper", flood]);
        assert!(
            job.code == 1 && job.stderr.contains("wrote 1 GiB to stderr"),
            "{flood}"
        );
    }
}

#[test]
fn too_many_counters_fail_the_job() {
    let local = Local::with_input("");
    let mapper = "sh -c 'seq -f reporter:counter:app,%.0f,1 100000 >&2'";
    local.stream(&["-mapper", mapper]).fails("120");
}

#[test]
fn an_endless_line_is_refused() {
    Local::with_input("")
        .stream(&["-mapper", "cat /dev/zero"])
        .fails("longer than 256 MiB");
}
