//! The commands in the systemd units, run as systemd would run them.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};

use crate::common::hosts::Hosts;
use crate::common::{Cluster, HOWDAH};
use crate::{howdah, on};

/// Returns once the service is ready.
fn start(host: &Cluster, unit: &str, options: &str) -> Child {
    let line = unit
        .lines()
        .find_map(|line| line.strip_prefix("ExecStart="));
    let bin = Path::new(HOWDAH).parent().unwrap().display();
    let mut service = host.program("sh");
    service
        .args(["-c", &format!("exec {bin}/{}", line.unwrap())])
        .env("HOWDAH_OPTIONS", options)
        .env("CREDENTIALS_DIRECTORY", host.local_dir());
    let mut service = service.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(service.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("Status page")));
    service
}

#[test]
fn a_service_ends_with_any_of_its_daemons_and_starts_again() {
    let hosts = Hosts::new(2);
    let (master, node) = (&hosts[1], &hosts[2]);
    let master_unit = include_str!("../../packaging/howdah-master.service");
    let node_unit = include_str!("../../packaging/howdah-node.service");
    let mut master_service = start(master, master_unit, "--listen 192.0.2.1");
    node.write_local("join", howdah(master, "token --join").ok());
    let mut node_service = start(node, node_unit, "");
    node.put("/f", "kept");

    let datanode = node.daemons("datanode")[0].pid.unwrap();
    on(node, &format!("kill -KILL {datanode}")).ok();
    assert!(!node_service.wait().unwrap().success());
    assert!(node.status().daemons.iter().all(|daemon| !daemon.alive));

    node_service = start(node, node_unit, "");
    assert_eq!(node.cat("/f"), b"kept");
    assert!(
        howdah(master, "dfsadmin -report")
            .ok()
            .contains("Live datanodes (2)")
    );
    drop(hosts);
    master_service.wait().unwrap();
    node_service.wait().unwrap();
}
