//! The trash. Its paths hold the time, so `commands.txt` cannot compare them.

use crate::common::{Cluster, wait_until};
use crate::{howdah, tree};

#[test]
fn deleted_files_wait_in_the_trash_until_expunged() {
    let cluster = Cluster::start(1, &["fs.trash.interval=60"]);
    for content in ["first", "second"] {
        cluster.put("/f", content);
        let output = howdah(&cluster, "dfs -rm /f");
        assert!(
            output.ok().is_empty() && output.stderr.contains("/.Trash/Current/f"),
            "{output:?}"
        );
    }
    assert_eq!(cluster.cat(".Trash/Current/f*"), b"firstsecond");
    assert_eq!(
        howdah(&cluster, "dfs -stat %a .Trash .Trash/Current").ok(),
        "700\n700\n"
    );

    // A deleted file now stands where this one's parent would go.
    howdah(&cluster, "dfs -mkdir /f").ok();
    cluster.put("/f/inner", "inner");
    howdah(&cluster, "dfs -rm /f/inner").ok();
    assert_eq!(cluster.cat(".Trash/Current/f*/inner"), b"inner");
    howdah(&cluster, "dfs -rm -r /user").fails("contains the trash");
    assert_eq!(
        howdah(&cluster, "dfs -rm -r -skipTrash /f").ok(),
        "Deleted /f\n"
    );
    assert_eq!(
        howdah(&cluster, "dfs -rm .Trash/Current/f").ok(),
        "Deleted .Trash/Current/f\n"
    );

    howdah(
        &cluster,
        "dfs -mkdir .Trash/010203040506 .Trash/not-a-checkpoint",
    )
    .ok();
    for _ in 0..2 {
        howdah(&cluster, "dfs -expunge").ok();
    }
    let left = tree(&cluster, ".Trash");
    assert!(
        !left.contains("Current") && !left.contains("010203040506"),
        "{left}"
    );
    assert_eq!(cluster.cat(".Trash/[0-9]*/f*/inner"), b"inner");
    howdah(&cluster, "dfs -expunge -immediate").ok();
    assert_eq!(tree(&cluster, ".Trash"), "not-a-checkpoint");
}

#[test]
fn the_namenode_expunges_every_users_trash_on_a_timer() {
    let settings = ["fs.trash.interval=60", "fs.trash.checkpoint.interval=0.01"];
    let cluster = Cluster::start(1, &settings);
    cluster.put("/recent", "recent");
    howdah(&cluster, "dfs -rm /recent").ok();
    howdah(&cluster, "dfs -mkdir -p /user/ada/.Trash/010203040506").ok();
    wait_until(
        "the old checkpoint has gone, and there is a new one",
        || {
            tree(&cluster, "/user/ada/.Trash").is_empty()
                && howdah(&cluster, "dfs -cat .Trash/[0-9]*/recent").stdout == b"recent"
        },
    );
}
