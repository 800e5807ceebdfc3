use rustix::process::Signal;

use crate::Site;

#[test]
fn the_page_lists_nodes_and_jobs_and_a_jobs_name_stays_text() {
    let site = Site::start(2);
    let page = site.page();
    for text in [
        "The cluster is healthy",
        "node1",
        "node2",
        "No job has run yet",
    ] {
        assert!(page.contains(text), "no {text:?} in {page}");
    }

    site.cluster.put("in", "words\n");
    let name = "mapreduce.job.name=<script>alert(1)</script>";
    site.cluster
        .howdah(["jar", "examples", "wordcount", "-D", name, "in", "out"])
        .ok();
    let page = site.page();
    assert!(
        page.contains("Succeeded") && page.contains("alert(1)"),
        "{page}"
    );
    assert!(!page.contains("<script"), "{page}");
}

#[test]
fn the_page_loads_and_says_which_daemon_is_dead_or_hung() {
    let site = Site::start(1);
    site.cluster.daemons("namenode")[0].kill();
    let page = site.page();
    assert!(
        page.contains("The namenode is down") && page.contains("node1"),
        "{page}"
    );
    assert!(!page.contains("healthy") && !page.contains("The jobtracker is down"));

    let jobtracker = site.cluster.daemons("jobtracker")[0].process();
    jobtracker.signal(Signal::STOP).unwrap();
    assert!(site.page().contains("The jobtracker is down"));
    jobtracker.signal(Signal::CONT).unwrap();
}
