//! Placement and repair.

use namenode::Namenode;
use protocol::ErrorKind::{InvalidArgument, Io, Retriable};
use protocol::datanode_calls::{Change, Command, Register, Usage};
use protocol::hdfs::calls::{GetFsStats, ReportBadBlocks};

use crate::cluster::{Cluster, assert_fails, nodes_of};
use crate::datanode::{Node, Rot};
use crate::writer::Writer;

/// How many blocks are under-replicated, corrupt and missing.
fn health(cluster: &mut Cluster) -> [u64; 3] {
    let stats = cluster
        .call(Namenode::get_fs_stats, &GetFsStats {})
        .unwrap();
    [
        stats.under_replicated,
        stats.corrupt_blocks,
        stats.missing_blocks,
    ]
}

#[test]
fn each_file_spreads_evenly_even_among_other_writers() {
    let mut cluster = Cluster::start(3);
    let paths = ["/a", "/b", "/c"];
    let mut writers = paths.map(|path| Writer::create(&mut cluster, path, 1).unwrap());
    for _ in 0..60 {
        writers
            .iter_mut()
            .for_each(|writer| writer.write(&mut cluster, &[0; 8]).unwrap());
    }
    for path in paths {
        let mut counts = [0; 3];
        cluster
            .blocks(path)
            .unwrap()
            .iter()
            .for_each(|block| counts[nodes_of(block)[0]] += 1);
        assert_eq!(counts, [20; 3]);
    }
    (0..30).for_each(|number| cluster.put(&format!("/small/{number}/f"), 1, b"x"));
    assert_eq!(cluster.replica_counts(), [70; 3]);
}

#[test]
fn a_favored_node_comes_first_and_a_full_one_not_at_all() {
    let mut cluster = Cluster::start(4);
    cluster.nodes[0].usage.remaining = 7;
    cluster.settle();
    for favored in ["node2", "localhost:1002", "127.0.0.1:1002"] {
        let mut writer =
            Writer::create(&mut cluster, &format!("/{}", favored.replace(':', "")), 3).unwrap();
        writer.favored = vec![favored.to_owned()];
        for _ in 0..5 {
            writer.write(&mut cluster, &[0; 8]).unwrap();
            assert_eq!(writer.pipeline[0], 2);
        }
    }
    assert_eq!(cluster.replica_counts(), [0, 15, 15, 15]);
    cluster
        .nodes
        .iter_mut()
        .for_each(|node| node.usage.remaining = 0);
    cluster.settle();
    let mut writer = Writer::create(&mut cluster, "/full", 1).unwrap();
    assert_fails(writer.write(&mut cluster, b"x"), Io, "no space left");
}

#[test]
fn a_small_cluster_is_healthy_and_gains_replicas_as_nodes_join() {
    let mut cluster = Cluster::start(1);
    cluster.put("/f", 3, &[1; 800]);
    assert_eq!(health(&mut cluster), [0; 3]);
    for nodes in 2..=4 {
        cluster.nodes.push(Node::new(nodes - 1));
        cluster.settle();
        assert_eq!(
            cluster.replica_counts().iter().sum::<usize>(),
            100 * nodes.min(3)
        );
    }
}

#[test]
fn every_block_comes_to_lie_in_two_racks() {
    let mut cluster = Cluster::start(4);
    cluster.put("/before", 2, &[1; 400]);
    for index in 4..6 {
        cluster.nodes.push(Node::new(index));
        cluster.nodes[index].identity.rack = "/other".to_owned();
    }
    let assert_spread = |cluster: &mut Cluster, path, replicas| {
        for block in cluster.blocks(path).unwrap() {
            let there = nodes_of(&block).iter().filter(|&&node| node >= 4).count();
            assert!(block.locs.len() == replicas && (1..replicas).contains(&there));
        }
    };
    cluster.settle();
    assert_spread(&mut cluster, "/before", 2);

    let mut writer = Writer::create(&mut cluster, "/after", 2).unwrap();
    for _ in 0..50 {
        writer.write(&mut cluster, &[0; 8]).unwrap();
        assert_ne!(writer.pipeline[0] >= 4, writer.pipeline[1] >= 4);
    }
    writer.close(&mut cluster);
    for replication in [5, 2] {
        cluster.set_replication("/after", replication).unwrap();
        cluster.settle();
        assert_spread(&mut cluster, "/after", replication as usize);
    }
    cluster.nodes[5].kill();
    cluster.wait(16);
    assert_spread(&mut cluster, "/after", 2);
}

#[test]
fn setrep_works_both_ways_at_once() {
    let mut cluster = Cluster::start(3);
    cluster.put("/f", 1, &[1; 2400]);
    for replication in [3, 1, 2] {
        cluster.set_replication("/f", replication).unwrap();
        cluster.settle();
        assert!(
            cluster
                .replica_counts()
                .iter()
                .all(|count| count.abs_diff(100 * replication as usize) < 30)
        );
        assert!(
            cluster
                .blocks("/f")
                .unwrap()
                .iter()
                .all(|block| block.locs.len() == replication as usize)
        );
    }
}

#[test]
fn a_dead_nodes_blocks_are_copied_and_the_surplus_goes_when_it_returns() {
    let mut cluster = Cluster::start(4);
    cluster.put("/f", 3, &[1; 800]);
    cluster.nodes[0].kill();
    cluster.wait(14);
    assert_eq!(cluster.replica_counts().iter().sum::<usize>(), 300);
    assert!(
        cluster
            .blocks("/f")
            .unwrap()
            .iter()
            .all(|block| nodes_of(block)[0] != 0)
    );
    cluster.wait(2);
    assert_eq!(cluster.replica_counts()[1..], [100; 3]);
    cluster.nodes[0].is_up = true;
    cluster.settle();
    assert_eq!(cluster.replica_counts().iter().sum::<usize>(), 300);
}

#[test]
fn a_corrupt_replica_is_replaced_unless_none_is_good() {
    let mut cluster = Cluster::start(2);
    cluster.put("/f", 2, b"sound");
    let located = cluster.blocks("/f").unwrap().remove(0);
    let (block, rotten) = (located.b.block(), nodes_of(&located)[0]);
    cluster.nodes[rotten].disk.get_mut(&block.id).unwrap().bytes[0] = b'r';
    cluster.rot(&located, 0);
    assert_eq!(cluster.cat("/f"), b"sound");
    cluster.settle();
    assert_eq!(cluster.nodes[rotten].read(block), Some(&b"sound"[..]));

    for node in 0..2 {
        cluster.nodes[node].disk.get_mut(&block.id).unwrap().rot = Rot::Hidden;
        cluster.nodes[node].scrub(block.id);
        cluster.report(node);
    }
    cluster.wait(5);
    assert!(cluster.blocks("/f").unwrap()[0].corrupt);
    assert_eq!(health(&mut cluster), [0, 1, 1]);
    assert_ne!(cluster.replica_counts(), [0, 0]);
}

#[test]
fn no_replica_is_deleted_for_the_sake_of_one_that_has_rotted_unseen() {
    let mut cluster = Cluster::start(3);
    cluster.put("/f", 3, &[1; 160]);
    for node in &mut cluster.nodes[..2] {
        node.disk
            .values_mut()
            .for_each(|stored| stored.rot = Rot::Hidden);
    }
    cluster.set_replication("/f", 1).unwrap();
    cluster.settle();
    assert_eq!(cluster.replica_counts(), [0, 0, 20]);

    // Two that are both damaged may still have every chunk between them.
    cluster.nodes[0].kill();
    cluster.wait(20);
    cluster.put("/g", 2, b"x");
    let located = cluster.blocks("/g").unwrap().remove(0);
    let id = located.b.block_id;
    cluster.nodes[nodes_of(&located)[1]]
        .disk
        .get_mut(&id)
        .unwrap()
        .rot = Rot::Hidden;
    cluster.rot(&located, 0);
    cluster.wait(5);
    assert!(
        cluster.nodes[1..]
            .iter()
            .all(|node| node.disk.contains_key(&id))
    );
}

#[test]
fn a_replica_that_a_reader_wrongly_blames_counts_again() {
    let mut cluster = Cluster::start(1);
    cluster.put("/f", 1, b"x");
    let blocks = cluster.blocks("/f").unwrap();
    cluster
        .call(Namenode::report_bad_blocks, &ReportBadBlocks { blocks })
        .unwrap();
    assert!(cluster.blocks("/f").unwrap()[0].corrupt);
    cluster.settle();
    assert!(!cluster.blocks("/f").unwrap()[0].corrupt);
}

#[test]
fn a_corrupt_replica_does_not_come_back_as_good() {
    let mut cluster = Cluster::start(2);
    cluster.put("/f", 2, &[1; 160]);
    for located in cluster.blocks("/f").unwrap() {
        cluster.rot(
            &located,
            nodes_of(&located)
                .iter()
                .position(|&node| node == 0)
                .unwrap(),
        );
    }
    // The orders to delete are lost, and either replica of each block would now do.
    cluster.nodes[0].kill();
    cluster.nodes[0].is_up = true;
    cluster.report(0);
    cluster.set_replication("/f", 1).unwrap();
    cluster.settle();
    assert_eq!(cluster.replica_counts(), [0, 20]);
}

#[test]
fn a_datanode_tells_a_new_namenode_of_the_rot_it_found() {
    let mut cluster = Cluster::start(1);
    cluster.put("/f", 1, b"x");
    let id = cluster.blocks("/f").unwrap()[0].b.block_id;
    cluster.nodes[0].disk.get_mut(&id).unwrap().rot = Rot::Hidden;
    cluster.nodes[0].scrub(id);
    cluster.restart_namenode();
    cluster.wait(200);
    assert_eq!(health(&mut cluster), [0, 1, 1]);
    assert_eq!(cluster.replica_counts(), [1]);
}

#[test]
fn a_restart_copies_nothing_and_holds_calls_only_until_a_datanode_is_back() {
    let mut cluster = Cluster::start(3);
    cluster.put("/f", 2, &[1; 80]);
    cluster.restart_namenode();
    let mut writer = Writer::create(&mut cluster, "/g", 1).unwrap();
    assert_fails(
        writer.write(&mut cluster, b"x"),
        Retriable,
        "0 datanode(s) running",
    );
    assert_fails(cluster.blocks("/f"), Retriable, "no datanode has reported");
    for node in 0..3 {
        cluster.nodes[node].session = None;
        cluster.report(node);
        writer.write(&mut cluster, b"x").unwrap();
        (0..=node).for_each(|node| cluster.heartbeat(node));
        assert!(cluster.nodes.iter().all(|node| node.commands.is_empty()));
    }
}

#[test]
fn an_older_namespace_deletes_nothing_and_reuses_no_id() {
    let mut cluster = Cluster::start(2);
    cluster.put("/old", 2, b"old");
    cluster.put("/deleted while away", 2, b"x");
    cluster.nodes[1].kill();
    cluster.delete("/deleted while away").unwrap();
    cluster.nodes[1].is_up = true;
    cluster.settle();
    assert_eq!(cluster.replica_counts(), [1, 1]);

    let backup = cluster.replayed();
    cluster.put("/later", 2, b"later");
    let mut writer = Writer::append(&mut cluster, "/old").unwrap();
    writer.write(&mut cluster, b"er").unwrap();
    writer.close(&mut cluster);
    cluster.restart_from(backup);
    cluster.wait(1);
    cluster.put("/new", 2, b"new");
    cluster.restart_namenode();
    cluster.wait(200);
    for node in &cluster.nodes {
        let replicas: Vec<_> = node.disk.values().map(|stored| &stored.bytes[..]).collect();
        assert_eq!(replicas, [&b"older"[..], b"later", b"new"]);
    }
}

#[test]
fn an_older_namespace_keeps_a_block_that_has_left_its_pipeline() {
    let mut cluster = Cluster::start(2);
    let mut writer = Writer::create(&mut cluster, "/f", 1).unwrap();
    writer.write(&mut cluster, b"moved").unwrap();
    let (backup, first) = (cluster.replayed(), writer.pipeline[0]);
    writer.close(&mut cluster);
    cluster.set_replication("/f", 2).unwrap();
    cluster.settle();
    cluster.nodes[first].disk.clear();

    cluster.restart_from(backup);
    cluster.wait(1300);
    assert_eq!(cluster.cat("/f"), b"moved");
}

#[test]
fn another_clusters_datanode_is_refused() {
    let mut cluster = Cluster::start(0);
    let call = Register {
        cluster_id: Some("BP-2".to_owned()),
        datanode: Node::new(0).identity,
        usage: Usage::default(),
        vitals: Default::default(),
        replicas: Vec::new(),
        corrupt: Vec::new(),
    };
    assert_fails(
        cluster.step(|namenode| namenode.register(call)),
        InvalidArgument,
        "Incompatible clusterIDs",
    );
}

/// Node 0 has the only replica that an append can reach, and refuses it for its rot.
#[test]
fn recovery_does_not_let_a_corrupt_replica_outdate_good_ones() {
    for is_namenode_restarted in [false, true] {
        let mut cluster = Cluster::start(2);
        cluster.put("/f", 2, b"sound");
        let block = cluster.blocks("/f").unwrap()[0].b.block();
        cluster.nodes[1].kill();
        cluster.wait(20);
        Writer::append(&mut cluster, "/f").unwrap();
        cluster.nodes[0].disk.get_mut(&block.id).unwrap().rot = Rot::Hidden;
        cluster.nodes[0].scrub(block.id);
        cluster.settle();
        if is_namenode_restarted {
            cluster.restart_namenode();
        }
        cluster.wait(1300);
        assert_eq!(health(&mut cluster), [0, 1, 1]);

        cluster.nodes[1].is_up = true;
        cluster.wait(5);
        assert_eq!(health(&mut cluster), [0; 3]);
        for node in &cluster.nodes {
            assert_eq!(node.disk[&block.id].rot, Rot::None);
        }
        assert_eq!(cluster.cat("/f"), b"sound");
    }
}

/// A datanode that restarts keeps an open replica only up to its first bad chunk.
#[test]
fn recovery_waits_for_the_pipeline_rather_than_lose_bytes_that_are_on_record() {
    let mut cluster = Cluster::start(2);
    cluster.put("/f", 2, b"sound");
    let mut writer = Writer::append(&mut cluster, "/f").unwrap();
    writer.write(&mut cluster, b"!").unwrap();
    cluster.nodes.iter_mut().for_each(Node::kill);
    let damaged = cluster.nodes[0].disk.values_mut().next().unwrap();
    damaged.bytes.truncate(2);
    cluster.nodes[0].is_up = true;
    cluster.wait(1300);
    cluster.nodes[1].is_up = true;
    cluster.wait(10);
    assert_eq!(cluster.cat("/f"), b"sound!");
}

#[test]
fn the_blocks_with_fewest_replicas_are_copied_first_whatever_else_waits() {
    let mut cluster = Cluster::start(3);
    cluster.put("/surplus", 3, &[0; 8 * 200]);
    cluster.put("/two", 2, &[0; 8 * 20]);
    cluster.put("/one", 1, &[0; 8 * 20]);
    cluster.settle();
    let urgent = cluster.blocks("/one").unwrap();
    // No datanode obeys, so the verifications that this asks for stay under way.
    cluster.set_replication("/surplus", 1).unwrap();
    cluster.set_replication("/two", 3).unwrap();
    cluster.step(Namenode::tick);
    let take_copies = |cluster: &mut Cluster| {
        let mut copies = Vec::new();
        for node in 0..3 {
            cluster.heartbeat(node);
            for command in cluster.nodes[node].commands.drain(..) {
                if let Command::Copy { block, .. } = command {
                    copies.push((node, block.id));
                }
            }
        }
        copies
    };
    let copies = take_copies(&mut cluster);
    assert_eq!(copies.len(), 12);

    cluster.set_replication("/one", 2).unwrap();
    for (node, id) in copies {
        let failed = Change::CopyFailed(id);
        cluster.nodes[node].changes.push(failed);
        cluster.report(node);
    }
    let copies = take_copies(&mut cluster);
    assert_eq!(copies.len(), 12);
    assert!(
        copies
            .iter()
            .all(|&(_, id)| urgent.iter().any(|block| block.b.block_id == id))
    );
}
