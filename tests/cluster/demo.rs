use crate::common::{Cluster, run};

fn top_words(printed: &str) -> Vec<(u64, &str)> {
    let pairs = printed
        .lines()
        .filter_map(|line| line.trim_start().split_once("  "));
    pairs
        .filter_map(|(count, word)| Some((count.parse().ok()?, word)))
        .collect()
}

#[test]
fn the_demo_counts_its_own_text_twice_in_a_row() {
    let cluster = Cluster::start(3, &[]);
    let (first, second) = (cluster.howdah(["demo"]).ok(), cluster.howdah(["demo"]).ok());
    assert!(first.contains(&cluster.status().http));
    assert_eq!(top_words(&first), top_words(&second));

    let text = String::from_utf8(cluster.cat("howdah-demo/in/*")).unwrap();
    assert_eq!(top_words(&first).len(), 10);
    for (count, word) in top_words(&first) {
        assert_eq!(
            text.split_ascii_whitespace()
                .filter(|&other| other == word)
                .count() as u64,
            count
        );
    }
}

#[test]
fn the_demo_counts_every_file_it_is_given_on_the_local_cluster() {
    let cluster = Cluster::start(1, &[]);
    cluster.write_local("_a: [1].txt", "x y\n");
    cluster.write_local("one/same", "x z\n");
    cluster.write_local("two/same", "x y\n");
    let mut demo = cluster.command(["demo", "_a: [1].txt", "one", "two/same"]);
    let printed = run(demo.env("HADOOP_CONF_DIR", cluster.local_dir())).ok();
    assert_eq!(top_words(&printed), [(3, "x"), (2, "y"), (1, "z")]);
}

#[test]
fn the_demo_starts_nothing_for_a_missing_file() {
    let cluster = Cluster::unstarted("cluster");
    cluster
        .howdah(["demo", "absent.txt"])
        .fails("absent.txt: No such file");
    assert!(!cluster.dir().exists());
}
