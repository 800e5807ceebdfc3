use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use protocol::os::Process;
use protocol::settings::keys;
use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Cluster, Daemon, HOWDAH, Status, run, wait_until};

#[test]
fn a_default_cluster_is_three_nodes_of_separate_processes_on_loopback() {
    let cluster = Cluster::unstarted("cluster");
    let announced = cluster.howdah(["start", "--free-ports"]).ok();
    let status = cluster.status();
    assert!(announced.contains(&status.fs) && announced.contains(&status.http));

    let mut pids: Vec<_> = status
        .daemons
        .iter()
        .filter_map(|daemon| daemon.pid)
        .collect();
    pids.sort_unstable();
    pids.dedup();
    assert_eq!(pids.len(), 9);
    assert!(status.daemons.iter().all(|daemon| daemon.dir.is_dir()));
    let nodes: Vec<_> = cluster
        .daemons("datanode")
        .into_iter()
        .filter_map(|daemon| daemon.node)
        .collect();
    assert_eq!(nodes, ["node1", "node2", "node3"]);

    for daemon in &status.daemons {
        let addresses = listening_addresses(daemon);
        assert!(!addresses.is_empty(), "{daemon:?}");
        assert!(
            addresses
                .iter()
                .all(|address| address.starts_with("0100007F:")),
            "{addresses:?}"
        );
    }
}

/// In the hexadecimal of `/proc/net/tcp`.
fn listening_addresses(daemon: &Daemon) -> Vec<String> {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", daemon.pid.unwrap())).unwrap();
    let targets: Vec<_> = descriptors
        .flat_map(|fd| fs::read_link(fd.unwrap().path()))
        .collect();
    let tables = ["tcp", "tcp6"]
        .map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let rows = tables.iter().flat_map(|table| table.lines());
    rows.map(|row| row.split_whitespace().collect::<Vec<_>>())
        .filter(|row| row[3] == "0A" && targets.contains(&format!("socket:[{}]", row[9]).into()))
        .map(|row| row[1].to_owned())
        .collect()
}

#[test]
fn a_restart_keeps_nodes_ports_settings_and_data_and_takes_writes_at_once() {
    let cluster = Cluster::start(2, &["dfs.blocksize=2m"]);
    cluster.put("/before", "kept");
    let before = cluster.status();
    cluster.howdah(["start"]).ok();
    assert_eq!(cluster.status(), before);

    let processes: Vec<_> = before.daemons.iter().map(Daemon::process).collect();
    cluster.howdah(["stop"]).ok();
    assert!(
        processes
            .iter()
            .all(|process| process.wait(Some(Duration::ZERO)).unwrap())
    );
    assert!(cluster.status().daemons.iter().all(|daemon| !daemon.alive));

    cluster.howdah(["start"]).ok();
    cluster.put("/after", "new");
    let after = cluster.status();
    assert_eq!(
        (after.fs, after.http, after.daemons.len()),
        (before.fs, before.http, 7)
    );
    assert_eq!(cluster.cat("/before"), b"kept");
    assert_eq!(
        cluster.howdah(["dfs", "-stat", "%o", "/after"]).ok(),
        "2097152\n"
    );
}

#[test]
fn start_replaces_a_daemon_that_was_killed_a_moment_ago_and_no_other() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("/in", "a b a\n");
    for victim in cluster.status().daemons {
        let before = cluster.status().daemons;
        victim.process().signal(Signal::KILL).unwrap();
        cluster.howdah(["start"]).ok();
        for (old, new) in before.iter().zip(cluster.status().daemons) {
            assert!(new.alive);
            assert_eq!(old.pid == new.pid, old.role != victim.role, "{new:?}");
        }
        let output = format!("/{}", victim.role);
        cluster
            .howdah(["jar", "examples", "wordcount", "/in", &output])
            .ok();
        assert_eq!(cluster.cat(&format!("{output}/part-*")), b"a\t2\nb\t1\n");
    }
}

#[test]
fn daemons_keep_nothing_that_their_starter_had_open() {
    let cluster = Cluster::unstarted("cluster");
    cluster
        .sh("flock mine howdah start --free-ports --nodes 1; flock --nonblock mine true")
        .ok();
}

#[test]
fn start_says_when_commands_would_go_to_another_cluster() {
    let cluster = Cluster::start(1, &[]);
    assert_eq!(cluster.sh("howdah start").stderr, "");
    let elsewhere = cluster.sh("HADOOP_CONF_DIR=$PWD howdah start");
    assert!(elsewhere.ok().contains(&cluster.status().fs));
    assert!(elsewhere.stderr.contains("commands follow HADOOP_CONF_DIR"));
}

#[test]
fn concurrent_starts_make_one_cluster() {
    let cluster = Cluster::unstarted("cluster");
    let start = || {
        cluster
            .howdah(["start", "--free-ports", "--nodes", "1"])
            .ok()
    };
    let announced = thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(start))
            .map(|start| start.join().unwrap())
    });
    assert!(announced.iter().all(|text| *text == announced[0]));
    cluster.put("/f", "written");
}

#[test]
fn a_cluster_grows_but_does_not_shrink() {
    let cluster = Cluster::start(1, &[]);
    cluster.howdah(["start", "--nodes", "2"]).ok();
    let grown = cluster.status();
    assert_eq!(
        grown.daemons.iter().filter(|daemon| daemon.alive).count(),
        7
    );
    cluster.howdah(["start", "--nodes", "1"]).fails("strand");
    assert_eq!(cluster.status(), grown);
}

#[test]
fn a_copy_of_the_directory_is_its_own_cluster_and_never_signals_the_original() {
    let original = Cluster::start(1, &[]);
    original.put("/f", "copied");
    original.howdah(["stop"]).ok();
    let copy = Cluster::unstarted("copy");
    run(Command::new("cp")
        .arg("-a")
        .args([original.dir(), copy.dir()]))
    .ok();
    original.howdah(["start"]).ok();
    let running = original.status();

    copy.howdah(["start", "--free-ports"]).ok();
    assert_ne!(copy.status().fs, running.fs);
    assert_eq!(copy.cat("/f"), b"copied");
    assert!(
        copy.settings()
            .require(keys::SECRET_FILE)
            .unwrap()
            .ends_with("/copy/secret")
    );
    copy.howdah(["stop"]).ok();
    assert_eq!(original.status(), running);
}

#[test]
fn stop_ends_a_paused_daemon() {
    let cluster = Cluster::start(1, &[]);
    let paused = cluster.daemons("datanode")[0].process();
    paused.signal(Signal::STOP).unwrap();
    cluster.howdah(["stop"]).ok();
    assert!(paused.wait(Some(Duration::ZERO)).unwrap());
}

#[test]
fn a_foreground_cluster_ends_with_its_supervisor() {
    for signal in [Signal::TERM, Signal::INT, Signal::KILL] {
        let cluster = Cluster::unstarted("cluster");
        let (mut supervisor, daemons) = in_foreground(&cluster, "exec \"$@\"");
        kill_process(Pid::from_child(&supervisor), signal).unwrap();
        supervisor.wait().unwrap();
        wait_for_end(&daemons);
    }
}

#[test]
fn a_foreground_cluster_ends_with_its_supervisors_parent() {
    let cluster = Cluster::unstarted("cluster");
    let (mut parent, daemons) = in_foreground(&cluster, "\"$@\" & wait");
    parent.kill().unwrap();
    parent.wait().unwrap();
    wait_for_end(&daemons);
}

#[test]
fn foreground_clusters_start_side_by_side_and_say_where_they_are() {
    let clusters = [(); 6].map(|()| Cluster::unstarted("cluster"));
    let supervisors = clusters.each_ref().map(|cluster| {
        let mut start =
            cluster.command("start --foreground --free-ports --json --nodes 1".split(' '));
        start.stdout(Stdio::piped()).spawn().unwrap()
    });
    for (cluster, mut supervisor) in clusters.iter().zip(supervisors) {
        let line = BufReader::new(supervisor.stdout.take().unwrap())
            .lines()
            .next();
        let said: Status = serde_json::from_str(&line.unwrap().unwrap()).unwrap();
        assert_eq!(said, cluster.status());
        cluster.put(&format!("{}/f", said.fs), "mine");
        supervisor.kill().unwrap();
        supervisor.wait().unwrap();
    }
}

#[test]
fn stop_ends_a_foreground_supervisor() {
    let cluster = Cluster::unstarted("cluster");
    let (mut supervisor, _) = in_foreground(&cluster, "exec \"$@\"");
    cluster
        .howdah(["start", "--foreground"])
        .fails("already running");
    cluster.howdah(["stop"]).ok();
    assert!(supervisor.wait().unwrap().success());
}

/// Has a shell `script` run the start command, and returns once the cluster is announced.
fn in_foreground(cluster: &Cluster, script: &str) -> (Child, Vec<Process>) {
    let mut shell = cluster.program("sh");
    shell.args([
        "-c",
        script,
        "sh",
        HOWDAH,
        "start",
        "--foreground",
        "--free-ports",
        "--nodes=1",
    ]);
    let mut child = shell
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("http://")));
    cluster.put("/f", "written");
    (
        child,
        cluster
            .status()
            .daemons
            .iter()
            .map(Daemon::process)
            .collect(),
    )
}

fn wait_for_end(daemons: &[Process]) {
    let has_ended = |daemon: &Process| daemon.wait(Some(Duration::ZERO)).unwrap();
    wait_until("the daemons end", || daemons.iter().all(has_ended));
}

#[test]
fn a_full_log_is_set_aside_for_a_new_one() {
    let cluster = Cluster::start(1, &[]);
    cluster.howdah(["stop"]).ok();
    let log = cluster.dir().join("logs/web.log");
    fs::File::create(&log).unwrap().set_len(16 << 20).unwrap();
    cluster.howdah(["start"]).ok();
    assert_eq!(
        log.with_added_extension("1").metadata().unwrap().len(),
        16 << 20
    );
    let new = fs::read_to_string(log).unwrap();
    assert!(new.contains("web is ready") && !new.contains('\0'));
}
