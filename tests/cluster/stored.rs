//! Clusters that earlier releases wrote, which `stored/keep` has archived.

use std::fs;
use std::path::PathBuf;

use crate::common::Cluster;

fn archives() -> Vec<PathBuf> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/stored"));
    let mut archives: Vec<_> = folder.unwrap().map(|it| it.unwrap().path()).collect();
    archives.retain(|path| path.extension().is_some_and(|it| it == "gz"));
    assert!(!archives.is_empty());
    archives
}

#[test]
fn every_released_cluster_opens_whole_with_its_sled_or_without() {
    for archive in archives() {
        for keeps_sled in [true, false] {
            let cluster = Cluster::unstarted("local/cluster");
            let mut tar = cluster.program("tar");
            assert!(tar.arg("-xf").arg(&archive).status().unwrap().success());
            if !keeps_sled {
                fs::remove_dir_all(cluster.dir().join("namenode/sled")).unwrap();
            }
            cluster.howdah(["start", "--free-ports"]).ok();
            let shown = fs::read_to_string(cluster.local_dir().join("shown")).unwrap();
            assert_eq!(cluster.sh("./show").ok(), shown, "{}", archive.display());
            cluster.put("/new", "written after the upgrade");
            cluster.restart();
            assert_eq!(cluster.sh("./show").ok(), shown);
            assert!(cluster.howdah(["fsck"]).ok().contains("is HEALTHY"));
        }
    }
}
