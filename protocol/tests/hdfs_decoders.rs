//! Damaged bytes through the decoders of Hadoop IPC and of the block transfer protocol.
//!
//! Each case starts from sound bytes, so that the damage gets past the first check.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use protocol::checksum::Checksum;
use protocol::hdfs::calls::{Concat, Done, NAMENODE_PROTOCOL};
use protocol::hdfs::{Access, BlockTokens, DatanodeInfo};
use protocol::ipc::{self, MAX_REQUEST_BYTES, Received, ServerSession};
use protocol::transfer::{Connection, OpWriteBlock, Packet};
use protocol::trust::Secret;
use protocol::{Error, ErrorKind, Result};

/// Bytes to overwrite, and whether to cut the rest off at the first of them.
type Damage = (Vec<(Index, u8)>, bool);

fn damage() -> impl Strategy<Value = Damage> {
    (
        prop::collection::vec(any::<(Index, u8)>(), 1..4),
        prop::bool::weighted(0.2),
    )
}

fn apply((edits, cut): &Damage, mut bytes: Vec<u8>) -> Vec<u8> {
    for (index, byte) in edits {
        *index.get_mut(&mut bytes) = *byte;
    }
    if *cut {
        bytes.truncate(edits[0].0.index(bytes.len()));
    }
    bytes
}

fn request() -> Concat {
    Concat {
        trg: "/a".to_owned(),
        srcs: vec!["/b".to_owned(), "/ü".to_owned()],
    }
}

/// Plays a server up to the first call, and returns that with the frame that answers it.
fn serve(input: &mut impl Read, answer: &Result<Done>) -> Result<(Concat, Vec<u8>)> {
    let mut preamble = [0; ipc::PREAMBLE_BYTES];
    input.read_exact(&mut preamble)?;
    let mut session = ServerSession::new(preamble)?;
    loop {
        let frame = ipc::read_frame(input, MAX_REQUEST_BYTES)?;
        if let Received::Call(call) = session.receive(&frame)? {
            let to = call.reply_to;
            let answer = answer
                .as_ref()
                .map_or_else(|error| to.failure(error), |done| to.success(done));
            return Ok((call.request()?, answer));
        }
    }
}

/// Makes a call to a server that treats its one connection with `server`.
fn call<T: Send>(server: impl FnOnce(TcpStream) -> T + Send) -> (Result<Done>, T) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::scope(|scope| {
        let client = ipc::Client::connect(&address, NAMENODE_PROTOCOL, "ada").unwrap();
        // The listener stays ours, and turns away the client's second try.
        let (socket, _) = listener.accept().unwrap();
        rustix::net::shutdown(&listener, rustix::net::Shutdown::Read).unwrap();
        let server = scope.spawn(|| server(socket));
        (client.call(&request()), server.join().unwrap())
    })
}

/// A connection from which `bytes` can be read.
fn holding(bytes: &[u8]) -> Connection {
    let (mut sender, receiver) = socket_pair();
    sender.write_all(bytes).unwrap();
    Connection::new(receiver)
}

fn socket_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let sender = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (sender, listener.accept().unwrap().0)
}

#[test]
fn an_error_keeps_its_kind_over_ipc() {
    use ErrorKind::*;
    for kind in [
        NotFound,
        AlreadyExists,
        NotEmpty,
        AccessDenied,
        InvalidArgument,
        NoSuchMethod,
        Io,
    ] {
        let answer = Err(Error::new(kind, "the cause"));
        let (response, ()) = call(|mut socket| {
            let (_, frame) = serve(&mut socket, &answer).unwrap();
            socket.write_all(&frame).unwrap();
        });
        assert_eq!(response, answer);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_ipc_never_panics_either_side(damage in damage(), is_failure: bool) {
        let answer = if is_failure { Err(Error::other("the cause")) } else { Ok(Done {}) };
        let (_, sent) = call(|mut socket| {
            let mut sent = Vec::new();
            // The preamble, the context and the call.
            (&socket).take(ipc::PREAMBLE_BYTES as u64).read_to_end(&mut sent).unwrap();
            for _ in 0..2 {
                let frame = ipc::read_frame(&mut socket, MAX_REQUEST_BYTES).unwrap();
                sent.extend((frame.len() as u32).to_be_bytes().into_iter().chain(frame));
            }
            let (decoded, frame) = serve(&mut &sent[..], &answer).unwrap();
            assert_eq!(decoded, request());
            socket.write_all(&apply(&damage, frame)).unwrap();
            sent
        });
        let served = serve(&mut &apply(&damage, sent)[..], &answer);
        prop_assert!(served.is_err() || !damage.1, "a call that was cut short got through");
    }

    #[test]
    fn a_damaged_packet_never_passes_with_other_data(data in prop::collection::vec(any::<u8>(), 0..40), damage in damage()) {
        let checksum = Checksum::new(2, 16)?;
        let op = OpWriteBlock { targets: vec![DatanodeInfo::default()], ..OpWriteBlock::default() };
        let mut packet = Packet { data, ..Packet::default() };
        packet.header.data_len = packet.data.len() as u32;
        checksum.compute(&packet.data, &mut packet.sums);
        let (sender, mut receiver) = socket_pair();
        let mut sender = Connection::new(sender);
        sender.put(&op);
        sender.put_packet(&packet)?;
        sender.flush()?;
        sender.socket().shutdown(Shutdown::Write)?;
        let mut bytes = Vec::new();
        receiver.read_to_end(&mut bytes)?;

        let decode = |bytes: &[u8]| -> Result<Vec<u8>> {
            let (mut connection, mut packet) = (holding(bytes), Packet::default());
            connection.receive::<OpWriteBlock>()?;
            connection.read_packet(checksum, &mut packet)?;
            checksum.verify(packet.header.offset, &packet.data, &packet.sums).map(|()| packet.data)
        };
        prop_assert_eq!(&decode(&bytes)?, &packet.data);
        prop_assert!(decode(&apply(&damage, bytes)).ok().is_none_or(|data| data == packet.data));
    }

    #[test]
    fn a_damaged_token_is_refused(damage in damage(), in_password: bool) {
        let tokens = BlockTokens::new(&Secret::generate()?);
        let minted = tokens.mint(7, Access::Read, 0);
        let mut token = minted.clone();
        let part = if in_password { &mut token.password } else { &mut token.identifier };
        *part = apply(&damage, part.clone());
        prop_assert_eq!(tokens.verify(&token, 7, Access::Read, 0).is_ok(), token == minted);
    }
}
