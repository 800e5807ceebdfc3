//! Output appears whole or not at all.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Cluster, run};
use crate::harness::{Background, Gate, job, names, small_cluster, stream};

#[test]
fn of_two_jobs_racing_for_one_folder_one_wins_whole() {
    let (cluster, _) = small_cluster(3);
    let gate = Gate::new(&cluster, "gate");
    let contestant = |reducers| {
        let args = ["-mapper", &gate.command, "-numReduceTasks", reducers];
        Background::start(&cluster, &job("/out", &args))
    };
    let racers = [contestant("2"), contestant("3")];
    gate.open();
    let [two, three] = racers.map(Background::finish);

    let (winner, loser, parts) = if two.code == 0 {
        (two, three, 2)
    } else {
        (three, two, 3)
    };
    winner.ok();
    loser.fails(&format!(
        "Output directory {}/out already exists",
        cluster.status().fs
    ));
    let mut expected = vec!["_SUCCESS".to_owned()];
    expected.extend((0..parts).map(|part| format!("part-0000{part}")));
    assert_eq!(names(&cluster, "/out"), expected);
    assert_eq!(cluster.cat("/out/part-*").len(), "a\t\nb\t\n".len());
    assert!(
        !names(&cluster, "/")
            .iter()
            .any(|name| name.starts_with('_'))
    );
}

#[test]
fn a_failed_job_leaves_nothing_and_finished_output_is_protected() {
    let (cluster, jobs) = small_cluster(1);
    let before = names(&cluster, "/");
    stream(
        &cluster,
        "/new/parents/out",
        &["-mapper", "cat", "-reducer", "false"],
    )
    .fails("FAILED");
    assert_eq!(names(&cluster, "/"), before);

    stream(&cluster, "/new/parents/out", &["-mapper", "cat"]).ok();
    stream(&cluster, "/new/parents/out", &["-mapper", "rev"]).fails("already exists");
    assert_eq!(cluster.cat("/new/parents/out/part-*"), b"a\t\nb\t\n");
    assert_eq!(jobs.list().unwrap().len(), 2);
}

#[test]
fn only_the_winners_files_are_gathered_with_their_folders() {
    let (cluster, _) = small_cluster(2);
    let script = format!(
        r#"cat; side=$mapreduce_task_output_dir/side/deep; attempt=${{mapreduce_task_attempt_id#*_m_}}
        '{0}' dfs -fs "$fs_defaultFS" -mkdir -p "$side"
        '{0}' dfs -fs "$fs_defaultFS" -touchz "$side/${{NAME:-$attempt}}"
        [ "$attempt" != 000000_0 ]"#,
        crate::common::HOWDAH
    );
    cluster.write_local("side.sh", script);
    let args = ["-files", "side.sh", "-mapper", "sh side.sh"];
    stream(&cluster, "/out", &args).ok();
    assert_eq!(names(&cluster, "/out/side/deep"), ["000000_1", "000001_0"]);

    let clashing = [&args[..], &["-cmdenv", "NAME=same"]].concat();
    stream(&cluster, "/clash", &clashing).fails("two tasks wrote an output file named same");
    assert!(!names(&cluster, "/").contains(&"clash".to_owned()));
}

#[test]
fn output_is_written_and_refused_as_the_jobs_user() {
    let (cluster, _) = small_cluster(1);
    cluster
        .sh("hdfs dfs -mkdir /ann; hdfs dfs -chown ann /ann")
        .ok();
    let as_ann = |output| {
        cluster.sh(&format!(
            "HADOOP_USER_NAME=ann \"$0\" jar examples wordcount /in {output}"
        ))
    };
    as_ann("/in/out").fails("Permission denied");
    as_ann("/ann/out").ok();
    let owners = cluster.howdah(["dfs", "-stat", "%u", "/ann/out", "/ann/out/*"]);
    assert_eq!(owners.ok(), "ann\nann\nann\n");
}

#[test]
fn an_interrupted_local_job_leaves_nothing() {
    for signal in [Signal::INT, Signal::TERM] {
        let cluster = Cluster::unstarted("local");
        let (gate, input) = (
            Gate::new(&cluster, "gate"),
            cluster.write_local("job/in", "a\n"),
        );
        let dir = input.parent().unwrap();
        let mut command = cluster.command(["streaming", "-fs", "file:///", "-jt", "local"]);
        command.args(["-input", "in", "-output", "out", "-reducer", "NONE"]);
        command.args(["-mapper", &gate.command]);
        let mut client = command.current_dir(dir).env("TMPDIR", dir).spawn().unwrap();
        let [_, _, stray] = gate.arrival("m_000000_0");
        stray.signal(Signal::KILL).unwrap();
        let entries = || fs::read_dir(dir).unwrap().count();
        assert_eq!(
            entries(),
            3,
            "the input, the staging folder and the scratch"
        );

        kill_process(Pid::from_child(&client), signal).unwrap();
        assert!(!client.wait().unwrap().success());
        assert_eq!(entries(), 1);
    }
}

#[test]
fn each_local_task_has_its_own_working_directory() {
    let cluster = Cluster::unstarted("local");
    cluster.write_local("in/a", "a\n");
    cluster.write_local("in/b", "b\n");
    cluster.write_local("m.sh", "cat >> seen; cat seen");
    let mut command = cluster.command(["streaming", "-fs", "file:///", "-jt", "local"]);
    command.args(["-input", "in", "-output", "out", "-files", "m.sh"]);
    run(command.args(["-mapper", "sh m.sh"])).ok();
    let output = fs::read(cluster.local_dir().join("out/part-00000"));
    assert_eq!(output.unwrap(), b"a\t\nb\t\n");
}
