//! Open files: leases, pipelines, recovery and truncation.

use namenode::Namenode;
use protocol::ErrorKind::{AlreadyBeingCreated, InvalidArgument, Io, Retriable};
use protocol::hdfs::DatanodeInfo;
use protocol::hdfs::calls::{
    Fsync, GetAdditionalDatanode, GetBlockLocations, RecoverLease, RenewLease,
};

use crate::cluster::{Cluster, assert_fails, create, nodes_of};
use crate::writer::{Writer, extended};

fn recover(cluster: &mut Cluster, path: &str) -> bool {
    let call = RecoverLease {
        src: path.to_owned(),
        client_name: "heir".to_owned(),
    };
    cluster.call(Namenode::recover_lease, &call).unwrap().result
}

#[test]
fn a_file_closes_with_the_first_report_and_lists_its_whole_pipeline() {
    let mut cluster = Cluster::start(3);
    let mut writer = Writer::create(&mut cluster, "/f", 3).unwrap();
    writer.write(&mut cluster, b"abc").unwrap();
    assert_eq!(writer.complete(&mut cluster), Ok(false));
    cluster.report(1);
    assert_eq!(writer.complete(&mut cluster), Ok(true));
    assert_eq!(writer.complete(&mut cluster), Ok(true));
    assert_eq!(cluster.blocks("/f").unwrap()[0].locs.len(), 3);
    cluster.heartbeat(1);
    assert_eq!(cluster.nodes[1].commands, []);
}

#[test]
fn a_repeated_add_block_gives_the_same_block() {
    let mut cluster = Cluster::start(3);
    let writer = Writer::create(&mut cluster, "/f", 2).unwrap();
    let first = cluster
        .call(Namenode::add_block, &writer.add_block_call())
        .unwrap();
    assert_eq!(
        cluster.call(Namenode::add_block, &writer.add_block_call()),
        Ok(first)
    );
}

#[test]
fn readers_of_an_open_file_are_sent_to_its_pipeline() {
    let mut cluster = Cluster::start(3);
    let mut writer = Writer::create(&mut cluster, "/f", 2).unwrap();
    writer.write(&mut cluster, b"0123456789a").unwrap();
    let call = Fsync {
        client: writer.client.clone(),
        last_block_length: Some(2),
        file_id: writer.file_id,
        ..Fsync::default()
    };
    cluster.call(Namenode::fsync, &call).unwrap();
    assert_eq!(cluster.status("/f").unwrap().length, 10);
    let call = GetBlockLocations {
        src: "/f".to_owned(),
        offset: 0,
        length: 8,
    };
    let located = cluster
        .call(Namenode::get_block_locations, &call)
        .unwrap()
        .locations
        .unwrap();
    assert_eq!((located.file_length, located.blocks.len()), (8, 1));
    assert!(located.under_construction && !located.is_last_block_complete);
    let mut nodes = nodes_of(&located.last_block.unwrap());
    nodes.retain(|node| writer.pipeline.contains(node));
    assert_eq!(nodes.len(), 2);
}

#[test]
fn a_writer_is_asked_to_replace_datanodes_only_if_one_is_spare() {
    for (nodes, told) in [(1, 2), (3, 2), (4, 3)] {
        let mut cluster = Cluster::start(nodes);
        let created = cluster
            .call(Namenode::create, &create("/f", 3, "c"))
            .unwrap();
        assert_eq!(created.fs.unwrap().block_replication, told);
        assert_eq!(cluster.status("/f").unwrap().block_replication, 3);
    }
    let mut cluster = Cluster::start(4);
    let mut writer = Writer::create(&mut cluster, "/f", 3).unwrap();
    writer.write(&mut cluster, b"x").unwrap();
    let info = |&node: &usize| DatanodeInfo::from(&cluster.nodes[node].identity);
    let call = GetAdditionalDatanode {
        blk: extended(writer.last.unwrap()),
        existings: writer.pipeline[..2].iter().map(info).collect(),
        excludes: vec![info(&writer.pipeline[2])],
        num_additional_nodes: 1,
        client_name: writer.client.clone(),
        ..GetAdditionalDatanode::default()
    };
    let block = cluster
        .call(Namenode::get_additional_datanode, &call)
        .unwrap()
        .block;
    let spare = (0..4).find(|node| !writer.pipeline.contains(node)).unwrap();
    assert_eq!(
        nodes_of(&block),
        [writer.pipeline[0], writer.pipeline[1], spare]
    );
    assert_eq!(block.storage_ids.len(), 3);
}

#[test]
fn a_lease_holds_while_it_is_renewed_and_then_passes_on() {
    let mut cluster = Cluster::start(2);
    let mut writer = Writer::create(&mut cluster, "/f", 2).unwrap();
    writer.write(&mut cluster, b"one ").unwrap();
    cluster.wait(50);
    cluster
        .call(
            Namenode::renew_lease,
            &RenewLease {
                client_name: writer.client.clone(),
            },
        )
        .unwrap();
    cluster.wait(50);
    assert_fails(
        Writer::append(&mut cluster, "/f"),
        AlreadyBeingCreated,
        "currently owned by",
    );
    cluster.wait(11);
    assert_fails(
        Writer::append(&mut cluster, "/f"),
        Retriable,
        "lease recovery is in progress",
    );
    cluster.settle();
    let mut heir = Writer::append(&mut cluster, "/f").unwrap();
    heir.write(&mut cluster, b"and two").unwrap();
    heir.close(&mut cluster);
    assert_fails(writer.write(&mut cluster, b"late"), Io, "");
    assert_eq!(cluster.cat("/f"), b"one and two");
}

#[test]
fn recovery_waits_for_the_only_datanode_rather_than_drop_its_bytes() {
    let mut cluster = Cluster::start(2);
    let mut writer = Writer::create(&mut cluster, "/f", 1).unwrap();
    writer.write(&mut cluster, b"flushed").unwrap();
    cluster.nodes[writer.pipeline[0]].kill();
    cluster.restart_namenode();
    assert!(!recover(&mut cluster, "/f"));
    cluster.wait(100);
    assert!(!recover(&mut cluster, "/f"));
    cluster.nodes[writer.pipeline[0]].is_up = true;
    cluster.settle();
    assert!(recover(&mut cluster, "/f"));
    assert_eq!(cluster.cat("/f"), b"flushed");
}

/// A file of one block and three bytes, whose writer and last datanode left long ago.
fn stranded() -> (Cluster, usize) {
    let mut cluster = Cluster::start(2);
    let mut writer = Writer::create(&mut cluster, "/f", 1).unwrap();
    writer.write(&mut cluster, b"01234567end").unwrap();
    cluster.nodes[writer.pipeline[0]].kill();
    cluster.wait(1300);
    assert_fails(
        Writer::append(&mut cluster, "/f"),
        Io,
        "truncating the file to 8 bytes",
    );
    (cluster, writer.pipeline[0])
}

#[test]
fn a_stranded_file_is_whole_when_its_datanode_returns() {
    let (mut cluster, node) = stranded();
    assert_fails(cluster.truncate("/f", 9), Io, "cannot be closed");
    cluster.nodes[node].is_up = true;
    cluster.settle();
    assert!(recover(&mut cluster, "/f"));
    assert_eq!(cluster.cat("/f"), b"01234567end");
}

#[test]
fn a_stranded_file_is_closed_by_truncating_it_or_decommissioning_its_datanode() {
    for truncates in [true, false] {
        let (mut cluster, node) = stranded();
        match truncates {
            true => assert_eq!(cluster.truncate("/f", 8), Ok(true)),
            false => cluster.decommission(node, true).unwrap(),
        }
        cluster.wait(1);
        cluster.restart_namenode();
        cluster.settle();
        assert!(recover(&mut cluster, "/f"));
        assert_eq!(cluster.cat("/f"), b"01234567");
    }
}

#[test]
fn recovery_passes_over_a_replica_that_a_power_cut_shortened() {
    let mut cluster = Cluster::start(3);
    let mut writer = Writer::create(&mut cluster, "/f", 3).unwrap();
    writer.write(&mut cluster, b"flushed").unwrap();
    writer.send(&mut cluster, b'?', 1).unwrap();
    let node = &mut cluster.nodes[writer.pipeline[2]];
    node.kill();
    node.disk
        .values_mut()
        .for_each(|stored| stored.bytes.truncate(2));
    node.is_up = true;
    recover(&mut cluster, "/f");
    cluster.settle();
    assert_eq!(cluster.cat("/f"), b"flushed");
    assert_eq!(cluster.blocks("/f").unwrap()[0].locs.len(), 3);
}

#[test]
fn truncation_is_done_at_once_only_at_a_blocks_end() {
    let mut cluster = Cluster::start(2);
    cluster.put("/f", 2, b"0123456789abcdefghij");
    assert_fails(
        cluster.truncate("/f", 21),
        InvalidArgument,
        "Current size: 20, truncate size: 21.",
    );
    assert_eq!(cluster.truncate("/f", 16), Ok(true));
    assert_eq!(cluster.truncate("/f", 3), Ok(false));
    assert_eq!(cluster.cat("/f"), b"012");
    cluster.restart_namenode();
    cluster.settle();
    assert!(recover(&mut cluster, "/f"));
    assert!(
        cluster.nodes.iter().all(|node| node
            .disk
            .values()
            .map(|stored| &stored.bytes)
            .eq([b"012"]))
    );
    assert_eq!(cluster.truncate("/f", 0), Ok(true));
    assert_eq!(cluster.blocks("/f"), Ok(Vec::new()));
}
