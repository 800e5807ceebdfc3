//! What `howdah start` says to a host that cannot join.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::common::hosts::Hosts;
use crate::common::{Cluster, HOWDAH, run};
use crate::{howdah, on};

/// A join file with a change to what it holds.
fn edited(invitation: &str, edit: impl FnOnce(&mut Value)) -> String {
    let (mark, encoded) = invitation.split_once('\n').unwrap();
    let json = BASE64_STANDARD.decode(encoded.replace('\n', "")).unwrap();
    let mut content = serde_json::from_slice(&json).unwrap();
    edit(&mut content);
    format!("{mark} {}", BASE64_STANDARD.encode(content.to_string()))
}

#[test]
fn a_host_that_cannot_join_is_told_why_and_keeps_nothing() {
    let hosts = Hosts::new(2);
    hosts.open(&[]);
    let (master, host) = (&hosts[1], &hosts[2]);
    let good = howdah(master, "token --join").ok();
    for (invitation, cause) in [
        (String::new(), "not what `howdah token --join` prints"),
        (good[..500].to_owned(), "damaged or cut short"),
        (
            good.replace("join-1", "join-2"),
            "format 2, from a newer release",
        ),
        (
            edited(&good, |it| it["protocol"] = json!(99)),
            "protocol version 99",
        ),
        (
            edited(&good, |it| it["secret"] = json!("0".repeat(64))),
            "secret",
        ),
    ] {
        host.write_local("join", invitation);
        howdah(host, "start --join join").fails(cause);
    }

    host.write_local("join", good);
    // Being able to bind the master's address must not make it look like our own.
    on(host, "echo 1 > /proc/sys/net/ipv4/ip_nonlocal_bind").ok();
    for (listen, cause) in [
        ("127.0.0.1", "cannot reach a node on loopback"),
        ("192.0.2.1", "192.0.2.1 is no address of this host"),
        ("192.0.2.2:9000", "with no port"),
    ] {
        howdah(host, &format!("start --join join --listen {listen}")).fails(cause);
    }
    for (shift, cause) in [
        ("+2h", "120 minutes ahead of"),
        ("-10m", "10 minutes behind"),
    ] {
        let start = ["-f", shift, HOWDAH, "start", "--join", "join"];
        run(host.program("faketime").args(start)).fails(cause);
    }
    howdah(master, "stop").ok();
    howdah(host, "start --join join").fails("no answer from 192.0.2.1");
    assert!(!host.dir().exists());
}

#[test]
fn a_node_never_serves_two_clusters() {
    let hosts = Hosts::new(2);
    hosts.open(&[]);
    hosts.join(2, &[]);
    let (first, node) = (&hosts[1], &hosts[2]);
    first.write_local("join", howdah(first, "token --join").ok());
    howdah(first, "start --join join").fails("holds a cluster of its own");

    // Another cluster takes over the very same ports.
    let mut start = "start --listen 192.0.2.1".to_owned();
    for (key, value) in first
        .settings()
        .iter()
        .filter(|(key, _)| key.ends_with("address"))
    {
        start += &format!(" -D {key}={value}");
    }
    howdah(node, "stop").ok();
    howdah(first, "stop").ok();
    let other = hosts.place_on(1);
    howdah(&other, &start).ok();
    howdah(node, "start").fails("its certificate is from another cluster");
    node.write_local("join", howdah(&other, "token --join").ok());
    howdah(node, "start --join join").fails("holds a node of another cluster");

    // So does the same directory, once it has been formatted.
    howdah(&other, "stop").ok();
    howdah(first, "namenode -format -force").ok();
    howdah(first, "start").ok();
    howdah(node, "start").fails("Incompatible clusterIDs");
    assert!(node.status().daemons.iter().all(|daemon| !daemon.alive));
}

#[test]
fn a_cloned_host_is_refused_while_its_original_runs() {
    let hosts = Hosts::new(3);
    hosts.open(&[]);
    hosts.join(2, &[]);
    let (from, to) = (hosts[2].dir().display(), hosts[3].dir().display());
    on(&hosts[3], &format!("cp -a {from} {to}")).ok();
    howdah(&hosts[3], "start --listen 192.0.2.3").fails("already runs on 192.0.2.2");
    howdah(&hosts[2], "stop").ok();
    howdah(&hosts[3], "start --listen 192.0.2.3").ok();
}

#[test]
fn a_cluster_that_cannot_open_runs_on_as_it_was() {
    let hosts = Hosts::new(1);
    howdah(&hosts[1], "start --nodes 1").ok();
    hosts[1].put("/f", "kept");
    let before = fs::read(hosts[1].dir().join("cluster.json")).unwrap();
    let other = hosts.place_on(1);
    howdah(&other, "start --listen 192.0.2.1 --free-ports").ok();
    let taken = other.status().fs;

    let open = format!("start --listen 192.0.2.1 -D fs.defaultFS={taken}");
    howdah(&hosts[1], &open).fails("already in use");
    assert_eq!(hosts[1].cat("/f"), b"kept");
    assert_eq!(
        fs::read(hosts[1].dir().join("cluster.json")).unwrap(),
        before
    );
}

#[test]
fn every_call_of_another_version_is_refused_by_name() {
    let cluster = Cluster::start(1, &[]);
    let settings = cluster.settings();
    let address = settings.require("mapreduce.jobtracker.address").unwrap();
    let call = format!(
        "curl -s --noproxy '*' -H 'howdah-protocol: 99' -d '' {address}/v1/trackers/register"
    );
    let answer = on(&cluster, &call).ok();
    assert!(answer.contains("and this host version 99"), "{answer}");
}
