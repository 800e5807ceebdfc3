//! A host with no token walks every port and route of a busy cluster.
//!
//! The ports are whatever listens on the cluster's hosts, and the routes are read from the source, so
//! neither list can go stale. The walker is this test itself, run again on the stranger's host.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::{env, fs};

use client::hdfs::Hdfs;
use client::jobs::JobClient;
use protocol::checksum::Checksum;
use protocol::control::{self, Call};
use protocol::hdfs::calls::{self, DATANODE_PROTOCOL, NAMENODE_PROTOCOL};
use protocol::hdfs::{ExtendedBlock, LocatedBlock, Token as BlockToken};
use protocol::jobs::calls::{KillJob, Submit};
use protocol::jobs::{AttemptId, AttemptState};
use protocol::transfer::{
    BaseHeader, ClientHeader, Op, OpBlockChecksum, OpReadBlock, OpTransferBlock, OpWriteBlock,
    Patience, Pool, Stage,
};
use protocol::trust::{Credential, Secret, namenode_of};
use protocol::{Result, Settings, ipc, net, shuffle, tls};
use reqwest::Method;
use reqwest::blocking::Client;

use crate::common::hosts::Hosts;
use crate::common::{Cluster, run, wait_until};
use crate::{ROOT, Token};

const THIS_TEST: &str =
    "strangers::a_host_with_no_token_reads_nothing_changes_nothing_and_runs_nothing";
/// The ports to walk. Only the run on the stranger's host has this.
const PORTS_ENV: &str = "HOWDAH_TEST_PORTS";
const MASTER: &str = "192.0.2.1";
/// In a file's name and content, a job's name, and its map's output and log.
const MARK: &str = "confidential";
/// All that a stranger may be served.
const PUBLIC: [&str; 4] = ["/static/", "/healthz", "/sign-in", "/sign-out"];

#[test]
fn a_host_with_no_token_reads_nothing_changes_nothing_and_runs_nothing() {
    if let Ok(ports) = env::var(PORTS_ENV) {
        return Stranger::new().walk(ports.split(' '));
    }
    let hosts = Hosts::new(3);
    let master = &hosts[1];
    hosts.open(&["--nodes", "1"]);
    hosts.join(2, &[]);
    // Permissions must not be what refuses.
    master.put(&format!("/{MARK}"), MARK);
    master.howdah(["dfs", "-chmod", "-R", "777", "/"]).ok();
    let token = Token::issue(master, "ada --jobs");
    // Or her first look at it would make her home.
    token.howdah(master, "dfs -ls").ok();

    let dir = master.local_dir();
    let reducer = format!(
        "cd '{}'; touch held; while [ -e held ]; do sleep 0.02; done; cat",
        dir.display()
    );
    let script = master.write_local("reducer", reducer);
    let line = format!(
        "streaming -D mapreduce.job.name={MARK} -D mapreduce.job.reduce.slowstart.completedmaps=1 \
         -D mapreduce.reduce.speculative=false -input /{MARK} -output /out -mapper"
    );
    let mut job = master.command(line.split(' '));
    job.args([
        "tee -a /dev/stderr",
        "-reducer",
        &format!("sh {}", script.display()),
    ]);
    let mut job = job.stderr(Stdio::null()).spawn().unwrap();
    wait_until("the reducer runs", || dir.join("held").exists());

    let ports: Vec<_> = (1..=2).flat_map(|host| listening(&hosts, host)).collect();
    // A namenode's two, a jobtracker, the site, and two on each node.
    assert_eq!(ports.len(), 8, "{ports:?}");
    let before = state(master);
    let mut walker = hosts[3].program(env::current_exe().unwrap());
    walker
        .args(["--exact", THIS_TEST])
        .env(PORTS_ENV, ports.join(" "));
    assert!(run(token.give(&mut walker)).ok().contains("1 passed"));
    assert_eq!(state(master), before);

    fs::remove_file(dir.join("held")).unwrap();
    assert!(job.wait().unwrap().success());
    assert_eq!(master.cat("/out/part-*"), format!("{MARK}\t\n").as_bytes());
}

/// Only the test's own daemons live in a host's namespace.
fn listening(hosts: &Hosts, host: usize) -> BTreeSet<String> {
    let sockets = run(hosts[host].program("ss").arg("-Hltun")).ok();
    let port = |line: &str| {
        assert!(line.starts_with("tcp"), "the walk does not speak {line}");
        let (_, port) = line
            .split_whitespace()
            .nth(4)
            .unwrap()
            .rsplit_once(':')
            .unwrap();
        format!("{}:{port}", Hosts::address(host))
    };
    sockets.lines().map(port).collect()
}

/// All but the running job's progress.
fn state(master: &Cluster) -> String {
    let script = format!(
        r#"hdfs dfs -ls -R / | grep -v _temporary; hdfs dfs -cat /{MARK}
        mapred job -list all | cut -f 1-5; "$0" token list
        hdfs dfsadmin -safemode get; hdfs dfsadmin -report | grep -e datanodes -e Decommission"#
    );
    master.sh(&script).ok()
}

/// One who knows every name and number. It learns them with a token, which the walk does not show.
struct Stranger {
    http: Client,
    directions: Settings,
    block: LocatedBlock,
    map: AttemptId,
    /// Each with its method.
    requests: Vec<(Method, String)>,
    /// The requests that, with the token, are answered with the mark.
    revealing: usize,
}

impl Stranger {
    fn new() -> Self {
        let settings = Settings::load().unwrap();
        let namenode = namenode_of(&settings).unwrap();
        let hdfs = Hdfs::connect(&namenode, &settings, "ada").unwrap();
        let block = hdfs
            .call(&locate())
            .unwrap()
            .locations
            .unwrap()
            .blocks
            .remove(0);
        let jobs = JobClient::new(&settings).unwrap();
        let details = jobs.details(jobs.list().unwrap()[0].id).unwrap();
        let mut attempts = details.attempts.iter();
        let map = attempts
            .find(|it| it.state == AttemptState::Succeeded)
            .unwrap()
            .id;
        let http = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        let http = http.tls_backend_preconfigured(tls::client_config(&settings).unwrap());
        let (http, requests) = (http.build().unwrap(), requests(map));

        let token = Credential::load(&settings).unwrap();
        let reveals = |(method, path): &&(Method, String)| {
            let request = http.get(format!("https://{MASTER}:9870{path}"));
            let request = request.bearer_auth(token.show_to(&namenode).unwrap());
            method == Method::GET && holds_mark(path, &request.send().unwrap().bytes().unwrap())
        };
        Self {
            revealing: requests.iter().filter(reveals).count(),
            directions: control::directions(&settings),
            http,
            block,
            map,
            requests,
        }
    }

    fn walk<'a>(&self, ports: impl Iterator<Item = &'a str>) {
        assert!(
            self.revealing >= 5,
            "the routes that were found lead nowhere"
        );
        let guess =
            control::BlockingClient::new(Secret::generate().unwrap(), &self.directions).unwrap();
        let mut web_servers = 0;
        for port in ports {
            self.try_calls(port);
            self.try_blocks(port);
            assert!(guess.call(port, &KillJob(self.map.task.job)).is_err());
            assert!(guess.get(port, &shuffle::path(self.map, 0)).is_err());
            if self.http.get(format!("https://{port}/")).send().is_ok() {
                web_servers += 1;
                self.try_routes(&format!("https://{port}"), port.ends_with(":9870"));
                self.try_routes(&format!("http://{port}"), false);
            }
        }
        assert_eq!(web_servers, 5);
    }

    fn try_routes(&self, site: &str, has_public_routes: bool) {
        for (method, path) in &self.requests {
            let request = || {
                self.http
                    .request(method.clone(), format!("{site}{path}"))
                    .send()
            };
            // A stranger's connection is soon closed.
            let response = request().or_else(|_| request()).unwrap();
            let status = response.status().as_u16();
            let is_public = has_public_routes && PUBLIC.iter().any(|it| path.starts_with(it));
            assert!(
                is_public || [401, 403].contains(&status),
                "{method} {site}{path}: {status}"
            );
            assert!(
                !holds_mark(path, &response.bytes().unwrap()),
                "{method} {site}{path}"
            );
        }
    }

    /// The namenode refuses the connection before it reads a call, so these stand for all.
    fn try_calls(&self, port: &str) {
        let forged = BlockToken {
            password: vec![0; 32],
            ..self.block.block_token.clone()
        };
        for protocol in [NAMENODE_PROTOCOL, DATANODE_PROTOCOL] {
            for token in [None, Some(forged.clone())] {
                let connect = || ipc::Client::connect_with(port, protocol, "root", token.clone());
                let delete = calls::Delete {
                    src: format!("/{MARK}"),
                    recursive: true,
                };
                let block = self.block.b.clone();
                let outcomes = [
                    connect().and_then(|it| it.call(&locate()).map(drop)),
                    connect().and_then(|it| it.call(&calls::GetFsStats {}).map(drop)),
                    connect().and_then(|it| it.call(&delete).map(drop)),
                    connect().and_then(|it| {
                        it.call(&calls::GetReplicaVisibleLength { block }).map(drop)
                    }),
                ];
                assert!(outcomes.iter().all(Result::is_err), "{port}: {outcomes:?}");
            }
        }
    }

    fn try_blocks(&self, port: &str) {
        let header = |block: &ExtendedBlock| ClientHeader {
            base: BaseHeader {
                block: block.clone(),
                token: BlockToken::default(),
            },
            client_name: "stranger".to_owned(),
        };
        let write = |block: &ExtendedBlock, stage: Stage| OpWriteBlock {
            header: header(block),
            stage: stage as i32,
            latest_generation_stamp: block.generation_stamp + 1,
            requested_checksum: Checksum::default().into(),
            ..OpWriteBlock::default()
        };
        let old = &self.block.b;
        let new = ExtendedBlock {
            block_id: old.block_id + 1000,
            ..old.clone()
        };
        let outcomes = [
            self.start(
                port,
                &OpReadBlock {
                    header: header(old),
                    offset: 0,
                    len: 1,
                },
            ),
            self.start(
                port,
                &OpBlockChecksum {
                    header: header(old).base,
                    options: None,
                },
            ),
            self.start(
                port,
                &OpTransferBlock {
                    header: header(old),
                    targets: self.block.locs.clone(),
                },
            ),
            self.start(port, &write(old, Stage::Append)),
            self.start(port, &write(&new, Stage::Create)),
        ];
        assert!(outcomes.iter().all(Result::is_err), "{port}: {outcomes:?}");
    }

    fn start(&self, port: &str, op: &impl Op) -> Result<()> {
        let (ip, port) = port.split_once(':').unwrap();
        let mut target = self.block.locs[0].id.clone();
        (target.ip_addr, target.xfer_port) = (ip.to_owned(), port.parse().unwrap());
        let started = Pool::default().start(&target, op, net::TIMEOUT, Patience::Full);
        started?.0.check().map(drop)
    }
}

fn locate() -> calls::GetBlockLocations {
    calls::GetBlockLocations {
        src: format!("/{MARK}"),
        offset: 0,
        length: 1,
    }
}

/// An answer may repeat the path that was asked for.
fn holds_mark(path: &str, body: &[u8]) -> bool {
    let body = String::from_utf8_lossy(body).replace("&#38;", "&");
    body.replace(path, "").contains(MARK)
}

/// Every method on every string of the servers' source that could be a path, and every WebHDFS operation.
fn requests(map: AttemptId) -> Vec<(Method, String)> {
    let servers = [
        "protocol",
        "namenode",
        "datanode",
        "jobtracker",
        "tasktracker",
        "web",
    ];
    let with_routes = strings(
        r"\.route\(|_?(PATH|ROUTE|SIGN_IN): &",
        &servers,
        r#""/[^" ]*""#,
    );
    assert!(
        [Submit::PATH, shuffle::ROUTE, "/sign-in"]
            .iter()
            .all(|it| with_routes.contains(*it))
    );
    let (job, attempt) = (map.task.job.to_string(), map.to_string());
    let fill = |part: &str| match part {
        "{job}" => job.clone(),
        "{attempt}" | "{id}" => attempt.clone(),
        "{*path}" => MARK.to_owned(),
        _ if part.starts_with('{') => "0".to_owned(),
        _ => part.to_owned(),
    };
    let paths = with_routes
        .iter()
        .map(|it| it.split('/').map(fill).collect::<Vec<_>>().join("/"));
    // The site repeats its pages under one prefix. A public route must not lead out of itself.
    let paths = paths.flat_map(|path| match path.starts_with("/v1/") {
        true => vec![path],
        false => vec![
            format!("/api/v1{path}"),
            format!("/static/..%2F{}", &path[1..]),
            path,
        ],
    });
    let operations = strings("GETFILESTATUS", &["web"], r#""[A-Z_]{4,}""#);
    let operations = operations
        .iter()
        .map(|op| format!("/webhdfs/v1/{MARK}?op={op}&user.name=root"));
    let methods = [Method::GET, Method::POST, Method::PUT, Method::DELETE];
    let with_methods = |path: String| methods.clone().map(|method| (method, path.clone()));
    paths.chain(operations).flat_map(with_methods).collect()
}

/// The string literals that match `literal`, in the files of `crates` that match `marker`.
fn strings(marker: &str, crates: &[&str], literal: &str) -> BTreeSet<String> {
    let script =
        r#"marker=$0 literal=$1; shift; grep -rlE "$marker" "$@" | xargs grep -ohE "$literal""#;
    let mut grep = std::process::Command::new("sh");
    grep.current_dir(ROOT).args(["-c", script, marker, literal]);
    let found = run(grep.args(crates.iter().map(|it| format!("{it}/src")))).ok();
    found
        .lines()
        .map(|it| it.trim_matches('"').to_owned())
        .collect()
}
