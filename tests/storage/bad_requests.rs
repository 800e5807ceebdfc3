//! Requests that no honest client sends, made to the test's own datanode.

use std::io::{Read, Write};
use std::net::Shutdown;

use protocol::checksum::Checksum;
use protocol::hdfs::calls::{DATANODE_PROTOCOL, GetFsStats};
use protocol::hdfs::{LocatedBlock, Token};
use protocol::transfer::{
    BaseHeader, ClientHeader, Op, OpBlockChecksum, OpReadBlock, OpTransferBlock, OpWriteBlock,
    Packet, PacketHeader, Patience, Pipeline, Pool, Stage,
};
use protocol::{Error, ErrorKind, ipc, net};

use crate::common::{Cluster, wait_until};
use crate::{assert_holds, begin, connect, last_block, read, write};

fn refusal(block: &LocatedBlock, op: &impl Op) -> Error {
    let started = Pool::default().start(&block.locs[0].id, op, net::TIMEOUT, Patience::Full);
    started.unwrap().0.check().unwrap_err()
}

fn header(block: &LocatedBlock, token: &Token) -> ClientHeader {
    ClientHeader {
        base: BaseHeader {
            block: block.b.clone(),
            token: token.clone(),
        },
        client_name: "test".to_owned(),
    }
}

fn write_op(header: ClientHeader, stage: Stage) -> OpWriteBlock {
    OpWriteBlock {
        latest_generation_stamp: header.base.block.generation_stamp + 1,
        header,
        stage: stage as i32,
        requested_checksum: Checksum::default().into(),
        ..OpWriteBlock::default()
    }
}

#[test]
fn a_block_opens_only_to_the_token_that_the_namenode_gave_for_it() {
    let cluster = Cluster::start(1, &[]);
    let hdfs = connect(&cluster);
    write(&hdfs, "/private", b"private");
    write(&hdfs, "/public", b"public");
    let (private, public) = (last_block(&hdfs, "/private"), last_block(&hdfs, "/public"));

    let mut refusals = Vec::new();
    for token in [&Token::default(), &public.block_token] {
        let header = header(&private, token);
        let checksum = OpBlockChecksum {
            header: header.base.clone(),
            options: None,
        };
        refusals.push(refusal(&private, &checksum));
        refusals.push(refusal(
            &private,
            &OpReadBlock {
                header,
                offset: 0,
                len: 7,
            },
        ));
    }
    // The token of a reader does not let it write.
    for token in [&Token::default(), &private.block_token] {
        let header = header(&private, token);
        for stage in [Stage::Create, Stage::Append, Stage::TransferFinalized] {
            refusals.push(refusal(&private, &write_op(header.clone(), stage)));
        }
        let targets = private.locs.clone();
        refusals.push(refusal(&private, &OpTransferBlock { header, targets }));
    }
    assert!(
        refusals
            .iter()
            .all(|error| error.kind() == ErrorKind::AccessDenied),
        "{refusals:?}"
    );
    assert_holds(&hdfs, "/private", b"private");
}

#[test]
fn malformed_and_oversized_frames_get_a_quick_error() {
    let cluster = Cluster::start(1, &[]);
    let hdfs = connect(&cluster);
    write(&hdfs, "/f", b"content");
    let block = last_block(&hdfs, "/f");
    let address = block.locs[0].id.transfer_address();

    // The connection stays open, so an answer means that the datanode did not wait for more.
    let answer = |request: &[u8]| {
        let mut socket = net::dial(&address).unwrap();
        socket.write_all(request).unwrap();
        let mut answer = [0; 500];
        let bytes = socket.read(&mut answer).unwrap();
        String::from_utf8_lossy(&answer[..bytes]).into_owned()
    };
    for (request, cause) in [
        (&b"GET / HTTP/1.1\r\n\r\n"[..], "version 28"),
        (b"\0\x1c\x57", "does not support block op 87"),
        (b"\0\x1c\x51\xff\xff\xff\xff\x07", "above the limit"),
        (b"\0\x1c\x50\x03\xff\xff\xff", "failed to decode"),
        (b"hrpc\x04\0\0", "client version 4"),
        (b"hrpc\x09\0\0\xff\xff\xff\xff", "above the limit"),
        (b"hrpc\x09\0\0\0\0\0\x01\0", "out of place"),
    ] {
        let answer = answer(request);
        assert!(answer.contains(cause), "{request:?}: {answer}");
    }
    let client = ipc::Client::connect(&address, DATANODE_PROTOCOL, "test").unwrap();
    assert_eq!(
        client.call(&GetFsStats {}).unwrap_err().kind(),
        ErrorKind::NoSuchMethod
    );
    for (offset, len) in [(0, 8), (8, 0), (u64::MAX, u64::MAX)] {
        let header = header(&block, &block.block_token);
        let error = refusal(
            &block,
            &OpReadBlock {
                header,
                offset,
                len,
            },
        );
        assert!(error.message().contains("not in a replica of 7"), "{error}");
    }

    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let starts: [&[u8]; 5] = [
            b"hrpc\x09\0\0\0\0\0",
            b"\0\x1cP",
            b"\0\x1cQ",
            b"\0\x1cU",
            b"\0\x1cV",
        ];
        let mut request = starts[random.usize(..starts.len())].to_vec();
        request.extend((0..random.usize(..100)).map(|_| random.u8(..40)));
        let mut socket = net::dial(&address).unwrap();
        socket.write_all(&request).unwrap();
        // The datanode may have hung up already.
        drop(socket.shutdown(Shutdown::Write));
        drop(socket.read_to_end(&mut Vec::new()));
    }
    assert_holds(&hdfs, "/f", b"content");
    let log = std::fs::read_dir(cluster.dir().join("logs"))
        .unwrap()
        .flatten();
    assert!(
        log.map(|log| std::fs::read_to_string(log.path()).unwrap())
            .all(|log| !log.contains("panicked"))
    );
}

#[test]
fn bad_packets_are_refused_and_never_stored() {
    let cluster = Cluster::start(1, &[]);
    let hdfs = connect(&cluster);
    let mut writer = begin(&hdfs, "/f", b"good");
    writer.hflush().unwrap();
    let block = last_block(&hdfs, "/f");
    let secret = protocol::trust::Secret::load(&cluster.settings()).unwrap();
    let tokens = protocol::hdfs::BlockTokens::new(&secret);
    let token = tokens.mint(
        block.b.block_id,
        protocol::hdfs::Access::Write,
        protocol::now_ms(),
    );
    let op = OpWriteBlock {
        max_bytes_rcvd: 4,
        ..write_op(header(&block, &token), Stage::StreamingRecovery)
    };

    type Spoil = fn(&mut Packet);
    let cases: [(Spoil, &str); 6] = [
        (|packet| packet.data[0] ^= 1, "Checksum error"),
        (|packet| packet.sums.clear(), "disagrees with its header"),
        (|packet| packet.header.offset = 5, "leaves a gap"),
        (
            |packet| packet.header.offset = u64::MAX,
            "disagrees with its header",
        ),
        (|packet| packet.header.data_len = 1 << 30, "above the limit"),
        (
            |packet| {
                *packet = Packet {
                    header: PacketHeader::last(9, 0),
                    ..Packet::default()
                }
            },
            "cannot end at 9",
        ),
    ];
    for (spoil, cause) in cases {
        let mut packet = Packet {
            data: b"evil".to_vec(),
            ..Packet::default()
        };
        (packet.header.offset, packet.header.data_len) = (4, 4);
        Checksum::default().compute(&packet.data, &mut packet.sums);
        spoil(&mut packet);
        let mut pipeline =
            Pipeline::open(&Pool::default(), &block.locs, op.clone(), Patience::Full).unwrap();
        pipeline.put(&packet).unwrap();
        let error = pipeline.next_ack().unwrap_err().error;
        assert!(error.message().contains(cause), "{error}");
        assert_holds(&hdfs, "/f", b"good");
    }
}

#[test]
fn connections_past_the_limit_are_refused_by_name() {
    let cluster = Cluster::start(1, &["dfs.datanode.max.transfer.threads=4"]);
    cluster.put("/f", "content");
    let hdfs = connect(&cluster);
    let writers = [0, 1, 2, 3].map(|file| {
        let mut writer = begin(&hdfs, &format!("/open{file}"), b"so far");
        writer.hflush().unwrap();
        writer
    });
    let refusal = read(&connect(&cluster), "/f").unwrap_err();
    assert!(
        refusal.message().contains("limit of 4 connections"),
        "{refusal}"
    );
    drop(writers);
    wait_until("there is room", || read(&hdfs, "/f").is_ok());
}
