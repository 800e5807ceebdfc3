//! Jobs give the right answer, or a clear failure, when processes die.

use std::fs;

use protocol::jobs::AttemptState;
use rustix::process::Signal;

use crate::common::wait_until;
use crate::harness::{Background, Gate, assert_ends, job, small_cluster};

#[test]
fn a_killed_worker_is_named_and_its_task_retried() {
    let (cluster, _) = small_cluster(1);
    let gate = Gate::new(&cluster, "gate");
    let running = Background::start(&cluster, &job("/out", &["-mapper", &gate.command]));
    let [worker, script, stray] = gate.arrival("m_000000_0");
    let logs = || {
        cluster
            .howdah(["job", "-logs", &running.id.to_string()])
            .ok()
    };
    wait_until("the script has spoken", || logs().contains("at the gate"));
    worker.signal(Signal::KILL).unwrap();
    assert_ends(&[script]);
    // With its worker gone, nothing ties a process in a session of its own to the task.
    stray.signal(Signal::KILL).unwrap();
    gate.open();

    let output = running.finish();
    output.ok();
    let failure =
        "m_000000_0, Status : FAILED\nat the gate\nthe worker ended with signal: 9 (SIGKILL)";
    assert!(output.stderr.contains(failure), "{}", output.stderr);
    assert!(output.stderr.contains("\t\tMap input records=2\n"));
    assert_eq!(cluster.cat("/out/part-*"), b"a\t\nb\t\n");
}

#[test]
fn a_frozen_worker_times_out_with_its_descendants() {
    let (cluster, _) = small_cluster(1);
    let gate = Gate::new(&cluster, "gate");
    let args = [
        "-mapper",
        &gate.command,
        "-D",
        "mapreduce.task.timeout=3000",
    ];
    let running = Background::start(&cluster, &job("/out", &args));
    let processes = gate.arrival("m_000000_0");
    processes[0].signal(Signal::STOP).unwrap();
    gate.open();
    assert_ends(&processes);
    let output = running.finish();
    output.ok();
    assert!(
        output.stderr.contains("Timed out after 3 secs"),
        "{}",
        output.stderr
    );
}

#[test]
fn a_stopped_worker_ends_with_its_tasktracker() {
    let (cluster, jobs) = small_cluster(1);
    let gate = Gate::new(&cluster, "gate");
    let running = Background::start(&cluster, &job("/out", &["-mapper", &gate.command]));
    let processes = gate.arrival("m_000000_0");
    processes[0].signal(Signal::STOP).unwrap();
    cluster.daemons("tasktracker")[0].kill();
    assert_ends(&processes);
    jobs.kill(running.id).unwrap();
    running.finish().fails("KILLED");
}

#[test]
fn a_lost_tasktrackers_tasks_and_map_outputs_are_made_again() {
    let (cluster, jobs) = small_cluster(2);
    let gate = Gate::new(&cluster, "gate");
    let args = ["-mapper", "cat", "-reducer", &gate.command];
    let running = Background::start(&cluster, &job("/out", &args));
    let processes = gate.arrival("r_000000_0");
    let lost = jobs
        .details(running.id)
        .unwrap()
        .attempts
        .pop()
        .unwrap()
        .node;
    let mut trackers = cluster.daemons("tasktracker").into_iter();
    trackers
        .find(|it| it.node.as_deref() == Some(&lost))
        .unwrap()
        .kill();
    assert_ends(&processes);
    gate.open();

    let id = running.id;
    running.finish().ok();
    assert_eq!(cluster.cat("/out/part-*"), b"a\t\nb\t\n");
    let attempts = jobs.details(id).unwrap().attempts;
    let there: Vec<_> = attempts.iter().filter(|it| it.node == lost).collect();
    assert_eq!(there.len(), 2, "a map and the reducer");
    assert!(there.iter().all(|it| it.state == AttemptState::Killed));
    let trackers = jobs.trackers().unwrap();
    assert!(trackers.iter().all(|it| it.alive == (it.node != *lost)));
}

#[test]
fn a_map_whose_output_has_vanished_runs_again() {
    let (cluster, jobs) = small_cluster(1);
    let gate = Gate::new(&cluster, "gate");
    let script = format!(
        "[ $mapreduce_task_partition = 0 ] && exec cat; exec {}",
        gate.command
    );
    cluster.write_local("m.sh", script);
    let once = "mapreduce.map.maxattempts=1";
    let args = job(
        "/out",
        &["-files", "m.sh", "-mapper", "sh m.sh", "-D", once],
    );
    let running = Background::start(&cluster, &args);
    gate.arrival("m_000001_0");
    let (id, dir) = (running.id, cluster.daemons("tasktracker").remove(0).dir);
    let first = jobs.details(id).unwrap().attempts[0].id;
    fs::remove_file(dir.join(format!("jobs/{id}/{first}.out"))).unwrap();
    gate.open();

    running.finish().ok();
    let lost = jobs.details(id).unwrap().attempts.remove(0);
    assert_eq!(lost.state, AttemptState::Killed);
    assert!(lost.message.contains("could not fetch this map's output"));
    assert_eq!(cluster.cat("/out/part-*"), b"a\t\nb\t\n");
    let is_clean = || fs::read_dir(dir.join("jobs")).unwrap().count() == 0;
    wait_until("the job's scratch is gone", is_clean);
}

#[test]
fn a_map_whose_output_has_a_flipped_byte_runs_again() {
    for nodes in [1, 2] {
        let (cluster, jobs) = small_cluster(nodes);
        let gate = Gate::new(&cluster, "gate");
        let script = format!(
            "[ $mapreduce_task_partition = 0 ] && exec cat; exec {}",
            gate.command
        );
        cluster.write_local("m.sh", script);
        let late = "mapreduce.job.reduce.slowstart.completedmaps=1";
        let args = ["-files", "m.sh", "-mapper", "sh m.sh", "-D", late];
        let running = Background::start(&cluster, &job("/out", &args));
        gate.arrival("m_000001_0");
        running.wait_for(&jobs, "a map is done", |report| report.maps.done == 1);
        let (id, trackers) = (running.id, cluster.daemons("tasktracker"));
        let first = jobs.details(id).unwrap().attempts.remove(0);
        let holder = trackers
            .iter()
            .find(|it| it.node.as_deref() == Some(&first.node));
        let path = (holder.unwrap().dir).join(format!("jobs/{id}/{}.out", first.id));
        let mut bytes = fs::read(&path).unwrap();
        // The version and the frame's header come first.
        bytes[10] ^= 1;
        fs::write(path, bytes).unwrap();
        gate.open();

        running.finish().ok();
        let cause = jobs.details(id).unwrap().attempts.remove(0).message;
        assert!(cause.contains("is damaged"), "{cause}");
        assert_eq!(cluster.cat("/out/part-*"), b"a\t\nb\t\n");
    }
}

#[test]
fn a_straggler_is_overtaken_by_its_backup_and_killed() {
    let (cluster, jobs) = small_cluster(2);
    let gate = Gate::new(&cluster, "gate");
    let script = format!(
        "case $mapreduce_task_attempt_id in *m_000001_0) exec {};; esac; cat",
        gate.command
    );
    cluster.write_local("m.sh", script);
    let backups = "mapreduce.map.speculative=true";
    let args = ["-files", "m.sh", "-mapper", "sh m.sh", "-D", backups];
    let running = Background::start(&cluster, &job("/out", &args));
    let (id, straggler) = (running.id, gate.arrival("m_000001_0"));

    let output = running.finish();
    output.ok();
    assert_ends(&straggler);
    assert!(output.stderr.contains("\t\tMap input records=2\n"));
    assert_eq!(cluster.cat("/out/part-*"), b"a\t\nb\t\n");
    let mut attempts = jobs.details(id).unwrap().attempts;
    attempts.retain(|it| it.id.task.index == 1);
    assert_eq!(attempts[0].message, "another attempt finished first");
    let logs = cluster.howdah(["job", "-logs", &id.to_string(), &attempts[1].id.to_string()]);
    assert!(logs.ok().contains(": SUCCEEDED (backup)\n"));
}
