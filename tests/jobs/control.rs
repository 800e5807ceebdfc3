//! `howdah job`, the log lines that tools parse, and who may call.

use std::fs;

use client::jobs::JobClient;
use protocol::control::BlockingClient;
use protocol::jobs::calls::{ListJobs, file_path};
use protocol::settings::keys;
use protocol::trust::Secret;
use protocol::{ErrorKind, shuffle};

use crate::harness::{Background, Gate, assert_ends, job, names, small_cluster, stream};

#[test]
fn an_ended_job_keeps_its_status_counters_and_logs_across_a_restart() {
    let (cluster, jobs) = small_cluster(2);
    let script = r"cat; printf 'said \033[1m\nreporter:counter:Mine,seen,3\n' >&2";
    cluster.write_local("m.sh", script);
    let log = cluster.sh("mapred streaming -input /in -output /out -files m.sh -mapper 'sh m.sh'");
    let id = jobs.list().unwrap()[0].id.to_string();
    for line in [
        &format!(
            " INFO impl.YarnClientImpl: Submitted application application{}\n",
            &id[3..]
        ),
        &format!(" INFO mapreduce.Job: Running job: {id}\n"),
        " INFO mapreduce.Job:  map 100% reduce 100%\n",
        &format!(" INFO mapreduce.Job: Job {id} completed successfully\n"),
        "\n\tMine\n\t\tseen=6\n",
    ] {
        assert!(log.stderr.contains(line), "no {line:?} in {}", log.stderr);
    }

    cluster.restart();
    let job = |args: &str| cluster.sh(&format!("mapred job {args}"));
    assert!(job("-list").ok().starts_with("Total jobs:0\n"));
    let all = job("-list all").ok();
    assert!(all.contains(&id) && all.contains("SUCCEEDED"), "{all}");
    let status = job(&format!("-status {id}")).ok();
    assert!(status.contains("Job state: SUCCEEDED\n") && status.contains("seen=6"));
    for (counter, total) in [
        ("Mine seen", "6\n"),
        ("Mine unseen", "0\n"),
        (
            "org.apache.hadoop.mapreduce.TaskCounter MAP_INPUT_RECORDS",
            "2\n",
        ),
        ("'Job Counters' 'Launched reduce tasks'", "1\n"),
    ] {
        assert_eq!(job(&format!("-counter {id} {counter}")).ok(), total);
    }
    assert_eq!(
        job(&format!("-logs {id}"))
            .ok()
            .matches(r"said \u{1b}[1m")
            .count(),
        2
    );
    let one = job(&format!("-logs {id} attempt{}_m_000001_0", &id[3..])).ok();
    assert_eq!(one.matches("said").count(), 1);

    job(&format!("-kill {id}")).fails("as it has already succeeded");
    job("-status job_1_0001").fails("Could not find job job_1_0001");
    job("-kill job_1_0001").fails("Could not find job job_1_0001");
    job("-status nonsense").fails("is not a job id");
    assert_eq!(job("-frobnicate").fails("Usage").code, 255);
}

#[test]
fn history_is_bounded_skips_damage_and_refuses_a_newer_format() {
    let (cluster, _) = small_cluster(1);
    cluster.howdah(["stop"]).ok();
    let bounded = "mapreduce.jobtracker.retiredjobs.cache.size=2";
    cluster.howdah(["start", "-D", bounded]).ok();
    for output in ["/1", "/2", "/3"] {
        stream(&cluster, output, &["-mapper", "cat"]).ok();
    }
    let list = || JobClient::new(&cluster.settings()).unwrap().list().unwrap();
    let ids: Vec<_> = list().iter().map(|job| job.id).collect();
    assert_eq!(ids.iter().map(|id| id.number).collect::<Vec<_>>(), [3, 2]);
    let history = cluster.daemons("jobtracker")[0].dir.join("history");
    assert_eq!(fs::read_dir(&history).unwrap().count(), 2);

    fs::write(history.join(ids[1].to_string()), [1, 2, 3]).unwrap();
    cluster.restart();
    assert_eq!(list().len(), 1);
    fs::write(history.join(ids[1].to_string()), [9]).unwrap();
    cluster.howdah(["stop"]).ok();
    cluster
        .howdah(["start"])
        .fails("version 9 is from a newer Howdah");
}

#[test]
fn killing_a_job_ends_its_processes_and_leaves_nothing() {
    let (cluster, _) = small_cluster(2);
    let (gate, before) = (Gate::new(&cluster, "gate"), names(&cluster, "/"));
    let running = Background::start(&cluster, &job("/out", &["-mapper", &gate.command]));
    let processes = ["m_000000_0", "m_000001_0"].map(|attempt| gate.arrival(attempt));
    let id = running.id.to_string();
    let killed = cluster.howdah(["job", "-kill", &id]).ok();
    assert_eq!(killed, format!("Killed job {id}\n"));
    assert_eq!(names(&cluster, "/"), before);
    assert_ends(processes.as_flattened());
    running.finish().fails("failed with state KILLED");
}

#[test]
fn a_failed_job_gives_the_command_that_replays_its_task() {
    let (cluster, _) = small_cluster(2);
    let mended = cluster.local_dir().join("mended");
    let script = format!(
        "echo \"saw $(cut -f1 | xargs)\" >&2; [ -e {} ]",
        mended.display()
    );
    cluster.write_local("task.sh", script);
    let before = names(&cluster, "/");
    for (mapper, reducer, seen) in [
        ("sh task.sh", "cat", "saw "),
        ("cat", "sh task.sh", "saw a b"),
    ] {
        let args = ["-files", "task.sh", "-mapper", mapper, "-reducer", reducer];
        let failed = stream(&cluster, "/out", &args);
        failed.fails(seen);
        let (_, command) = failed
            .stderr
            .split_once("To replay the task: howdah ")
            .unwrap();
        let command: Vec<_> = command.lines().next().unwrap().split(' ').collect();
        assert_eq!(cluster.howdah(&command).fails(seen).code, 1);

        fs::write(&mended, "").unwrap();
        let replayed = cluster.howdah(&command);
        replayed.ok();
        assert!(replayed.stderr.contains(seen), "{}", replayed.stderr);
        fs::remove_file(&mended).unwrap();
    }
    assert_eq!(names(&cluster, "/"), before);
}

#[test]
fn calls_without_the_clusters_secret_are_refused() {
    let (cluster, jobs) = small_cluster(1);
    let stranger = BlockingClient::new(Secret::generate().unwrap(), &cluster.settings()).unwrap();
    let settings = cluster.settings();
    let jobtracker = settings.require(keys::JOBTRACKER_ADDRESS).unwrap();
    let tasktracker = jobs.trackers().unwrap().remove(0).address;
    let path = cluster.write_local("file", "text");
    let file = file_path(&jobs.ship(&path).unwrap());
    let output = shuffle::path("attempt_1_0001_m_000000_0".parse().unwrap(), 0);
    for refused in [
        stranger.call(jobtracker, &ListJobs).map(drop),
        stranger.get(jobtracker, &file).map(drop),
        stranger.get(&tasktracker, &output).map(drop),
    ] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::AccessDenied);
    }

    cluster.write_local("wrong", "not the secret");
    let wordcount = "jar examples wordcount -D howdah.secret.file=wrong /in /out";
    cluster
        .howdah(wordcount.split(' '))
        .fails("needs the cluster's secret");
    assert!(jobs.list().unwrap().is_empty());
}
