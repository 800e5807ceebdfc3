//! Jobs, and the clients that wait for them, outlive the jobtracker and the namenode.

use std::fs;

use client::jobs::JobClient;
use protocol::jobs::{AttemptState, JobState, Wait};
use rustix::process::Signal;

use crate::common::{Cluster, HOWDAH, wait_until};
use crate::harness::{Background, Gate, assert_ends, job, names, small_cluster};

fn wait_for_log(cluster: &Cluster, role: &str, words: &str) {
    wait_until(&format!("the {role} is {words}"), || {
        let logs = fs::read_dir(cluster.dir().join("logs")).unwrap().flatten();
        logs.filter(|log| log.file_name().to_string_lossy().contains(role))
            .any(|log| fs::read_to_string(log.path()).unwrap().contains(words))
    });
}

fn staging_folders(cluster: &Cluster) -> Vec<String> {
    let mut names = names(cluster, "/");
    names.retain(|name| name.starts_with('_'));
    names
}

/// A job whose one task has succeeded, and whose publication safe mode holds up.
fn stuck_publishing(cluster: &Cluster, more: &[&str]) -> Background {
    let gate = Gate::new(cluster, "gate");
    let args = [more, &["-mapper", "cat", "-reducer", &gate.command]].concat();
    let running = Background::start(cluster, &job("/out", &args));
    gate.arrival("r_000000_0");
    let [jobtracker, tasktracker] =
        ["jobtracker", "tasktracker"].map(|role| cluster.daemons(role).remove(0));
    let entries = || {
        let dir = tasktracker.dir.join(format!("jobs/{}", running.id));
        let names = fs::read_dir(dir)
            .unwrap()
            .flatten()
            .map(|it| it.file_name());
        names
            .filter(|it| it.to_string_lossy().contains("_r_"))
            .count()
    };
    assert!(entries() > 0);
    let jobtracker = jobtracker.process();
    jobtracker.signal(Signal::STOP).unwrap();
    gate.open();
    wait_until("the reducer has ended", || entries() == 0);
    cluster.howdah(["dfsadmin", "-safemode", "enter"]).ok();
    jobtracker.signal(Signal::CONT).unwrap();
    wait_for_log(cluster, "jobtracker", "waiting for the namenode");
    running
}

fn assert_succeeds(cluster: &Cluster, running: Background) -> String {
    let output = running.finish();
    output.ok();
    assert_eq!(cluster.cat("/out/part-*"), b"a\t\nb\t\n");
    assert!(staging_folders(cluster).is_empty());
    assert!(output.stderr.contains("\t\tMap input records=2\n"));
    output.stderr
}

#[test]
fn a_job_and_its_client_outlive_the_jobtracker_and_then_every_daemon() {
    let (cluster, jobs) = small_cluster(1);
    let gate = Gate::new(&cluster, "gate");
    let args = ["-mapper", "cat", "-reducer", &gate.command];
    let running = Background::start(&cluster, &job("/out", &args));
    let (id, first) = (running.id, gate.arrival("r_000000_0"));
    let submitted_ms = jobs.status(id).unwrap().submitted_ms;
    cluster.daemons("jobtracker")[0].kill();
    cluster.howdah(["start"]).ok();
    assert_ends(&first);
    gate.arrival("r_000000_1000");
    cluster.restart();
    gate.open();

    let stderr = assert_succeeds(&cluster, running);
    assert!(stderr.contains("The jobtracker restarted"), "{stderr}");
    assert_eq!(jobs.status(id).unwrap().submitted_ms, submitted_ms);
    let attempts = jobs.details(id).unwrap().attempts;
    assert!(attempts.iter().all(|it| it.id.number >= 2000));
}

#[test]
fn tasks_wait_for_the_namenode_without_using_up_their_attempts() {
    let (cluster, jobs) = small_cluster(1);
    let gate = Gate::new(&cluster, "gate");
    let once = "mapreduce.reduce.maxattempts=1";
    let args = ["-mapper", "cat", "-reducer", &gate.command, "-D", once];
    let running = Background::start(&cluster, &job("/out", &args));
    let id = running.id;
    gate.arrival("r_000000_0");
    cluster.daemons("namenode")[0].kill();
    gate.open();
    wait_for_log(&cluster, "tasktracker", "waiting for the namenode");
    cluster.howdah(["start"]).ok();

    assert_succeeds(&cluster, running);
    let interrupted = jobs.details(id).unwrap().attempts.remove(2);
    assert_eq!(interrupted.state, AttemptState::Killed);
    assert!(interrupted.message.starts_with("the namenode was down"));
}

#[test]
fn publishing_waits_for_the_namenode() {
    let (cluster, _) = small_cluster(1);
    let running = stuck_publishing(&cluster, &[]);
    cluster.daemons("namenode")[0].kill();
    cluster.howdah(["start"]).ok();
    cluster.howdah(["dfsadmin", "-safemode", "leave"]).ok();
    assert_succeeds(&cluster, running);
}

#[test]
fn a_job_that_waits_to_publish_says_so_and_can_be_killed() {
    let (cluster, jobs) = small_cluster(1);
    let running = stuck_publishing(&cluster, &[]);
    cluster.daemons("namenode")[0].kill();
    let waiting = jobs.status(running.id).unwrap().waiting;
    assert_eq!(waiting, Some(Wait::Namenode));
    assert_eq!(jobs.kill(running.id).unwrap().state, JobState::Killed);
    running.finish().fails("KILLED");
    cluster.howdah(["start"]).ok();
    wait_until("nothing is left", || staging_folders(&cluster).is_empty());
    assert!(!names(&cluster, "/").contains(&"out".to_owned()));
}

#[test]
fn a_job_waits_to_publish_only_so_long() {
    let (cluster, _) = small_cluster(1);
    let running = stuck_publishing(&cluster, &["-D", "howdah.job.outage.wait.ms=300"]);
    running.finish().fails("waited 300ms to publish the output");
    cluster.howdah(["dfsadmin", "-safemode", "leave"]).ok();
    wait_until("nothing is left", || staging_folders(&cluster).is_empty());
    assert!(!names(&cluster, "/").contains(&"out".to_owned()));
}

#[test]
fn a_crash_just_before_or_after_publishing_loses_nothing_and_reruns_nothing() {
    for is_published in [false, true] {
        let (cluster, jobs) = small_cluster(1);
        let running = stuck_publishing(&cluster, &[]);
        let id = running.id;
        cluster.daemons("jobtracker")[0].kill();
        cluster.howdah(["dfsadmin", "-safemode", "leave"]).ok();
        if is_published {
            let winner = format!("/_temporary_{id}/attempt_*_r_000000_0");
            cluster.howdah(["dfs", "-mv", &winner, "/out"]).ok();
            cluster.howdah(["dfs", "-touchz", "/out/_SUCCESS"]).ok();
        }
        cluster.howdah(["start"]).ok();

        assert_succeeds(&cluster, running);
        assert_eq!(names(&cluster, "/out"), ["_SUCCESS", "part-00000"]);
        let attempts = jobs.details(id).unwrap().attempts;
        assert!(attempts.iter().all(|it| it.id.number == 0));
    }
}

#[test]
fn a_job_killed_while_the_namenode_is_down_stays_killed_and_is_cleared_up() {
    let (cluster, _) = small_cluster(1);
    let gate = Gate::new(&cluster, "gate");
    let running = Background::start(&cluster, &job("/out", &["-mapper", &gate.command]));
    let id = running.id;
    gate.arrival("m_000000_0");
    cluster.daemons("namenode")[0].kill();
    cluster.howdah(["job", "-kill", &id.to_string()]).ok();
    running.finish().fails("KILLED");
    cluster.restart();

    let jobs = JobClient::new(&cluster.settings()).unwrap();
    assert_eq!(jobs.status(id).unwrap().state, JobState::Killed);
    wait_until("nothing is left", || staging_folders(&cluster).is_empty());
}

#[test]
fn a_node_that_was_given_up_cannot_change_the_output_or_leave_a_staging_folder() {
    for is_killed in [false, true] {
        let (cluster, jobs) = small_cluster(2);
        let gate = Gate::new(&cluster, "gate");
        // Its token ends with the job, but on the cluster's own hosts a task can do without.
        let script = format!(
            r#"case $mapreduce_task_attempt_id in *_0) ;; *) exec cat;; esac
            unset HADOOP_TOKEN_FILE_LOCATION
            {}; '{HOWDAH}' dfs -fs "$fs_defaultFS" -mkdir -p "$mapreduce_task_output_dir/late""#,
            gate.command
        );
        cluster.write_local("r.sh", script);
        let args = ["-files", "r.sh", "-mapper", "cat", "-reducer", "sh r.sh"];
        let running = Background::start(&cluster, &job("/out", &args));
        gate.arrival("r_000000_0");
        let reducer = jobs.details(running.id).unwrap().attempts.pop().unwrap();
        let mut trackers = cluster.daemons("tasktracker").into_iter();
        let frozen = trackers.find(|it| it.node.as_deref() == Some(&reducer.node));
        let frozen = frozen.unwrap();
        frozen.process().signal(Signal::STOP).unwrap();
        // A new jobtracker gives the node up at once.
        cluster.daemons("jobtracker")[0].kill();
        cluster.howdah(["start"]).ok();
        assert_succeeds(&cluster, running);

        gate.open();
        wait_until("the old attempt has written", || {
            cluster.howdah(["dfs", "-ls", "/_temporary_*/*/late"]).code == 0
        });
        if is_killed {
            frozen.kill();
            cluster.howdah(["start"]).ok();
        } else {
            frozen.process().signal(Signal::CONT).unwrap();
        }
        wait_until("nothing is left", || staging_folders(&cluster).is_empty());
        assert_eq!(names(&cluster, "/out"), ["_SUCCESS", "part-00000"]);
        assert_eq!(cluster.cat("/out/part-*"), b"a\t\nb\t\n");
    }
}
