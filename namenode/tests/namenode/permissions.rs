//! Owners, groups and modes.

use namenode::Namenode;
use protocol::ErrorKind::{AccessDenied, Io};
use protocol::Result;
use protocol::hdfs::calls::{GetListing, SetOwner, SetPermission};
use protocol::hdfs::{Access, FsPermission};

use crate::cluster::{Cluster, assert_fails, user};
use crate::writer::Writer;

fn chmod(cluster: &mut Cluster, path: &str, perm: u32) -> Result<()> {
    let call = SetPermission {
        src: path.to_owned(),
        permission: FsPermission { perm },
    };
    cluster.call(Namenode::set_permission, &call).map(drop)
}

fn chown(
    cluster: &mut Cluster,
    path: &str,
    owner: Option<&str>,
    group: Option<&str>,
) -> Result<()> {
    let call = SetOwner {
        src: path.to_owned(),
        username: owner.map(String::from),
        groupname: group.map(String::from),
    };
    cluster.call(Namenode::set_owner, &call).map(drop)
}

#[test]
fn everyone_has_a_home_and_no_other() {
    let mut cluster = Cluster::start(1);
    assert_eq!(cluster.list("/user").unwrap(), ["owner"]);
    cluster.user = user("alice", &[]);
    cluster.put("/user/alice/f", 1, b"mine");
    assert_eq!(cluster.status("/user/alice").unwrap().owner, "alice");
    let message =
        r#"Permission denied: user=alice, access=WRITE, inode="/user":owner:supergroup:drwxr-xr-x"#;
    assert_fails(cluster.mkdirs("/user/bob"), AccessDenied, message);
    assert_fails(
        cluster.mkdirs("/user/owner/x"),
        AccessDenied,
        "access=WRITE",
    );
}

#[test]
fn a_private_file_yields_no_token_by_any_route() {
    let mut cluster = Cluster::start(1);
    cluster.put("/open/private", 1, b"secret");
    cluster.put("/open/public", 1, b"news");
    cluster.put("/shut/f", 1, b"secret");
    chmod(&mut cluster, "/open/private", 0o600).unwrap();
    chmod(&mut cluster, "/shut", 0o700).unwrap();
    let by_id = format!(
        "/.reserved/.inodes/{}",
        cluster.status("/shut/f").unwrap().file_id
    );

    cluster.user = user("eve", &[]);
    assert_fails(
        cluster.blocks("/open/private"),
        AccessDenied,
        "access=READ,",
    );
    assert_fails(cluster.blocks("/shut/f"), AccessDenied, "access=EXECUTE");
    assert_fails(cluster.blocks(&by_id), AccessDenied, "access=EXECUTE");
    assert_fails(cluster.list("/shut"), AccessDenied, "access=READ_EXECUTE");
    assert_fails(
        Writer::append(&mut cluster, "/open/public"),
        AccessDenied,
        "access=WRITE",
    );
    let call = GetListing {
        src: "/open".to_owned(),
        need_location: true,
        ..GetListing::default()
    };
    let entries = cluster
        .call(Namenode::get_listing, &call)
        .unwrap()
        .dir_list
        .unwrap()
        .partial_listing;
    let allowed = entries.into_iter().map(|entry| {
        let block = entry.locations.unwrap().blocks.remove(0);
        let allows = |access| {
            cluster
                .tokens
                .verify(
                    &block.block_token,
                    block.b.block_id,
                    access,
                    cluster.now.unix_ms,
                )
                .is_ok()
        };
        (allows(Access::Read), allows(Access::Write))
    });
    assert_eq!(allowed.collect::<Vec<_>>(), [(false, false), (true, false)]);
}

#[test]
fn a_lease_is_of_no_use_to_another_user() {
    let mut cluster = Cluster::start(1);
    let mut writer = Writer::create(&mut cluster, "/f", 1).unwrap();
    cluster.user = user("eve", &[]);
    assert_fails(
        writer.write(&mut cluster, b"x"),
        Io,
        "is not the lease owner",
    );
}

#[test]
fn the_first_class_that_fits_decides() {
    let mut cluster = Cluster::start(1);
    cluster.put("/f", 1, b"x");
    chown(&mut cluster, "/f", Some("alice"), Some("staff")).unwrap();
    chmod(&mut cluster, "/f", 0o040).unwrap();
    for (name, group, may_read) in [
        ("alice", "staff", false),
        ("bob", "staff", true),
        ("eve", "guests", false),
        ("ops", "supergroup", true),
    ] {
        cluster.user = user(name, &[group]);
        assert_eq!(cluster.blocks("/f").is_ok(), may_read, "{name}");
    }
    cluster.user = user("bob", &["staff"]);
    assert_fails(
        chmod(&mut cluster, "/f", 0o777),
        AccessDenied,
        "user=bob is not the owner of inode=/f",
    );
    cluster.user = user("alice", &["wheel"]);
    assert_fails(
        chown(&mut cluster, "/f", Some("bob"), None),
        AccessDenied,
        "cannot change owner",
    );
    assert_fails(
        chown(&mut cluster, "/f", None, Some("adm")),
        AccessDenied,
        "does not belong to adm",
    );
    chown(&mut cluster, "/f", None, Some("wheel")).unwrap();
    assert_eq!(cluster.status("/f").unwrap().group, "wheel");
}

#[test]
fn only_its_owner_takes_a_file_from_a_sticky_directory() {
    let mut cluster = Cluster::start(0);
    cluster.mkdirs("/tmp").unwrap();
    chmod(&mut cluster, "/tmp", 0o1777).unwrap();
    cluster.user = user("alice", &[]);
    cluster.put("/tmp/a", 1, b"");
    cluster.user = user("bob", &[]);
    cluster.put("/tmp/b", 1, b"");
    let message = r#"sticky bit: user=bob, path="/tmp/a":alice:supergroup:-rw-r--r--, parent="/tmp":owner:supergroup:drwxrwxrwt"#;
    assert_fails(cluster.delete("/tmp/a"), AccessDenied, message);
    assert_fails(
        cluster.rename("/tmp/a", "/tmp/c", false),
        AccessDenied,
        message,
    );
    assert_fails(
        cluster.rename("/tmp/b", "/tmp/a", true),
        AccessDenied,
        message,
    );
    assert_eq!(cluster.delete("/tmp/b"), Ok(true));
}

#[test]
fn a_recursive_delete_needs_rights_all_the_way_down() {
    let mut cluster = Cluster::start(0);
    cluster.user = user("alice", &[]);
    cluster.put("/user/alice/d/locked/f", 1, b"");
    chmod(&mut cluster, "/user/alice/d/locked", 0o500).unwrap();
    assert_fails(cluster.delete("/user/alice/d"), AccessDenied, "access=ALL");
    chmod(&mut cluster, "/user/alice/d/locked", 0o700).unwrap();
    assert_eq!(cluster.delete("/user/alice/d"), Ok(true));
}
