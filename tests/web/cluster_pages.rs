//! The overview, the nodes, `/metrics` and `/healthz`.

use rustix::process::Signal;
use serde_json::json;

use crate::Site;
use crate::common::{HOWDAH, wait_until};

#[test]
fn a_new_cluster_shows_commands_that_work_and_then_their_throughput() {
    let site = Site::start(2);
    // Rates start from a sample that has seen every daemon.
    wait_until("there is a sample", || {
        site.data("/overview")["throughput"] != json!([])
    });
    let page = site.shows("GET /", 200, &["The cluster is healthy."]);
    site.shows("GET /healthz", 200, &["ok"]);
    let commands = page.split(r#"<pre class="commands">"#).nth(1).unwrap();
    let commands = commands.split("</pre>").next().unwrap();
    let script = commands.replace("<span>", "").replace("</span>", "");
    let counts = site.cluster.sh(&script.replace("howdah", HOWDAH)).ok();
    assert_eq!(counts, "be\t2\nnot\t1\nor\t1\nto\t2\n");
    assert!(!site.visit("GET /").1.contains("Run your first job"));

    wait_until("the charts show that job", || {
        let samples = site.data("/overview")["throughput"].clone();
        let shows = |rate: &str| samples.as_array().unwrap().iter().any(|it| it[rate] != 0);
        shows("written_bytes_per_second") && shows("mapped_records_per_second")
    });
    let metrics = [
        "howdah_up{role=\"namenode\"} 1\n",
        "howdah_missing_blocks 0\n",
        "howdah_jobs{state=\"failed\"} 0\n",
        "# TYPE howdah_datanode_written_bytes counter\n",
        "howdah_datanode_written_bytes_total{node=\"node2\"} ",
        "howdah_disk_healthy{node=\"node1\",disk=\"/",
        "# EOF\n",
    ];
    site.shows("GET /metrics", 200, &metrics);
}

#[test]
fn the_overview_loads_and_says_which_master_is_dead_or_hung() {
    let site = Site::start(1);
    site.cluster.howdah(["dfsadmin", "-safemode", "enter"]).ok();
    site.shows("GET /", 200, &["safe mode"]);
    site.shows("GET /healthz", 503, &["not ready"]);

    site.cluster.daemons("namenode")[0].kill();
    let page = site.shows("GET /", 200, &["The namenode is down"]);
    assert!(!page.contains("healthy") && !page.contains("jobtracker is down"));
    site.shows("GET /nodes", 200, &["The namenode is down", "node1"]);
    site.shows("GET /files", 503, &["The namenode is out of reach"]);
    site.shows("GET /healthz", 503, &["not ready"]);
    site.shows("GET /metrics", 200, &["howdah_up{role=\"namenode\"} 0\n"]);

    let jobtracker = site.cluster.daemons("jobtracker")[0].process();
    jobtracker.signal(Signal::STOP).unwrap();
    site.shows("GET /", 200, &["The jobtracker is down"]);
    jobtracker.signal(Signal::CONT).unwrap();
}

#[test]
fn a_cluster_whose_disks_are_all_full_is_not_ready() {
    let site = Site::start_with(1, &["dfs.datanode.du.reserved=1p"]);
    site.shows("GET /healthz", 503, &["not ready"]);
    let health = &site.data("/overview")["health"];
    assert_eq!(health["level"], "bad", "{health}");
    site.shows("GET /", 200, &["No disk takes new", "of node1 is full"]);
}

#[test]
fn a_node_that_leaves_is_drained_and_then_no_cause_for_alarm() {
    let site = Site::start_with(3, &["dfs.replication=2"]);
    site.cluster.put("/f", vec![7; 6 << 20]);
    site.cluster
        .howdah(["dfsadmin", "-decommission", "node1"])
        .ok();
    let node = || site.data("/nodes")["nodes"][0].clone();
    wait_until("it has left", || node()["state"] == "decommissioned");
    assert_eq!(node()["datanode"]["disks"][0]["state"], "healthy");
    site.shows("GET /nodes", 200, &["Decommissioned", "safe to stop"]);
    wait_until("all is well", || {
        site.data("/nodes")["health"]["problems"] == json!([])
    });
}

#[test]
fn lost_blocks_are_shown_with_their_cause() {
    let site = Site::start_with(3, &["howdah.datanode.dead-after-sec=7"]);
    let put = "seq 1000000 > f; for n in 1 2; do hdfs dfs -D dfs.replication=$n -put f /$n; done";
    site.cluster.sh(put).ok();
    let holder = |file: &str| {
        site.data(file)["blocks"][0]["nodes"][0]
            .as_str()
            .map(str::to_owned)
    };
    let node = holder("/files/1");
    let datanodes = site.cluster.daemons("datanode");
    datanodes.iter().find(|it| it.node == node).unwrap().kill();
    wait_until("the block is lost", || holder("/files/1").is_none());
    let cause = format!(
        "no live replica while the datanode of {} is dead",
        node.unwrap()
    );
    site.shows("GET /", 200, &[&cause]);
    site.shows("GET /files/1", 200, &["Part of this file cannot be read"]);
    assert!(!site.visit("GET /files/2").1.contains("cannot be read"));
    wait_until("repair is over", || {
        site.data("/nodes")["storage"]["under_replicated_blocks"] == 0
    });
}

#[test]
fn an_unknown_address_gets_a_way_out() {
    let site = Site::start(1);
    site.send("PUT /a/b/file?op=CREATE", "");
    site.shows(
        "GET /dfshealth.html",
        404,
        &["no page at /dfshealth.html", "href=\"/jobs\""],
    );
    site.shows(
        "GET /files/a/b/c/d",
        404,
        &["/a/b/c/d does not", "href=\"/files/a/b\""],
    );
    site.shows("GET /files/a/b/file/x", 404, &[]);
    site.shows("GET /jobs/job_1_0001", 404, &["There is no job_1_0001"]);
    site.shows("GET /jobs/%3Cb%3E", 404, &["is not a job id"]);
    site.shows(
        "GET /api/v1/nothing",
        404,
        &[r#"{"error":{"kind":"NotFound""#],
    );
    site.shows("GET /jobs?state=odd", 400, &["one of running, succeeded"]);
    site.shows("GET /jobs?page=-1", 400, &["page"]);
    site.shows("GET /files/%ff", 400, &["UTF-8"]);
    site.shows("GET /api/v1/files/%ff", 400, &[r#"{"error":"#]);
    site.shows("GET /jobs/", 200, &[]);
    site.shows("GET /jobs?page=18446744073709551615", 200, &[]);
}
