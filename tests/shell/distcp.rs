//! `distcp` within one cluster, and to and from the local disk.

use std::fs::File;
use std::io::Write;
use std::thread;

use crate::common::{Cluster, run};
use crate::{howdah, noise, tree};

fn cluster_with_sources() -> Cluster {
    let cluster = Cluster::start(1, &[]);
    for name in ["one/a", "one/sub/b", "two/c", "two/sub/d", "clash/a"] {
        cluster.write_local(&format!("src/{name}"), name);
    }
    howdah(&cluster, "dfs -put src /src").ok();
    cluster
}

#[test]
fn paths_follow_hadoops_rules() {
    let cluster = cluster_with_sources();
    cluster.write_local("list", "\u{feff}/src/one/a\r\n\r\n/src/two/c\r\n");
    cluster.write_local("filters", ".*/sub\n");
    let list = format!("-f file://{}/list /t", cluster.local_dir().display());
    for (target_exists, arguments, expected) in [
        (false, "/src/one /t", "a sub sub/b"),
        (true, "/src/one /t", "one one/a one/sub one/sub/b"),
        (false, "/src/one/sub /src/two/c /t", "c sub sub/b"),
        (true, "-update /src/one /src/two /t", "a c sub sub/b sub/d"),
        (false, "-overwrite /src/{one,two} /t", "a c sub sub/b sub/d"),
        (true, "/src/one/a /t", "a"),
        (false, "/src/one/a /t/deep/renamed", "deep deep/renamed"),
        (false, &list, "a c"),
        (false, "-filters filters /src/one /t", "a"),
    ] {
        howdah(&cluster, "dfs -rm -r -f /t").ok();
        if target_exists {
            howdah(&cluster, "dfs -mkdir /t").ok();
        }
        howdah(&cluster, &format!("distcp {arguments}")).ok();
        assert_eq!(tree(&cluster, "/t"), expected, "{arguments}");
    }
}

#[test]
fn update_copies_what_differs_and_delete_removes_the_rest() {
    let cluster = cluster_with_sources();
    let local = format!("file://{}/out", cluster.local_dir().display());
    cluster.write_local("same-length", "ONE/A");
    for target in ["/t", &local] {
        howdah(&cluster, &format!("distcp /src {target}")).ok();
        howdah(&cluster, &format!("dfs -put -f same-length {target}/one/a")).ok();
        howdah(
            &cluster,
            &format!("dfs -mv {target}/two/c {target}/two/c._COPYING_"),
        )
        .ok();
        howdah(&cluster, &format!("dfs -mkdir -p {target}/one/extra/dir")).ok();
        // With neither -update nor -overwrite, a file that exists is left alone.
        howdah(&cluster, &format!("distcp /src/one {target}")).ok();
        assert_eq!(cluster.cat(&format!("{target}/one/a")), b"ONE/A");

        let output = howdah(&cluster, &format!("distcp -update -delete /src {target}"));
        output.ok();
        assert!(
            output
                .stderr
                .contains("Copied 2 files (10 bytes), skipped 3"),
            "{output:?}"
        );
        assert_eq!(tree(&cluster, target), tree(&cluster, "/src"));
        assert_eq!(cluster.cat(&format!("{target}/one/a")), b"one/a");
    }
    run(cluster.program("diff").args(["-r", "src", "out"])).ok();
}

#[test]
fn attributes_are_kept_on_request() {
    let cluster = Cluster::start(1, &[]);
    cluster.write_local("d/f", noise(5_000_000));
    howdah(
        &cluster,
        "dfs -D dfs.blocksize=2m -D dfs.replication=2 -put d /d",
    )
    .ok();
    howdah(&cluster, "dfs -chmod -R 710 /d").ok();
    howdah(&cluster, "dfs -chown -R alice:staff /d").ok();
    howdah(&cluster, "dfs -touch -t 20010203:040506 /d /d/f").ok();
    howdah(&cluster, "distcp -p /d /kept").ok();
    let attributes = |dir| {
        howdah(
            &cluster,
            &format!("dfs -stat %a,%u,%g,%r,%o,%Y {dir} {dir}/f"),
        )
        .ok()
    };
    assert_eq!(attributes("/kept"), attributes("/d"));
    assert!(cluster.cat("/kept/f") == noise(5_000_000));
}

#[test]
fn a_doubtful_copy_is_refused_before_it_starts() {
    let cluster = cluster_with_sources();
    let before = tree(&cluster, "/src");
    for (arguments, code, cause) in [
        ("/src/one /missing /src/t", 255, "/missing doesn't exist"),
        (
            "-update /src/one /src/clash /src/t",
            254,
            "would cause duplicates",
        ),
        (
            "-update -delete /src/one /src",
            255,
            "replace or delete its source",
        ),
        ("-overwrite /src /src", 255, "replace or delete its source"),
        ("/src/one /src/two/c", 255, "Target is file, Source is dir"),
        ("/src/one /src/clash /src/two/c", 255, "copied to a file"),
        ("-delete /src/one /src/t", 255, "needs -update"),
        ("-atomic /src/one /src/t", 255, "not supported"),
    ] {
        assert_eq!(
            howdah(&cluster, &format!("distcp {arguments}"))
                .fails(cause)
                .code,
            code
        );
    }
    assert_eq!(tree(&cluster, "/src"), before);
}

#[test]
fn delete_spares_a_source_under_another_name_and_what_lies_behind_a_link() {
    let cluster = cluster_with_sources();
    let before = tree(&cluster, "/src");
    let alias = cluster.status().fs.replace("127.0.0.1", "localhost");
    let local = format!("file://{}", cluster.local_dir().display());
    cluster.write_local("elsewhere/kept", "kept");
    cluster
        .sh("ln -s src/one link; mkdir out; ln -s ../elsewhere out/sub")
        .ok();
    for paths in [
        format!("{alias}/src/one /src"),
        format!("{local}/link {local}/src"),
    ] {
        howdah(&cluster, &format!("distcp -update -delete {paths}")).fails("delete its source");
    }
    assert_eq!(tree(&cluster, "/src"), before);

    howdah(
        &cluster,
        &format!("distcp -update -delete /src/one {local}/out"),
    )
    .ok();
    assert_eq!(cluster.sh("cat elsewhere/kept").ok(), "kept");
}

#[test]
fn a_copy_that_is_damaged_on_its_way_never_gets_its_name() {
    let cluster = Cluster::unstarted("cluster");
    cluster.sh("mkfifo pipe; mkdir out").ok();
    let dir = cluster.local_dir();
    let local = format!("file://{}", dir.display());
    let output = thread::scope(|scope| {
        // The source is a pipe, so the copy cannot end before the damage is done.
        scope.spawn(|| {
            let open = |name| File::options().write(true).open(dir.join(name));
            let mut source = open("pipe").unwrap();
            source.write_all(&vec![b'a'; 1 << 20]).unwrap();
            open("out/pipe._COPYING_").unwrap().write_all(b"b").unwrap();
        });
        howdah(&cluster, &format!("distcp {local}/pipe {local}/out"))
    });
    assert_eq!(output.fails("checksum mismatch").code, 25);
    assert_eq!(cluster.sh("ls -A out").ok(), "");
}
