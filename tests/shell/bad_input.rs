//! What goes wrong gets one line that names the cause, and changes nothing.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::common::Cluster;
use crate::{howdah, tree};

#[test]
fn with_no_cluster_the_error_names_the_remedy_and_local_paths_work() {
    let never_started = Cluster::unstarted("cluster");
    let stopped = Cluster::start(1, &[]);
    stopped.howdah(["stop"]).ok();
    for cluster in [never_started, stopped] {
        let file = cluster.write_local("f", "text");
        for line in [
            "dfs -ls /a /b",
            "dfs -put f /f",
            "dfs -rm -f /a",
            "dfs -test -e /",
            "distcp /a /b",
        ] {
            let output = howdah(&cluster, line);
            assert_eq!(
                output.fails("howdah start").stderr.lines().count(),
                1,
                "{line}"
            );
        }
        assert_eq!(cluster.cat(&format!("file://{}", file.display())), b"text");
    }
}

#[test]
fn a_missing_source_changes_nothing() {
    let cluster = Cluster::start(1, &[]);
    howdah(&cluster, "dfs -mkdir /d").ok();
    cluster.put("/d/kept", "kept");
    let local = cluster.write_local("local", "local");
    for line in [
        "dfs -put -f missing /d/kept",
        "dfs -cp -f missing /d/kept",
        "dfs -mv missing /d/new",
        "dfs -appendToFile local missing /d/kept",
        "dfs -appendToFile missing /d/new",
        "dfs -get -f missing local",
        "dfs -getmerge /d/kept missing local",
    ] {
        let output = howdah(&cluster, line);
        output.fails("`missing': No such file or directory");
        assert_eq!(
            (output.code, output.stderr.lines().count()),
            (1, 1),
            "{line}"
        );
    }
    assert_eq!(tree(&cluster, "/d"), "kept");
    assert_eq!(cluster.cat("/d/kept"), b"kept");
    assert_eq!(fs::read(local).unwrap(), b"local");
}

#[test]
fn a_file_is_never_copied_or_moved_over_itself() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("/f", "remote");
    let local = cluster.write_local("f", "local");
    std::os::unix::fs::symlink("f", cluster.local_dir().join("link")).unwrap();
    howdah(&cluster, "dfs -cp -f -d /f /f").fails("are identical");
    howdah(&cluster, "dfs -fs file:/// -moveFromLocal -f f f").fails("are identical");
    howdah(&cluster, "dfs -fs file:/// -cp -f f link").fails("are identical");
    howdah(&cluster, "dfs -rm -r /").fails("root directory");
    assert_eq!(cluster.cat("/f"), b"remote");
    assert_eq!(fs::read(local).unwrap(), b"local");
}

#[test]
fn refusals_name_their_cause() {
    let cluster = Cluster::start(1, &[]);
    cluster.put("/plain.gz", "this is not compressed");
    cluster.write_local("odd/good", "");
    fs::write(
        cluster
            .local_dir()
            .join("odd")
            .join(OsStr::from_bytes(b"caf\xe9")),
        "",
    )
    .unwrap();
    for (line, cause) in [
        ("dfs -text /plain.gz", "text: `/plain.gz': "),
        ("dfs -put odd /odd", r#""caf\xE9" is not UTF-8"#),
        ("dfs -D dfs.replication -ls /", "expected key=value"),
        (
            "dfs -D dfs.blocksize=big -put odd/good /new",
            "dfs.blocksize=big",
        ),
        ("dfs -getfacl /", "ACLs are not supported"),
        (
            "dfs -setfattr -n user.a /",
            "extended attributes are not supported",
        ),
        ("dfs -createSnapshot /", "snapshots are not supported"),
        ("dfs -ls -e /", "erasure coding is not supported"),
    ] {
        howdah(&cluster, line).fails(cause);
    }
    howdah(&cluster, "dfs -ls /odd* /new*")
        .fails("`/odd*': No such")
        .fails("`/new*': No such");
}
