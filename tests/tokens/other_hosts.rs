//! Stock clients and Java jobs, on the cluster's own hosts and beyond them.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::common::hosts::Hosts;
use crate::common::{Cluster, Output, run};
use crate::{ROOT, Token, furnish};

const HDFS: &str = "hdfs://192.0.2.1:9000";
const WEBHDFS: &str = "192.0.2.1:9870/webhdfs/v1";

/// Hosts 1 and 2 are a cluster, and host 3 is no part of it.
fn hosts(options: &[&str]) -> Hosts {
    let hosts = Hosts::new(3);
    hosts.open(&[&["--nodes", "1"], options].concat());
    hosts.join(2, &[]);
    furnish(&hosts[1]);
    hosts
}

fn sh(place: &Cluster, script: &str) -> Output {
    run(place.program("sh").args(["-ec", script]))
}

fn java_client(place: &Cluster) -> Command {
    let mut script = Command::new(format!("{ROOT}/scripts/hadoop-classpath"));
    let source = format!("{ROOT}/tests/tokens/TokenClient.java");
    let classpath = run(script.args(["servers", "--compile", &source])).ok();
    let mut java = place.program("java");
    java.args([
        "-XX:TieredStopAtLevel=1",
        "-cp",
        &format!(".:{}", classpath.trim()),
    ]);
    java.args(["TokenClient", HDFS]);
    java
}

#[test]
fn a_stock_java_client_reads_and_writes_until_its_token_is_revoked() {
    let hosts = hosts(&[]);
    let (token, outside) = (Token::issue(&hosts[1], "ada"), &hosts[3]);
    outside.write_local(
        "cluster.pem",
        token.howdah(outside, "token print --certificate").ok(),
    );
    sh(outside, "keytool -importcert -noprompt -file cluster.pem -keystore trust.jks -storetype jks -storepass public").ok();
    let property = "<name>ssl.client.truststore.location</name><value>trust.jks</value>";
    outside.write_local(
        "ssl-client.xml",
        format!("<configuration><property>{property}</property></configuration>"),
    );

    let mut java = java_client(outside);
    token.give(java.arg("swebhdfs://192.0.2.1:9870"));
    let mut java = java
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(java.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let before: Vec<_> = said.by_ref().take_while(|line| line != "ready").collect();
    assert_eq!(
        before,
        [
            "hdfs: written and written by ada",
            "swebhdfs: written by ada"
        ]
    );
    hosts[1].howdah(["token", "revoke", "1"]).ok();
    assert!(java.wait().unwrap().success());
    let after: Vec<_> = said.collect();
    assert_eq!(
        after,
        ["hdfs: token 1 was revoked", "swebhdfs: token 1 was revoked"]
    );

    let said = run(token.give(&mut java_client(outside))).ok();
    assert!(said.contains("token 1 was revoked"), "{said}");
    let said = run(&mut java_client(outside)).ok();
    assert!(
        said.contains("a caller from 192.0.2.3 needs a token"),
        "{said}"
    );
}

#[test]
fn the_users_of_a_joined_host_need_no_token_and_stay_themselves() {
    let hosts = hosts(&[]);
    let joined = &hosts[2];
    hosts[1].howdah(["stop", "namenode"]).ok();
    hosts[1].howdah(["start"]).ok();
    let said = run(java_client(joined).env("HADOOP_USER_NAME", "ada")).ok();
    assert!(
        said.starts_with("hdfs: written and written by ada"),
        "{said}"
    );

    let curl = |path| format!("curl -ks --noproxy '*' 'https://{WEBHDFS}{path}?op=OPEN'");
    assert_eq!(sh(joined, &curl("/private")).ok(), "the owner's\n");
    let for_stranger = sh(&hosts[3], &curl("/user/ada/hdfs")).ok();
    assert!(for_stranger.contains("needs a token"), "{for_stranger}");
    // Where the tests do not run as root, a host has only one user.
    if rustix::process::geteuid().is_root() {
        let nobody = "cd /; setpriv --reuid=65534 --regid=65534 --clear-groups";
        let as_nobody = |path| sh(joined, &format!("{nobody} {}", curl(path))).ok();
        assert_eq!(as_nobody("/user/ada/hdfs"), "written and written");
        assert!(as_nobody("/private").contains("user=nobody"));
    }

    // With no daemon there to vouch for them, commands show that they can read the secret.
    joined.howdah(["stop"]).ok();
    joined.howdah(["dfs", "-chown", "ada", "/private"]).ok();
}

#[test]
fn a_java_job_runs_from_a_host_that_has_only_a_token_and_its_tasks_show_their_own() {
    let hosts = hosts(&[]);
    let (token, outside) = (Token::issue(&hosts[1], "ada --jobs"), &hosts[3]);
    hosts[1].put("/user/ada/in", "a b a\n");
    // Nothing on host 2 can now vouch for a task.
    hosts[1].howdah(["stop", "tasktracker"]).ok();
    hosts[2].howdah(["stop", "datanode"]).ok();
    let classpath = outside.howdah(["classpath"]).ok();
    let sources = format!("{ROOT}/tests/java/classic/*.java");
    sh(
        outside,
        &format!(
            "javac -cp '{}' -d . {sources}; jar cf wc.jar com",
            classpath.trim()
        ),
    )
    .ok();
    // The second job finds warm JVMs, whose first token has ended.
    for output in ["first", "second"] {
        let job = token.howdah(
            outside,
            &format!(
                "jar wc.jar com.example.wordcount.WordCount -D howdah.java.ship=false in {output}"
            ),
        );
        assert!(
            job.code == 0 && !job.stderr.contains("FAILED"),
            "{}",
            job.stderr
        );
        let part = format!("/user/ada/{output}/part-00000");
        assert_eq!(hosts[1].cat(&part), b"a\t2\nb\t1\n");
        assert_eq!(hosts[1].howdah(["dfs", "-stat", "%u", &part]).ok(), "ada\n");
    }
}

#[test]
fn a_trusted_network_opens_files_and_never_jobs() {
    let hosts = hosts(&["--trust-network"]);
    let outside = &hosts[3];
    let mut touch = outside.command(["dfs", "-fs", HDFS, "-touchz", "file"]);
    run(touch.env("HADOOP_USER_NAME", "ada")).ok();
    assert_eq!(
        hosts[1]
            .howdah(["dfs", "-stat", "%u", "/user/ada/file"])
            .ok(),
        "ada\n"
    );
    let owner = protocol::trust::current_user().unwrap();
    let curl = |url: &str| sh(outside, &format!("curl -ks --noproxy '*' '{url}'")).ok();
    let private = format!("http://{WEBHDFS}/private?op=OPEN");
    assert!(curl(&private).contains("user=dr.who"));
    assert_eq!(
        curl(&format!("{private}&user.name={owner}")),
        "the owner's\n"
    );

    let job =
        "streaming -D mapreduce.job.name=confidential -input /private -output /out -mapper cat";
    hosts[1].howdah(job.split(' ')).ok();
    let jobs = format!("http://192.0.2.1:9870/jobs?user.name={owner}");
    assert!(!curl(&jobs).contains("confidential"));
    let page = sh(&hosts[1], &format!("curl -s --noproxy '*' '{jobs}'")).ok();
    assert!(page.contains("confidential"), "{page}");
    let jobtracker = hosts[1].settings();
    let jobtracker = jobtracker
        .require(protocol::settings::keys::JOBTRACKER_ADDRESS)
        .unwrap();
    assert!(
        curl(&format!("https://{jobtracker}/v1/jobs/submit"))
            .contains("needs the cluster's secret")
    );
}

#[test]
fn a_new_secret_keeps_the_files_and_ends_every_token() {
    let hosts = hosts(&[]);
    let token = Token::issue(&hosts[1], "ada");
    for host in 1..=2 {
        hosts[host].howdah(["stop"]).ok();
        sh(
            &hosts[host],
            r#"rm -r "$HOWDAH_DIR/secret" "$HOWDAH_DIR/tls""#,
        )
        .ok();
    }
    hosts[1].howdah(["start"]).ok();
    hosts.join(2, &[]);
    hosts[1].howdah(["stop", "datanode"]).ok();
    assert_eq!(hosts[2].cat("/private"), b"the owner's\n");
    token
        .howdah(&hosts[3], "dfs -ls /")
        .fails("the token is wrong");
}

#[test]
fn hdfs_native_shows_a_token_or_is_told_that_it_needs_one() {
    let hosts = hosts(&[]);
    hosts[1].put("/f", "text");
    let token = Token::issue(&hosts[1], "ada");
    let python = run(Command::new(format!("{ROOT}/scripts/python-path")).arg("clients")).ok();
    let read = |settings: &str| {
        let client = format!("hdfs_native.Client('{HDFS}', {settings})");
        let script = format!("import hdfs_native; print({client}.read('/f').read().decode())");
        let mut command = hosts[3].program("timeout");
        run(token.give(command.args(["60", python.trim(), "-c", &script])))
    };
    // It looks for a token only when it is set up for Kerberos.
    assert_eq!(
        read("{'hadoop.security.authentication': 'kerberos'}").ok(),
        "text\n"
    );
    read("{}").fails("needs a token");
}
