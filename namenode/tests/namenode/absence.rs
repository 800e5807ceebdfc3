//! Datanodes that go silent together, or for good.

use crate::cluster::Cluster;

fn six_nodes_with_data() -> Cluster {
    let mut cluster = Cluster::start(6);
    cluster.put("/f", 4, &[1; 480]);
    cluster
}

fn replicas(cluster: &Cluster) -> usize {
    cluster.replica_counts().iter().sum()
}

/// Kills datanodes a heartbeat apart, and lets the namenode notice.
fn lose(cluster: &mut Cluster, nodes: usize) {
    for node in 0..nodes {
        cluster.nodes[node].kill();
        cluster.wait(2);
    }
    cluster.wait(15);
}

#[test]
fn repair_waits_a_minute_for_over_a_third_of_the_datanodes() {
    let mut cluster = six_nodes_with_data();
    lose(&mut cluster, 3);
    cluster.wait(50);
    assert_eq!(replicas(&cluster), 240);
    cluster.wait(10);
    assert_eq!(cluster.replica_counts()[3..], [60; 3]);
}

#[test]
fn repair_begins_as_soon_as_only_a_third_are_silent() {
    let mut cluster = six_nodes_with_data();
    lose(&mut cluster, 3);
    cluster.nodes[2].is_up = true;
    cluster.settle();
    assert_eq!(cluster.replica_counts()[2..], [60; 4]);
}

#[test]
fn deaths_that_come_apart_are_no_outage() {
    let mut cluster = six_nodes_with_data();
    cluster.set_replication("/f", 3).unwrap();
    cluster.settle();
    for node in 0..3 {
        cluster.nodes[node].kill();
        cluster.wait(16);
        assert_eq!(
            cluster.replica_counts()[node + 1..].iter().sum::<usize>(),
            180
        );
    }
}

#[test]
fn a_start_with_half_the_datanodes_is_an_outage() {
    let mut cluster = six_nodes_with_data();
    (0..3).for_each(|node| cluster.nodes[node].kill());
    cluster.restart_namenode();
    cluster.wait(70);
    assert_eq!(replicas(&cluster), 240);
    cluster.wait(10);
    assert_eq!(cluster.replica_counts()[3..], [60; 3]);
}

#[test]
fn a_start_waits_for_a_retired_datanode_only_once_it_has_been_back() {
    let mut cluster = Cluster::start(3);
    let repairs_at_once = |cluster: &mut Cluster, path| {
        cluster.put(path, 1, b"x");
        cluster.restart_namenode();
        cluster.settle();
        cluster.set_replication(path, 2).unwrap();
        cluster.settle();
        cluster.blocks(path).unwrap()[0].locs.len() == 2
    };
    cluster.nodes[0].kill();
    cluster.wait(20);
    assert!(!repairs_at_once(&mut cluster, "/dead"));
    cluster.wait(301);
    assert!(repairs_at_once(&mut cluster, "/retired"));
    cluster.nodes[0].is_up = true;
    cluster.settle();
    cluster.nodes[0].kill();
    assert!(!repairs_at_once(&mut cluster, "/back"));
}
