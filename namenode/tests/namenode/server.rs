//! The daemon, over real sockets.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc;
use std::{fs, thread};

use protocol::ErrorKind::{AccessDenied, NoSuchMethod};
use protocol::Settings;
use protocol::control::BlockingClient;
use protocol::datanode_calls::{Block, Change, Command, Heartbeat, Register, Report};
use protocol::hdfs::calls::{
    AddBlock, Complete, Delete, GetFileInfo, GetReplicaVisibleLength, IsFileClosed,
    NAMENODE_PROTOCOL,
};
use protocol::ipc::Client;
use protocol::settings::keys;
use protocol::trust::{Secret, current_user};
use tempfile::TempDir;

use crate::cluster::{assert_fails, create, mkdirs};
use crate::datanode::Node;
use crate::writer::extended;

/// A namenode on a thread, which ends with the tests' process.
struct Daemon {
    address: String,
    control: String,
    secret: Secret,
    _dir: TempDir,
}

impl Daemon {
    fn start() -> Self {
        let (dir, secret) = (TempDir::new().unwrap(), Secret::generate().unwrap());
        fs::write(dir.path().join("secret"), secret.expose()).unwrap();
        let mut settings = Settings::default();
        settings.set(keys::DEFAULT_FS, "hdfs://127.0.0.1:0");
        settings.set(keys::SECRET_FILE, dir.path().join("secret").display());
        settings.set(keys::NAMENODE_DIR, dir.path().join("name").display());
        let (ready, bound) = mpsc::channel();
        thread::spawn(move || namenode::run(&settings, |bound| ready.send(bound).unwrap()));
        let bound: Settings = bound.recv().unwrap();
        Self {
            address: bound.get(keys::DEFAULT_FS).unwrap().replace("hdfs://", ""),
            control: bound
                .get(keys::NAMENODE_CONTROL_ADDRESS)
                .unwrap()
                .to_owned(),
            secret,
            _dir: dir,
        }
    }

    fn connect(&self, user: &str) -> Client {
        Client::connect(&self.address, NAMENODE_PROTOCOL, user).unwrap()
    }
}

#[test]
fn complete_is_held_for_a_report_and_a_heartbeat_for_a_command() {
    let daemon = Daemon::start();
    let client = daemon.connect(&current_user().unwrap());
    let control = BlockingClient::new(daemon.secret.clone(), &Settings::default()).unwrap();
    let Node {
        identity, usage, ..
    } = Node::new(0);
    let register = Register {
        corrupt: Vec::new(),
        cluster_id: None,
        datanode: identity,
        usage,
        vitals: Default::default(),
        replicas: Vec::new(),
    };
    let session = control.call(&daemon.control, &register).unwrap().session;

    let (src, client_name) = ("/f".to_owned(), "client".to_owned());
    client.call(&create(&src, 1, &client_name)).unwrap();
    let add_block = AddBlock {
        src: src.clone(),
        client_name: client_name.clone(),
        ..AddBlock::default()
    };
    let block = Block {
        length: 5,
        ..client.call(&add_block).unwrap().block.b.block()
    };
    let complete = Complete {
        src: src.clone(),
        client_name,
        last: Some(extended(block)),
        file_id: 0,
    };
    thread::scope(|scope| {
        let completed = scope.spawn(|| client.call(&complete).unwrap().result);
        while client
            .call(&GetFileInfo { src: src.clone() })
            .unwrap()
            .fs
            .unwrap()
            .length
            == 0
        {}
        assert!(
            !client
                .call(&IsFileClosed { src: src.clone() })
                .unwrap()
                .result
        );
        let report = Report {
            session,
            usage,
            vitals: Default::default(),
            changes: vec![Change::Finalized(block)],
        };
        control.call(&daemon.control, &report).unwrap();
        assert!(completed.join().unwrap());

        let commands = scope.spawn(|| {
            control
                .call(
                    &daemon.control,
                    &Heartbeat {
                        session,
                        usage,
                        vitals: Default::default(),
                    },
                )
                .unwrap()
        });
        client
            .call(&Delete {
                src: src.clone(),
                recursive: false,
            })
            .unwrap();
        assert_eq!(commands.join().unwrap(), [Command::Delete(block.id)]);
    });
}

#[test]
fn the_owner_who_claims_another_name_has_that_users_rights() {
    let daemon = Daemon::start();
    let client = daemon.connect("alice");
    assert_fails(client.call(&mkdirs("/top")), AccessDenied, "user=alice");
    assert!(client.call(&mkdirs("/user/alice/d")).unwrap().result);
}

#[test]
fn nonsense_gets_a_reason_and_harms_nobody() {
    let daemon = Daemon::start();
    let client = daemon.connect(&current_user().unwrap());
    assert_fails(
        client.call(&GetReplicaVisibleLength::default()),
        NoSuchMethod,
        "getReplicaVisibleLength",
    );
    for (sent, reason) in [
        (&b"GET / H"[..], "this port speaks Hadoop IPC"),
        (b"hrpc\x08\0\0", "cannot communicate with client version 8"),
        (b"hrpc\x09\0\0\x7f\xff\xff\xff", "above the limit"),
        (b"hrpc\x09\0\0\0\0\0\x02\xff\xff", "Protobuf"),
    ] {
        let mut socket = TcpStream::connect(&daemon.address).unwrap();
        socket.write_all(sent).unwrap();
        let mut answer = Vec::new();
        socket.read_to_end(&mut answer).unwrap();
        assert!(
            String::from_utf8_lossy(&answer).contains(reason),
            "{answer:?}"
        );
    }
    assert!(client.call(&mkdirs("/still/here")).unwrap().result);
}
