//! Bad input gets one line that names the cause, and changes nothing.

use std::fs;
use std::net::TcpListener;

use crate::common::{Cluster, Output};

#[track_caller]
fn assert_refused(output: &Output, cause: &str) {
    assert_eq!(
        output.fails(cause).stderr.lines().count(),
        1,
        "{}",
        output.stderr
    );
}

#[test]
fn a_refused_first_start_leaves_no_directory() {
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let busy = busy.local_addr().unwrap().to_string();
    let cluster = Cluster::unstarted("cluster");
    for (setting, cause) in [
        (&*format!("fs.defaultFS=hdfs://{busy}"), &*busy),
        (
            &format!("dfs.namenode.http-address={busy}"),
            "already in use",
        ),
        ("fs.defaultFS=file:///", "expected hdfs://HOST:PORT"),
        ("dfs.namenode.http-address=9870", "expected HOST:PORT"),
        ("dfs.blocksize", "expected key=value"),
        ("dfs.blocksize=huge", "dfs.blocksize=huge"),
        ("dfs.replication=0", "dfs.replication=0"),
        ("dfs.namenode.name.dir=elsewhere", "HOWDAH_DIR"),
    ] {
        assert_refused(
            &cluster.howdah(["start", "--free-ports", "-D", setting]),
            cause,
        );
        assert!(!cluster.dir().exists(), "{setting}");
    }
}

#[test]
fn a_kept_port_that_has_been_taken_is_given_up_only_on_request() {
    let cluster = Cluster::start(1, &[]);
    cluster.howdah(["stop"]).ok();
    let (status, settings) = (cluster.status(), cluster.settings());
    let address = status.http.strip_prefix("http://").unwrap();
    let _busy = TcpListener::bind(address).unwrap();

    assert_refused(
        &cluster.howdah(["start", "--nodes", "2", "-D", "a=b"]),
        address,
    );
    assert_eq!((&cluster.status(), cluster.settings()), (&status, settings));

    cluster.howdah(["start", "--free-ports"]).ok();
    assert_eq!(cluster.status().fs, status.fs);
    assert_ne!(cluster.status().http, status.http);
}

#[test]
fn a_daemon_that_cannot_start_takes_the_others_down_with_it() {
    let cluster = Cluster::start(1, &[]);
    cluster.howdah(["stop"]).ok();
    let _held = protocol::disk::DirLock::acquire(&cluster.daemons("tasktracker")[0].dir).unwrap();
    let output = cluster.howdah(["start", "-D", "a=b"]);
    assert_refused(&output, "node1-tasktracker did not start");
    output.fails("another process is using it");
    assert!(cluster.status().daemons.iter().all(|daemon| !daemon.alive));
    assert_eq!(cluster.settings().get("a"), None);
}

#[test]
fn a_running_cluster_keeps_its_address() {
    let cluster = Cluster::start(1, &[]);
    let moved = cluster.howdah(["start", "-D", "fs.defaultFS=hdfs://127.0.0.1:0"]);
    assert_refused(&moved, "howdah stop");
    cluster.put("/f", "still served");
}

#[test]
fn a_running_cluster_stores_no_setting_that_would_break_it() {
    let cluster = Cluster::start(1, &[]);
    let before = cluster.settings();
    for setting in [
        "dfs.blocksize=0",
        "dfs.replication=600",
        "dfs.checksum.type=MD5",
        "fs.permissions.umask-mode=9x",
        "fs.trash.interval=1d",
        "fs.trash.checkpoint.interval=often",
    ] {
        assert_refused(&cluster.howdah(["start", "-D", setting]), setting);
    }
    assert_eq!(cluster.settings(), before);
}

#[test]
fn with_no_cluster_running_commands_name_start() {
    let stopped = Cluster::start(1, &[]);
    stopped.howdah(["stop"]).ok();
    for cluster in [Cluster::unstarted("cluster"), stopped] {
        for command in [
            "status",
            "dfs -ls /",
            "fsck /",
            "dfsadmin -report",
            "job -list",
            "jar examples wordcount in out",
        ] {
            assert_refused(&cluster.howdah(command.split(' ')), "howdah start");
        }
        cluster.howdah(["stop"]).ok();
    }
}

#[test]
fn a_newer_clusters_directory_is_refused_by_version() {
    let cluster = Cluster::unstarted("cluster");
    fs::create_dir(cluster.dir()).unwrap();
    fs::write(
        cluster.dir().join("cluster.json"),
        r#"{"version":2,"hosts":[]}"#,
    )
    .unwrap();
    assert_refused(
        &cluster.howdah(["start", "--free-ports"]),
        "version 2 needs a newer Howdah",
    );
    assert_eq!(fs::read_dir(cluster.dir()).unwrap().count(), 1);
}

#[test]
fn jar_names_what_it_cannot_run() {
    let cluster = Cluster::unstarted("cluster");
    cluster.write_local("notes.txt", "not a program");
    assert_refused(&cluster.howdah(["jar"]), "Usage");
    assert_refused(
        &cluster.howdah(["jar", "absent.jar"]),
        "absent.jar: No such file",
    );
    assert_refused(
        &cluster.howdah(["jar", "notes.txt"]),
        "cannot run notes.txt",
    );
}
