//! Apache's own shell and `FileSystem`, over `hdfs://` and `webhdfs://`.

use std::process::Command;

use crate::common::{Cluster, run};
use crate::{HERE, awkward_files, check_holds_awkward_files, check_moves_files, http_url, script};

#[test]
fn apache_shell_puts_lists_and_cats() {
    let cluster = Cluster::start(3, &["dfs.blocksize=1m"]);
    let files = awkward_files();
    for (name, content) in &files {
        cluster.write_local(&format!("given/{name}"), content);
    }
    // It finds the cluster as it would any other, through the site files on its class path.
    let jars = script("hadoop-classpath", &[]);
    let classpath = format!("{}:{jars}", cluster.conf_dir().display());
    let shell = |args: &[&str]| {
        let main = "org.apache.hadoop.fs.FsShell";
        run(java(&cluster, &classpath).arg(main).args(args))
    };

    shell(&["-put", "given", "/given"]).ok();
    cluster.howdah(["dfs", "-get", "/given", "got"]).ok();
    check_holds_awkward_files(&cluster.local_dir().join("got"));

    let listing = shell(&["-ls", "/given"]).ok();
    assert_eq!(listing.lines().count(), 1 + files.len(), "{listing}");
    assert_eq!(listing, cluster.howdah(["dfs", "-ls", "/given"]).ok());

    let cat = shell(&["-cat", "/given/*"]);
    cat.ok();
    assert!(cat.stdout == Vec::from_iter(files.into_values()).concat());
    shell(&["-cat", "/missing"]).fails("cat: `/missing': No such file or directory");
}

#[test]
fn moves_files_over_hdfs() {
    check_moves_files(3, |cluster| {
        client(cluster, "move", &cluster.status().fs);
    });
}

#[test]
fn moves_files_over_webhdfs() {
    check_moves_files(1, |cluster| {
        client(cluster, "move", &webhdfs(cluster));
    });
}

/// Apache HDFS itself refuses this append, unless the client is told to stop looking for more nodes.
#[test]
fn flushes_and_appends_three_replicas_on_one_node() {
    let cluster = Cluster::start(1, &[]);
    client(&cluster, "flush", &cluster.status().fs);
    assert_eq!(cluster.cat("/log"), b"one\ntwo\nthree\nfour\n");
}

#[test]
fn file_checksums_equal_those_recorded_from_hdfs() {
    let cluster = Cluster::start(1, &[]);
    let recorded = include_str!("checksums.txt");
    assert_eq!(
        client(&cluster, "checksums", &cluster.status().fs),
        recorded
    );

    // WebHDFS computes them on the server, and knows only the default kind.
    let over_http = client(&cluster, "checksums", &webhdfs(&cluster));
    let default_kind = |text: &str| -> Vec<String> {
        let lines = text.lines().filter(|line| line.starts_with("MD5MD5CRC"));
        lines.map(String::from).collect()
    };
    assert_eq!(default_kind(&over_http), default_kind(recorded));
}

/// Runs a scenario of `JavaClient.java`, with no site files, and returns what it prints.
fn client(cluster: &Cluster, scenario: &str, url: &str) -> String {
    let source = format!("{HERE}/JavaClient.java");
    // Hadoop's WebHDFS client needs Jersey, which only the servers' jar has.
    let classpath = script("hadoop-classpath", &["servers", "--compile", &source]);
    run(java(cluster, &classpath).args(["JavaClient", scenario, url])).ok()
}

fn java(cluster: &Cluster, classpath: &str) -> Command {
    let mut java = cluster.program("java");
    // Java reads local file names in the locale's encoding.
    java.env("LC_ALL", "C.UTF-8").args(["-cp", classpath]);
    java
}

fn webhdfs(cluster: &Cluster) -> String {
    http_url(cluster).replace("http://", "webhdfs://")
}
