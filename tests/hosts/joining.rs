//! Opening a cluster, adding hosts, and the way back.

use std::collections::BTreeSet;

use crate::common::hosts::Hosts;
use crate::common::{run_with_stdin, wait_until};
use crate::{holders, howdah, on};

#[test]
fn a_running_cluster_opens_gains_replicas_and_closes_again() {
    let hosts = Hosts::new(3);
    let (master, second) = (&hosts[1], &hosts[2]);
    howdah(master, "start --nodes 1").ok();
    master.put("/old", "a b a\n");
    howdah(master, "token --join").fails("howdah start --listen");

    hosts.open(&[]);
    let status = master.status();
    assert_eq!(status.fs, "hdfs://192.0.2.1:9000");
    assert_eq!(status.http, "http://127.0.0.1:9870");
    assert_eq!(status.https.unwrap(), "https://192.0.2.1:9870");
    assert_eq!(master.cat("hdfs://localhost:9000/old"), b"a b a\n");

    hosts.join(2, &[]);
    // Any host can invite the next, which needs to be told no address of its own.
    let invitation = howdah(second, "token --join").ok();
    let mut join = hosts[3].command(["start", "--join", "-"]);
    run_with_stdin(&mut join, invitation.as_bytes()).ok();
    wait_until("every host has a replica", || {
        holders(master, "/old") == [BTreeSet::from([1, 2, 3])]
    });

    howdah(master, "start --listen 127.0.0.1").fails("would cut off the blocks on 192.0.2.");
    howdah(master, "stop").ok();
    howdah(master, "start --listen 127.0.0.1").ok();
    assert_eq!(master.status().fs, "hdfs://127.0.0.1:9000");
    assert_eq!(master.cat("/old"), b"a b a\n");
    let listening = on(master, "ss -Hltn").ok();
    assert!(
        listening.lines().all(|line| line.contains(" 127.0.0.1:")),
        "{listening}"
    );

    // The others have kept calling, and are let back in.
    hosts.open(&[]);
    wait_until("the hosts are back", || {
        holders(master, "/old") == [BTreeSet::from([1, 2, 3])]
    });
}

#[test]
fn every_command_works_on_a_joined_host() {
    let hosts = Hosts::new(2);
    hosts.open(&["-D", "dfs.blocksize=2m"]);
    hosts.join(2, &["--nodes", "2"]);
    let joined = &hosts[2];
    // Its own tasktrackers are to do the work.
    howdah(&hosts[1], "stop tasktracker").ok();
    joined.restart();

    let status = joined.status();
    assert_eq!(status.http, "https://192.0.2.1:9870");
    let names: BTreeSet<_> = status
        .daemons
        .iter()
        .map(|it| it.node.as_deref().unwrap())
        .collect();
    assert_eq!((status.daemons.len(), names.len()), (4, 2));
    assert!(
        names.iter().all(|name| name.starts_with("host2-")),
        "{names:?}"
    );

    joined.put("/in", "a b a\n");
    assert_eq!(joined.sh("hdfs dfs -stat %o /in").ok(), "2097152\n");
    howdah(joined, "jar examples wordcount /in /counts").ok();
    assert_eq!(hosts[1].cat("/counts/part-*"), b"a\t2\nb\t1\n");
    howdah(
        joined,
        "streaming -input /in -output /lines -mapper cat -reducer cat",
    )
    .ok();
    assert_eq!(joined.cat("/lines/part-*"), b"a b a\t\n");
    assert_eq!(
        howdah(joined, "job -list all")
            .ok()
            .matches("SUCCEEDED")
            .count(),
        2
    );
    assert!(
        howdah(joined, "dfsadmin -report")
            .ok()
            .contains("Live datanodes (3)")
    );
}

#[test]
fn replicas_spread_over_hosts_and_racks() {
    let hosts = Hosts::new(3);
    let master = &hosts[1];
    howdah(master, "start -D dfs.blocksize=64k -D dfs.replication=2").ok();
    master.put("/f", vec![7; 512 << 10]);
    hosts.open(&[]);
    hosts.join(2, &[]);
    wait_until("no block depends on one host", || {
        holders(master, "/f") == vec![BTreeSet::from([1, 2]); 8]
    });

    howdah(master, "start --rack east").ok();
    howdah(&hosts[2], "start --rack east").ok();
    hosts.join(3, &["--rack", "west"]);
    wait_until("no block depends on one rack", || {
        let blocks = holders(master, "/f");
        blocks.iter().filter(|hosts| hosts.contains(&3)).count() == 8
    });
    let report = howdah(master, "dfsadmin -report").ok();
    assert_eq!(report.matches("Rack: /east").count(), 4, "{report}");
}

#[test]
fn hosts_follow_a_master_to_its_new_address() {
    let hosts = Hosts::new(2);
    hosts.open(&[]);
    hosts.join(2, &[]);
    hosts[1].put("/f", "kept");
    on(&hosts[1], "ip address add 192.0.2.9/24 dev eth0").ok();
    howdah(&hosts[1], "start --listen 192.0.2.9").ok();
    let name = hosts[2].daemons("datanode").remove(0).node;

    hosts.join(2, &[]);
    assert_eq!(hosts[2].daemons("datanode")[0].node, name);
    assert_eq!(hosts[2].status().fs, "hdfs://192.0.2.9:9000");
    assert_eq!(hosts[2].cat("/f"), b"kept");
}

#[test]
fn hosts_may_go_by_names() {
    let hosts = Hosts::new(2);
    let (master, node) = (&hosts[1], &hosts[2]);
    for host in [master, node] {
        on(
            host,
            "printf '192.0.2.1 master.test\n192.0.2.2 node.test\n' >> /etc/hosts",
        )
        .ok();
    }
    howdah(master, "start --listen host1").fails("means 127.0.1.1, which no other host can reach");
    howdah(master, "start --listen master.test -D dfs.replication=1").ok();
    node.write_local("join", howdah(master, "token --join").ok());
    howdah(node, "start --listen node.test --join join").ok();
    assert_eq!(node.status().fs, "hdfs://master.test:9000");

    howdah(
        node,
        "jar examples teragen -D mapreduce.job.maps=8 800 /rows",
    )
    .ok();
    let sorted = howdah(
        master,
        "jar examples terasort -D mapreduce.job.reduces=4 /rows /sorted",
    );
    sorted.ok();
    assert!(!sorted.stderr.contains("FAILED"), "{}", sorted.stderr);
    assert_eq!(node.cat("/sorted/part-*").len(), 80_000);
}

#[test]
fn a_container_listens_everywhere_and_trusts_only_while_told_to() {
    let hosts = Hosts::new(2);
    let started = howdah(&hosts[1], "start --listen 0.0.0.0 --trust-network --json").ok();
    let status: serde_json::Value = serde_json::from_str(&started).unwrap();
    assert_eq!(started.lines().count(), 1);
    assert_eq!(status["fs"], "hdfs://192.0.2.1:9000");
    hosts[1].put("/f", "open");
    hosts[1].restart();

    let read = "curl -sL 'http://192.0.2.1:9870/webhdfs/v1/f?op=OPEN&user.name=ada'";
    assert_eq!(on(&hosts[2], read).ok(), "open");
    howdah(&hosts[1], "start --listen 0.0.0.0").ok();
    assert!(on(&hosts[2], read).ok().contains("use https://"));
}

#[test]
fn reducers_read_the_output_of_their_own_host_in_place() {
    let hosts = Hosts::new(1);
    let host = &hosts[1];
    hosts.open(&["--nodes=3", "-Ddfs.replication=3", "-Ddfs.blocksize=1m"]);
    howdah(
        host,
        "jar examples teragen -D mapreduce.job.maps=6 60000 /rows",
    )
    .ok();
    let carried = || {
        let bytes = on(host, "awk '/lo:/ { print $2 }' /proc/net/dev").ok();
        bytes.trim().parse::<u64>().unwrap()
    };
    // Every node has the input, and the report is tiny: only a shuffle could move the rows.
    let before = carried();
    howdah(
        host,
        "streaming -input /rows -output /size -mapper cat -reducer cksum",
    )
    .ok();
    assert!(carried() - before < 1 << 20, "{}", carried() - before);
    let sum = String::from_utf8(host.cat("/size/part-*")).unwrap();
    assert!(
        sum.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
            > 5_900_000,
        "{sum}"
    );
}
