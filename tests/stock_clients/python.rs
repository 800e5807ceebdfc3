//! The Python packages `hdfs-native`, `hdfs` and fsspec.

use crate::common::{Cluster, run};
use crate::{HERE, check_moves_files, http_url, script};

#[test]
fn hdfs_native_moves_files() {
    check_moves_files(3, |cluster| {
        client(cluster, "hdfs-native", &cluster.status().fs)
    });
}

#[test]
fn hdfs_package_moves_files() {
    check_moves_files(1, |cluster| client(cluster, "hdfs", &http_url(cluster)));
}

#[test]
fn fsspec_moves_files() {
    check_moves_files(1, |cluster| client(cluster, "fsspec", &http_url(cluster)));
}

fn client(cluster: &Cluster, package: &str, url: &str) {
    let mut python = cluster.program(script("python-path", &["clients"]));
    run(python.args([&format!("{HERE}/python_clients.py"), package, url])).ok();
}
