//! What operators do with datanodes.

use crate::common::{Cluster, wait_until};
use crate::{MIB, assert_holds, connect, datanode, noise, write};

#[test]
fn a_decommissioned_datanode_can_be_stopped() {
    let cluster = Cluster::start(2, &["dfs.blocksize=256k", "dfs.replication=1"]);
    let (hdfs, content) = (connect(&cluster), noise(MIB));
    write(&hdfs, "/f", &content);
    let is_done = || {
        cluster
            .howdah(["dfsadmin", "-report"])
            .ok()
            .contains("Decommission Status : Decommissioned")
    };
    cluster.howdah(["dfsadmin", "-decommission", "node1"]).ok();
    wait_until("it is drained", is_done);
    cluster
        .howdah(["dfsadmin", "-decommission", "node2"])
        .fails("no live datanode would be in service");
    let report = cluster.howdah(["fsck", "/"]).ok();
    assert!(report.contains("Over-replicated blocks:\t0 "), "{report}");

    datanode(&cluster, "node1").kill();
    assert_holds(&hdfs, "/f", &content);
    cluster.restart();
    assert!(is_done());
    cluster.howdah(["dfsadmin", "-recommission", "node1"]).ok();
    assert!(!is_done());
}

#[test]
fn a_rack_of_one_node_has_a_replica_of_every_block() {
    let cluster = Cluster::start(2, &["dfs.blocksize=64k", "dfs.replication=2"]);
    // Daemons that already run keep the rack that they started with.
    let grow = ["start", "--nodes", "3", "-D", "howdah.node.rack=far"];
    cluster.howdah(grow).ok();
    cluster.put("/f", noise(MIB));
    let report = cluster
        .howdah(["fsck", "/f", "-files", "-blocks", "-racks"])
        .ok();
    assert_eq!(report.matches("/far/").count(), 16, "{report}");
}

#[test]
fn the_balancer_fills_a_new_datanode() {
    let cluster = Cluster::start(1, &["dfs.blocksize=64k", "dfs.replication=1"]);
    let content = noise(MIB);
    cluster.put("/f", &content);
    cluster.howdah(["start", "--nodes", "2"]).ok();
    let balanced = "The cluster is balanced. Exiting...\n";
    assert_eq!(cluster.howdah(["balancer"]).ok(), balanced);
    cluster
        .howdah(["balancer", "-threshold", "0"])
        .fails("usage");

    let output = cluster.sh("hdfs balancer -threshold 1e-9").ok();
    assert!(output.ends_with(balanced), "{output}");
    let report = cluster.howdah(["dfsadmin", "-report"]).ok();
    assert_eq!(report.matches("Num of Blocks: 8\n").count(), 2, "{report}");
    assert!(cluster.cat("/f") == content);
}
