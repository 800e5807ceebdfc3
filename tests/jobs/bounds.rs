//! What jobs leave on disk is bounded, and cleaned away.

use std::fs;
use std::path::Path;

use crate::common::wait_until;
use crate::harness::{small_cluster, stream};

const MIB: u64 = 1 << 20;

fn count_entries(dir: &Path) -> usize {
    fs::read_dir(dir).unwrap().count()
}

#[test]
fn an_ended_job_leaves_only_the_end_of_its_logs() {
    let (cluster, jobs) = small_cluster(1);
    let litter = "mkdir -p d/e; echo x > d/e/f; chmod 0 d/e d";
    let script =
        format!("{litter}; yes $(seq 500) | head -n 1500 >&2; echo last >&2; cat; exit $1");
    cluster.write_local("m.sh", script);
    let dir = cluster.daemons("tasktracker").remove(0).dir;
    for (output, status) in [("/good", 0), ("/bad", 1)] {
        let (mapper, once) = (format!("sh m.sh {status}"), "mapreduce.map.maxattempts=1");
        let args = ["-D", once, "-files", "m.sh", "-mapper", &mapper];
        assert_eq!(stream(&cluster, output, &args).code.min(1), status);
        wait_until("the scratch space is empty", || {
            count_entries(&dir.join("jobs")) == 0
        });

        let job = jobs.list().unwrap()[0].id;
        let attempt = jobs.details(job).unwrap().attempts.remove(0);
        let log = dir.join(format!("logs/{job}/{}/stderr", attempt.id));
        wait_until("the log is cut", || log.metadata().unwrap().len() <= MIB);
        assert!(jobs.logs(&attempt).unwrap().stderr.ends_with("500\nlast\n"));
    }
}

#[test]
fn a_tasktracker_keeps_the_logs_of_a_thousand_jobs() {
    let (cluster, _) = small_cluster(1);
    let logs = cluster.daemons("tasktracker").remove(0).dir.join("logs");
    for number in 0..1010 {
        fs::create_dir(logs.join(format!("job_1_{number:04}"))).unwrap();
    }
    cluster.restart();
    wait_until("the oldest logs go", || count_entries(&logs) == 1000);
}
