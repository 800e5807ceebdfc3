//! Copies that are large, many, interrupted or racing.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Cluster, run, wait_until};
use crate::{howdah, noise, tree};

#[test]
fn a_tree_comes_back_as_it_went() {
    let cluster = Cluster::start(2, &["dfs.blocksize=1m"]);
    for (index, name) in ["a b", "100%", "%41", "c++", "日本語", "[x]*", "-dash"]
        .iter()
        .enumerate()
    {
        for file in 0..20 {
            cluster.write_local(
                &format!("in/{name}/deep/{name}{file}"),
                noise(index * file * 97),
            );
        }
    }
    cluster.write_local("in/large", noise(9_000_001));
    fs::create_dir(cluster.local_dir().join("in/void")).unwrap();
    howdah(&cluster, "dfs -put in").ok();
    howdah(&cluster, "dfs -cp in copy").ok();
    howdah(&cluster, "dfs -get copy out").ok();
    run(cluster.program("diff").args(["-r", "in", "out"])).ok();
    assert!(cluster.cat("copy/large") == noise(9_000_001));
}

#[test]
fn an_interrupted_copy_leaves_nothing() {
    let cluster = Cluster::start(1, &[]);
    howdah(&cluster, "dfs -mkdir /d").ok();
    cluster.put("/d/old", "old");
    for (signal, target) in [(Signal::INT, "/d/new"), (Signal::TERM, "/d/old")] {
        let mut put = begin_put(&cluster, target);
        // Held open: the end of the input would finish the copy.
        let _stdin = put.stdin.take();
        kill_process(Pid::from_child(&put), signal).unwrap();
        assert_eq!(put.wait().unwrap().signal(), Some(signal.as_raw()));
        assert_eq!(tree(&cluster, "/d"), "old");
    }
    assert_eq!(cluster.cat("/d/old"), b"old");
}

#[test]
fn a_killed_copy_has_no_final_name_and_can_be_repeated() {
    let cluster = Cluster::start(1, &[]);
    howdah(&cluster, "dfs -mkdir /d").ok();
    let mut put = begin_put(&cluster, "/d/f");
    put.kill().unwrap();
    put.wait().unwrap();
    assert_eq!(tree(&cluster, "/d"), "f._COPYING_");
    cluster.put("/d/f", "whole");
    assert_eq!(tree(&cluster, "/d"), "f");
    assert_eq!(cluster.cat("/d/f"), b"whole");
}

#[test]
fn of_two_copies_to_one_name_one_wins_whole() {
    let cluster = Cluster::start(1, &[]);
    let local = format!("file://{}/d", cluster.local_dir().display());
    for dir in ["/d", &local] {
        let target = format!("{dir}/f");
        cluster.howdah(["dfs", "-mkdir", dir]).ok();
        let slow = begin_put(&cluster, &target);
        cluster.put(&target, "quick");
        assert!(!slow.wait_with_output().unwrap().status.success());
        assert_eq!(tree(&cluster, dir), "f");
        assert_eq!(cluster.cat(&target), b"quick");
    }
}

#[test]
fn a_move_takes_a_link_and_spares_what_it_points_to() {
    let cluster = Cluster::start(1, &[]);
    let outside = cluster.write_local("outside/f", "outside");
    cluster.write_local("leaving/g", "g");
    symlink("../outside", cluster.local_dir().join("leaving/link")).unwrap();
    howdah(&cluster, "dfs -moveFromLocal leaving /moved").ok();
    assert_eq!(tree(&cluster, "/moved"), "g link link/f");
    assert!(outside.exists() && !cluster.local_dir().join("leaving").exists());
}

#[test]
fn links_that_loop_are_reported_and_the_rest_is_copied() {
    let cluster = Cluster::start(1, &[]);
    cluster.write_local("d/sub/f", "f");
    for link in ["d/sub/up", "d/sub/up-again"] {
        symlink("..", cluster.local_dir().join(link)).unwrap();
    }
    howdah(&cluster, "dfs -put d /d").fails("sub/up is a link back to");
    assert_eq!(tree(&cluster, "/d"), "sub sub/f");
}

#[test]
fn a_copy_to_a_link_goes_through_it() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("/f", "content");
    symlink("/dev/stdout", cluster.local_dir().join("stdout")).unwrap();
    assert_eq!(howdah(&cluster, "dfs -getmerge /f stdout").ok(), "content");
}

#[test]
fn a_closed_pipe_ends_cat_quietly() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("/f", noise(5_000_000));
    let mut cat = cluster.command(["dfs", "-cat", "/f", "/f"]);
    let mut cat = cat
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    cat.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = cat.wait_with_output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}

#[test]
fn tail_follows_appends() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("/log", "first\n");
    cluster.write_local("more", "later\n");
    let mut tail = cluster.command(["dfs", "-tail", "-f", "-s", "5", "/log"]);
    let mut tail = tail.stdout(Stdio::piped()).spawn().unwrap();
    for expected in [b"first\n", b"later\n", b"later\n"] {
        let mut line = [0; 6];
        tail.stdout.as_mut().unwrap().read_exact(&mut line).unwrap();
        assert_eq!(&line, expected);
        howdah(&cluster, "dfs -appendToFile more /log").ok();
    }
    tail.kill().unwrap();
    tail.wait().unwrap();
}

#[test]
fn setrep_waits_only_for_what_the_cluster_can_hold() {
    let cluster = Cluster::start(2, &["dfs.replication=1"]);
    cluster.put("/f", "content");
    let said = howdah(&cluster, "dfs -setrep -w 5 /f").ok();
    assert_eq!(said, "Replication 5 set: /f\nWaiting for /f ... done\n");
    assert!(
        howdah(&cluster, "fsck /f -files -blocks")
            .ok()
            .contains("Live_repl=2")
    );
}

/// A copy from standard input, part of the way through.
fn begin_put(cluster: &Cluster, target: &str) -> Child {
    let mut put = cluster.command(["dfs", "-put", "-f", "-", target]);
    let mut put = put
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    put.stdin
        .as_mut()
        .unwrap()
        .write_all(&noise(300_000))
        .unwrap();
    let temporary = format!("{target}._COPYING_");
    wait_until("the copy has begun", || {
        cluster.howdah(["dfs", "-test", "-e", &temporary]).code == 0
    });
    put
}

#[test]
fn the_longest_names_and_those_of_temporary_files_are_copied_like_any_other() {
    let cluster = Cluster::start(1, &[]);
    let pairs = (0..8).flat_map(|n| [format!("f{n}"), format!("f{n}._COPYING_")]);
    for name in pairs.chain(["é".repeat(127) + "a"]) {
        cluster.write_local(&format!("tree/{name}"), &name);
    }
    cluster.write_local(&format!("long/{}", "n".repeat(255)), "long");
    for name in ["tree", "long"] {
        howdah(&cluster, &format!("dfs -put {name} /{name}")).ok();
        howdah(&cluster, &format!("distcp /{name} /{name}2")).ok();
        howdah(&cluster, &format!("dfs -get /{name}2 {name}3")).ok();
        cluster.sh(&format!("diff -r {name} {name}3")).ok();
    }

    // Someone rescues what a killed copy left.
    howdah(&cluster, "dfs -cp /tree/f0._COPYING_ /rescued._COPYING_").ok();
    howdah(&cluster, "dfs -cp /rescued._COPYING_ /rescued").ok();
    assert_eq!(cluster.cat("/rescued*"), b"f0._COPYING_f0._COPYING_");
}

#[test]
fn a_tree_moves_between_local_directories() {
    let cluster = Cluster::unstarted("cluster");
    cluster.write_local("from/deep/f", "moved");
    howdah(&cluster, "dfs -fs file:/// -moveFromLocal from to").ok();
    let local = cluster.local_dir();
    assert_eq!(fs::read(local.join("to/deep/f")).unwrap(), b"moved");
    assert!(!local.join("from").exists());
}
