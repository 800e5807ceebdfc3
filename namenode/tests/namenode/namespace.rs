//! The tree: Hadoop's answers, and the limits.

use namenode::Namenode;
use protocol::ErrorKind::{
    AccessDenied, AlreadyExists, InvalidArgument, Io, NotEmpty, NotFound, ParentNotDirectory,
    SafeMode,
};
use protocol::hdfs::calls::{
    Concat, Create, Delete, GetContentSummary, Mkdirs, Rename, SafeModeAction, SetSafeMode,
};

use crate::cluster::{Cluster, assert_fails, create, mkdirs, user};
use crate::writer::Writer;

#[test]
fn listings_come_in_pages_in_byte_order() {
    let mut cluster = Cluster::start(0);
    let mut names: Vec<_> = (0..2500).map(|number| number.to_string()).collect();
    names.extend(["Z", "a b", "a%2B+", "é", "\u{ff5e}", "𝄞"].map(String::from));
    for name in &names {
        cluster.mkdirs(&format!("/d/{name}")).unwrap();
    }
    names.sort();
    assert_eq!(cluster.list("/d").unwrap(), names);
    assert_eq!(cluster.status("/d").unwrap().children_num, 2506);
    cluster.put("/empty", 1, b"");
    assert_eq!(cluster.list("/empty").unwrap(), [""]);
}

#[test]
fn what_cannot_be_created_is_refused_and_changes_nothing() {
    let mut cluster = Cluster::start(1);
    cluster.put("/f", 1, b"x");
    let before = cluster.replayed();
    assert_fails(
        cluster.mkdirs("/f"),
        AlreadyExists,
        "Path is not a directory: /f",
    );
    assert_fails(
        cluster.mkdirs("/f/a/b"),
        ParentNotDirectory,
        "/f (is not a directory)",
    );
    for path in [
        "/a/../b",
        "/a/./b",
        "/a//b",
        "/a/b:c",
        "/.reserved",
        "relative",
        "",
    ] {
        assert_fails(cluster.mkdirs(path), InvalidArgument, "Invalid path name");
    }
    let long = format!("/a/{}", "é".repeat(128));
    assert_fails(
        cluster.mkdirs(&long),
        Io,
        "in directory /a is exceeded: limit=255 length=256",
    );
    assert_fails(cluster.mkdirs(&"/a".repeat(1001)), Io, "Pathname too long");
    assert_fails(
        cluster.mkdirs(&"/abcdefghi".repeat(801)),
        Io,
        "Pathname too long",
    );
    let call = Mkdirs {
        create_parent: false,
        ..mkdirs("/a/b")
    };
    assert_fails(
        cluster.call(Namenode::mkdirs, &call),
        NotFound,
        "Parent directory doesn't exist: /a",
    );
    for (call, kind, message) in [
        (
            create("/f", 1, "c"),
            AlreadyExists,
            "/f for client 127.0.0.1 already exists",
        ),
        (
            create("/user", 1, "c"),
            AlreadyExists,
            "/user already exists as a directory",
        ),
        (
            create("/a/g", 0, "c"),
            Io,
            "less than the required minimum of 1",
        ),
        (create("/a/g", 513, "c"), Io, "exceeds maximum of 512"),
        (
            Create {
                block_size: 0,
                ..create("/a/g", 1, "c")
            },
            InvalidArgument,
            "block size",
        ),
        (
            create("/a/g", 1, &"c".repeat(256)),
            InvalidArgument,
            "client name",
        ),
    ] {
        assert_fails(cluster.call(Namenode::create, &call), kind, message);
    }
    assert!(cluster.namenode.matches(&before));
    assert_eq!(cluster.status("/f/a"), None);
    cluster.mkdirs(&"/a".repeat(1000)).unwrap();
}

#[test]
fn the_old_rename_answers_false_and_moves_into_directories() {
    let mut cluster = Cluster::start(0);
    cluster.put("/a/f", 1, b"");
    cluster.put("/g", 1, b"");
    for (src, dst, expected) in [
        ("/missing", "/x", false),
        ("/", "/x", false),
        ("/g", "/a/f", false),
        ("/g", "/no/parent", false),
        ("/a", "/a/inside", false),
        ("/a", "/a", false),
        ("/g", "/g", true),
        ("/g", "/", true),
        ("/g", "/a", true),
    ] {
        let call = Rename {
            src: src.to_owned(),
            dst: dst.to_owned(),
        };
        assert_eq!(
            cluster.call(Namenode::rename, &call).unwrap().result,
            expected,
            "{src} to {dst}"
        );
    }
    assert_eq!(cluster.list("/a").unwrap(), ["f", "g"]);
}

#[test]
fn the_new_rename_says_why_not() {
    let mut cluster = Cluster::start(1);
    cluster.put("/a/f", 1, b"old");
    cluster.put("/b/g", 1, b"new");
    assert_fails(
        cluster.rename("/x", "/y", true),
        NotFound,
        "rename source /x is not found.",
    );
    assert_fails(
        cluster.rename("/a", "/x/y", true),
        NotFound,
        "parent /x not found.",
    );
    assert_fails(cluster.rename("/a", "/a/b", true), Io, "under source /a");
    assert_fails(
        cluster.rename("/a", "/a", true),
        AlreadyExists,
        "are the same",
    );
    assert_fails(
        cluster.rename("/a", "/b", false),
        AlreadyExists,
        "/b already exists",
    );
    assert_fails(cluster.rename("/a", "/b", true), Io, "is not empty");
    assert_fails(
        cluster.rename("/a/f", "/a", true),
        Io,
        "must both be directories",
    );
    cluster.rename("/b/g", "/a/f", true).unwrap();
    cluster.settle();
    assert_eq!(
        (cluster.cat("/a/f"), cluster.replica_counts()),
        (b"new".to_vec(), vec![1])
    );
}

#[test]
fn a_repeated_call_is_answered_as_before_even_after_a_restart() {
    let mut cluster = Cluster::start(0);
    let call = create("/d/f", 1, "client");
    let created = cluster.call(Namenode::create, &call).unwrap();
    cluster.restart_namenode();
    assert_eq!(cluster.repeat(Namenode::create, &call), Ok(created));

    let mut call = Delete {
        src: "/d".to_owned(),
        recursive: false,
    };
    assert_fails(
        cluster.call(Namenode::delete, &call),
        NotEmpty,
        "/d is non empty",
    );
    call.recursive = true;
    assert!(cluster.call(Namenode::delete, &call).unwrap().result);
    cluster.restart_namenode();
    assert!(cluster.repeat(Namenode::delete, &call).unwrap().result);
    assert!(!cluster.call(Namenode::delete, &call).unwrap().result);
}

#[test]
fn concat_joins_files_in_the_order_given() {
    let mut cluster = Cluster::start(1);
    for (path, bytes) in [
        ("/d/c", "the third"),
        ("/d/b", "2, "),
        ("/d/a", "the first, "),
        ("/d/empty", ""),
        ("/far", "x"),
    ] {
        cluster.put(path, 2, bytes.as_bytes());
    }
    let mut concat = |sources: &[&str]| {
        let srcs = sources.iter().map(|&path| path.to_owned()).collect();
        cluster.call(
            Namenode::concat,
            &Concat {
                trg: "/d/a".to_owned(),
                srcs,
            },
        )
    };
    assert_fails(concat(&["/d/b", "/d/b"]), InvalidArgument, "are the same");
    assert_fails(
        concat(&["/d/b", "/d/a"]),
        InvalidArgument,
        "same with the target",
    );
    assert_fails(concat(&["/d/empty"]), InvalidArgument, "empty");
    assert_fails(
        concat(&["/far"]),
        InvalidArgument,
        "not in the same directory",
    );
    concat(&["/d/b", "/d/c"]).unwrap();
    assert_eq!(cluster.cat("/d/a"), b"the first, 2, the third");
    let summary = cluster
        .call(
            Namenode::get_content_summary,
            &GetContentSummary {
                path: "/d".to_owned(),
            },
        )
        .unwrap()
        .summary;
    assert_eq!(
        (
            summary.directory_count,
            summary.file_count,
            summary.length,
            summary.space_consumed
        ),
        (1, 2, 23, 46)
    );
}

#[test]
fn a_file_is_found_by_its_id_after_a_rename() {
    let mut cluster = Cluster::start(1);
    cluster.put("/f", 1, b"kept");
    let by_id = format!(
        "/.reserved/.inodes/{}",
        cluster.status("/f").unwrap().file_id
    );
    cluster.rename("/f", "/g", false).unwrap();
    assert_eq!(cluster.cat(&by_id), b"kept");
    cluster.delete("/g").unwrap();
    assert_eq!(cluster.status(&by_id), None);
}

#[test]
fn in_safe_mode_files_are_read_and_nothing_changes() {
    let mut cluster = Cluster::start(1);
    cluster.put("/f", 1, b"kept");
    let mut writer = Writer::create(&mut cluster, "/open", 1).unwrap();
    let set = |cluster: &mut Cluster, action: SafeModeAction| {
        let call = SetSafeMode {
            action: action as i32,
            checked: false,
        };
        cluster
            .call(Namenode::set_safe_mode, &call)
            .map(|outcome| outcome.result)
    };
    assert_eq!(set(&mut cluster, SafeModeAction::Enter), Ok(true));
    assert_fails(
        cluster.mkdirs("/d"),
        SafeMode,
        "Cannot create directory /d. Name node is in safe mode.",
    );
    assert_fails(cluster.delete("/f"), SafeMode, "Cannot delete /f.");
    assert_fails(writer.write(&mut cluster, b"x"), SafeMode, "safe mode");
    assert_eq!(cluster.cat("/f"), b"kept");
    cluster.user = user("eve", &[]);
    assert_fails(
        set(&mut cluster, SafeModeAction::Leave),
        AccessDenied,
        "Superuser privilege",
    );
    assert_eq!(set(&mut cluster, SafeModeAction::Get), Ok(true));
    cluster.user = user("owner", &[]);
    assert_eq!(set(&mut cluster, SafeModeAction::Leave), Ok(false));
    writer.write(&mut cluster, b"x").unwrap();
}
