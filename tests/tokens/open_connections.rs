//! What a client already holds ends with its token.

use client::fs::{CreateOptions, FileSystem};
use client::hdfs::Hdfs;
use protocol::hdfs::calls::{DATANODE_PROTOCOL, GetBlockLocations, GetReplicaVisibleLength};
use protocol::hdfs::{LocatedBlock, Token as BlockToken};
use protocol::transfer::{BaseHeader, ClientHeader, OpReadBlock, Patience, Pool};
use protocol::trust::namenode_of;
use protocol::{Result, ipc, net};

use crate::{Token, cluster};

fn connect(token: &Token) -> Hdfs {
    let settings = token.settings();
    Hdfs::connect(&namenode_of(&settings).unwrap(), &settings, "ada").unwrap()
}

fn last_block(hdfs: &Hdfs, path: &str) -> LocatedBlock {
    let (src, offset, length) = (path.to_owned(), 0, 1);
    let located = hdfs.call(&GetBlockLocations {
        src,
        offset,
        length,
    });
    located.unwrap().locations.unwrap().last_block.unwrap()
}

fn start_reading(block: &LocatedBlock) -> Result<()> {
    let base = BaseHeader {
        block: block.b.clone(),
        token: block.block_token.clone(),
    };
    let client_name = "test".to_owned();
    let op = OpReadBlock {
        header: ClientHeader { base, client_name },
        offset: 0,
        len: 1,
    };
    let started = Pool::default().start(&block.locs[0].id, &op, net::TIMEOUT, Patience::Full);
    started?.0.check().map(drop)
}

#[test]
fn revoking_a_token_ends_its_connections_and_its_block_tokens_alone() {
    let cluster = cluster(1);
    cluster.put("/f", "text");
    let [first, second] = [(); 2].map(|()| connect(&Token::issue(&cluster, "ada")));
    let (revoked, kept) = (last_block(&first, "/f"), last_block(&second, "/f"));
    start_reading(&revoked).unwrap();

    cluster.howdah(["token", "revoke", "1"]).ok();
    for refusal in [first.status("/f").map(drop), start_reading(&revoked)] {
        let refusal = refusal.unwrap_err();
        assert!(
            refusal.message().contains("token 1 was revoked"),
            "{refusal}"
        );
    }
    second.status("/f").unwrap();
    start_reading(&kept).unwrap();
}

#[test]
fn a_replicas_length_is_told_only_for_its_own_block_token() {
    let cluster = cluster(1);
    cluster.put("/other", "text");
    let token = Token::issue(&cluster, "ada");
    let hdfs = connect(&token);
    let mut writer = hdfs
        .create("/user/ada/open", &CreateOptions::default())
        .unwrap();
    writer.write_all(b"so far").unwrap();
    writer.hflush().unwrap();
    let (open, other) = (
        last_block(&hdfs, "/user/ada/open"),
        last_block(&hdfs, "/other"),
    );

    // The namenode's port relays to an only datanode.
    let datanode = open.locs[0].id.transfer_address();
    for address in [datanode, namenode_of(&token.settings()).unwrap()] {
        let ask = |token: Option<&BlockToken>| -> Result<u64> {
            let client =
                ipc::Client::connect_with(&address, DATANODE_PROTOCOL, "ada", token.cloned())?;
            let block = open.b.clone();
            Ok(client.call(&GetReplicaVisibleLength { block })?.length)
        };
        assert_eq!(ask(Some(&open.block_token)), Ok(6));
        for token in [None, Some(&other.block_token)] {
            assert!(
                ask(token)
                    .unwrap_err()
                    .message()
                    .contains("does not allow this")
            );
        }
    }
}
