//! What operators do with datanodes.

use protocol::ErrorKind::{InvalidArgument, NotFound, Retriable};

use crate::cluster::{Cluster, assert_fails, nodes_of};
use crate::datanode::Node;
use crate::writer::Writer;

#[test]
fn a_datanode_is_decommissioned_once_others_have_all_it_holds() {
    let mut cluster = Cluster::start(3);
    cluster.put("/once", 1, &[1; 240]);
    cluster.put("/thrice", 3, &[2; 80]);
    let mut writer = Writer::create(&mut cluster, "/open", 3).unwrap();
    writer.write(&mut cluster, b"x").unwrap();
    cluster.decommission(0, true).unwrap();
    cluster.restart_namenode();
    cluster.settle();
    assert!(
        cluster.decommissioned().is_empty(),
        "a block is still being written to it"
    );
    writer.close(&mut cluster);
    cluster.put("/new", 3, b"x");
    assert_eq!(cluster.decommissioned(), [0]);
    assert_eq!(cluster.replica_counts()[0], 21);

    cluster.nodes[0].kill();
    cluster.wait(16);
    assert_eq!(cluster.cat("/once"), [1; 240]);
    assert_eq!(cluster.decommissioned(), [0]);

    cluster.decommission(0, false).unwrap();
    cluster.nodes[0].is_up = true;
    cluster.settle();
    assert_eq!(cluster.replica_counts().iter().sum::<usize>(), 30 + 3 * 12);
}

#[test]
fn a_datanode_with_the_last_copy_of_anything_is_not_decommissioned() {
    let mut cluster = Cluster::start(2);
    cluster.put("/f", 1, b"x");
    let located = cluster.blocks("/f").unwrap().remove(0);
    let holder = nodes_of(&located)[0];
    cluster.nodes[1 - holder].usage.remaining = 0;
    cluster.settle();
    cluster.decommission(holder, true).unwrap();
    cluster.wait(5);
    assert!(cluster.decommissioned().is_empty());
    cluster.rot(&located, 0);
    assert!(cluster.decommissioned().is_empty());
    cluster.nodes[holder].kill();
    cluster.wait(16);
    assert!(cluster.decommissioned().is_empty());

    assert_fails(
        cluster.decommission(1 - holder, true),
        InvalidArgument,
        "no live datanode",
    );
    assert_fails(
        cluster.decommission(7, true),
        NotFound,
        "no datanode is called node7",
    );
}

#[test]
fn the_balancer_fills_datanodes_by_their_size_and_keeps_two_racks() {
    let mut cluster = Cluster::start(0);
    let join = |cluster: &mut Cluster, rack: &str, capacity| {
        let mut node = Node::new(cluster.nodes.len());
        (node.identity.rack, node.usage.capacity) = (rack.to_owned(), capacity);
        cluster.nodes.push(node);
        cluster.settle();
    };
    join(&mut cluster, "/a", 1000);
    join(&mut cluster, "/b", 1000);
    cluster.put("/f", 2, &[1; 960]);
    join(&mut cluster, "/a", 2000);
    join(&mut cluster, "/b", 2000);
    while cluster.balance(0.001).unwrap().bytes_moving > 0 {
        assert_fails(cluster.balance(0.001), Retriable, "have not ended");
        cluster.settle();
    }
    assert_eq!(cluster.replica_counts(), [40, 40, 80, 80]);
    assert_eq!(cluster.balance(0.001).unwrap().bytes_left, 0);
    for block in cluster.blocks("/f").unwrap() {
        assert_ne!(block.locs[0].location, block.locs[1].location);
    }
    assert_eq!(cluster.cat("/f"), [1; 960]);
}
