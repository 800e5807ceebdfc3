//! Connections that say nothing, or too much, to every port of the test's own cluster.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use protocol::hdfs::calls::{DATANODE_PROTOCOL, GetFsStats, NAMENODE_PROTOCOL};
use protocol::ipc;
use protocol::net::INTRODUCTION_TIMEOUT;
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::common::{Cluster, HOWDAH, wait_until};
use crate::{howdah, on};

/// Each daemon's limit, which each crowd outnumbers.
const DESCRIPTORS: usize = 256;
const CROWD: usize = 300;

/// A cluster that is short of descriptors, and the ports that it listens on.
fn cramped() -> (Cluster, Vec<String>) {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit).unwrap();

    let cluster = Cluster::unstarted("cluster");
    on(
        &cluster,
        &format!("ulimit -n {DESCRIPTORS}; {HOWDAH} start --free-ports --nodes 1"),
    )
    .ok();
    let listening = on(&cluster, "ss -Hltnp").ok();
    let daemons = cluster.status().daemons;
    let is_ours = |line: &&str| {
        let mut pids = daemons.iter().map(|daemon| daemon.pid.unwrap());
        pids.any(|pid| line.contains(&format!("pid={pid},")))
    };
    let ports = listening.lines().filter(is_ours);
    let ports: Vec<_> = ports
        .map(|line| line.split_whitespace().nth(3).unwrap().to_owned())
        .collect();
    assert_eq!(ports.len(), 6, "{listening}");
    (cluster, ports)
}

fn assert_works(cluster: &Cluster) {
    cluster.put("/in", "a b a\n");
    howdah(cluster, "jar examples wordcount /in /out").ok();
    let site = cluster.status().http;
    let read = format!("curl -sL --noproxy '*' {site}/webhdfs/v1/out/part-r-00000?op=OPEN");
    assert_eq!(on(cluster, &read).ok(), "a\t2\nb\t1\n");
    for log in fs::read_dir(cluster.dir().join("logs")).unwrap() {
        let log = fs::read_to_string(log.unwrap().path()).unwrap();
        assert!(!log.contains("Too many open files"), "{log}");
    }
}

/// Whether the other end hangs up within `patience`, whatever it says first.
fn is_closed_within(mut socket: &TcpStream, patience: Duration) -> bool {
    socket.set_read_timeout(Some(patience)).unwrap();
    let read = socket.read_to_end(&mut Vec::new());
    !read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

#[test]
fn strangers_neither_fill_a_port_nor_stay() {
    let (cluster, ports) = cramped();
    // Nothing, and the beginnings of HTTP, TLS, Hadoop IPC and a block op.
    let openings: [&[u8]; 5] = [
        b"",
        b"GET / HT",
        b"\x16\x03\x01",
        b"hrpc\x09\0\0",
        b"\0\x1c",
    ];
    let mut crowd = Vec::new();
    for port in &ports {
        for opening in openings.iter().cycle().take(CROWD) {
            let mut socket = TcpStream::connect(port).unwrap();
            // It may have been displaced already.
            drop(socket.write_all(opening));
            crowd.push(socket);
        }
    }
    assert_works(&cluster);
    assert!(
        crowd
            .iter()
            .all(|socket| is_closed_within(socket, 6 * INTRODUCTION_TIMEOUT))
    );
}

#[test]
fn a_relayed_stranger_that_reads_no_answers_does_not_stay() {
    let cluster = Cluster::start(1, &[]);
    // An IPC frame: a header that has only the call's id, then a message of one text field.
    let frame = |zigzag_id: u8, tag: u8, text: &str| {
        let length = text.len() as u8;
        let start = [0, 0, 0, length + 6, 2, 0x18, zigzag_id, length + 2];
        [&start[..], &[tag, length], text.as_bytes()].concat()
    };
    let mut socket = TcpStream::connect(&cluster.status().fs["hdfs://".len()..]).unwrap();
    socket.write_all(b"hrpc\x09\0\0").unwrap();
    let context = frame(5, 0x1a, DATANODE_PROTOCOL);
    socket.write_all(&context).unwrap();
    let calls = frame(0, 0x0a, &"x".repeat(100)).repeat(1000);
    socket.write_all(&calls).unwrap();
    let mut answer = [0; 256];
    socket.read_exact(&mut answer).unwrap();
    assert!(String::from_utf8_lossy(&answer).contains("does not support xxx"));

    socket
        .set_write_timeout(Some(2 * INTRODUCTION_TIMEOUT))
        .unwrap();
    let end = std::iter::repeat_with(|| socket.write_all(&calls)).find_map(Result::err);
    assert_ne!(end.unwrap().kind(), ErrorKind::WouldBlock);
}

#[test]
fn idle_callers_make_room() {
    let (cluster, _) = cramped();
    let status = cluster.status();
    let mut browsers = Vec::new();
    let mut clients = Vec::new();
    for _ in 0..CROWD {
        let mut browser = TcpStream::connect(&status.http["http://".len()..]).unwrap();
        let request = "GET /webhdfs/v1/?op=GETHOMEDIRECTORY HTTP/1.1\r\nHost: localhost\r\n\r\n";
        browser.write_all(request.as_bytes()).unwrap();
        let mut answer = [0; 12];
        browser.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"HTTP/1.1 200");
        browsers.push(browser);

        let user = protocol::trust::current_user().unwrap();
        let client =
            ipc::Client::connect(&status.fs["hdfs://".len()..], NAMENODE_PROTOCOL, &user).unwrap();
        client.call(&GetFsStats {}).unwrap();
        clients.push(client);
    }
    assert_works(&cluster);
    // A client whose connection was taken opens another.
    clients[0].call(&GetFsStats {}).unwrap();
    assert!(is_closed_within(&browsers[0], INTRODUCTION_TIMEOUT));
    assert!(!is_closed_within(
        &browsers[CROWD - 1],
        Duration::from_millis(1)
    ));
}

#[test]
fn a_stranger_is_not_heard_out() {
    let (cluster, ports) = cramped();
    let openings: [&[u8]; 5] = [
        b"GET / HTTP/1.1\r\nCookie: ",
        b"POST /v1/jobs/submit HTTP/1.1\r\nContent-Length: 200000000\r\n\r\n",
        b"hrpc\x09\0\0\0\x10\0\0",
        b"\0\x1c\x51\xff\xff\x7f",
        b"\x16\x03\x01\xff\xff",
    ];
    // More than the kernel's buffers hold, so it all goes only if a daemon reads it.
    let flood = vec![b'x'; 64 << 20];
    for port in &ports {
        for opening in openings {
            let mut socket = TcpStream::connect(port).unwrap();
            let sent = socket
                .write_all(opening)
                .and_then(|()| socket.write_all(&flood));
            assert!(sent.is_err(), "{port} took {}", opening.escape_ascii());
        }
    }
    assert_works(&cluster);
    wait_until("the daemons have let go", || {
        let open = |pid| fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
        cluster
            .status()
            .daemons
            .iter()
            .all(|it| open(it.pid.unwrap()) < DESCRIPTORS / 4)
    });
}
