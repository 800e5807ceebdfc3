//! What a job's tasks are given, and what they are not.

use std::fs;
use std::process::Stdio;

use client::jobs::JobClient;
use protocol::control::BlockingClient;
use protocol::jobs::tracker::GetMapOutputs;
use protocol::jobs::{AttemptState, JobId};
use protocol::settings::keys;
use protocol::trust::{Credential, Grant, Secret};
use protocol::{Result, shuffle};

use crate::common::{Cluster, run, wait_until};
use crate::{Token, cluster};

fn control(token: &Token) -> BlockingClient {
    let settings = token.settings();
    BlockingClient::new(Credential::load(&settings).unwrap(), &settings).unwrap()
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, cause: &str) {
    let refusal = outcome.err().expect("it was allowed");
    assert!(refusal.message().contains(cause), "{refusal}");
}

#[test]
fn a_tasks_token_opens_its_users_files_and_its_own_shuffle_until_the_job_ends() {
    let cluster = cluster(1);
    cluster.put("/in", "a\n");
    let submitter = Token::issue(&cluster, "ada --jobs");
    let dir = cluster.local_dir();
    let reducer = format!(
        r#"cd '{}'; env >env; cp "$HADOOP_TOKEN_FILE_LOCATION" part; mv part task.token
        while [ -e task.token ] && [ ! -e go ]; do sleep 0.02; done; cat"#,
        dir.display()
    );
    let reducer = format!("sh {}", cluster.write_local("reducer", reducer).display());
    let line = "streaming -D mapreduce.job.reduce.slowstart.completedmaps=1 -input /in -output out -mapper cat -reducer";
    let mut submit = cluster.command(line.split(' '));
    let submit = submitter.give(submit.arg(reducer)).stderr(Stdio::null());
    let mut client = submit.spawn().unwrap();
    let task = Token(dir.join("task.token"));
    wait_until("the reducer runs", || task.0.exists());
    let Grant::Task(job) = task.file().claims().unwrap().grant else {
        panic!("the task has another kind of token");
    };

    task.howdah(&cluster, "dfs -touchz from-task").ok();
    task.howdah(&cluster, "dfs -cat /private").fails("user=ada");
    task.howdah(&cluster, "job -list")
        .fails("does not run jobs");
    let settings = cluster.settings();
    let jobtracker = settings.require(keys::JOBTRACKER_ADDRESS).unwrap();
    let for_trackers = GetMapOutputs { job, received: 0 };
    assert_refused(
        control(&submitter).call(jobtracker, &for_trackers),
        "secret",
    );

    let jobs = JobClient::new(&settings).unwrap();
    let tasktracker = jobs.trackers().unwrap().remove(0).address;
    let mut attempts = jobs.details(job).unwrap().attempts.into_iter();
    let map = attempts
        .find(|it| it.state == AttemptState::Succeeded)
        .unwrap()
        .id;
    let mut foreign = map;
    foreign.task.job = JobId { number: 2, ..job };
    let fetch = |token, map| control(token).get(&tasktracker, &shuffle::path(map, 0));
    fetch(&task, map).unwrap();
    assert_refused(fetch(&task, foreign), "only the tasks of");
    assert_refused(fetch(&submitter, map), "only the tasks of");

    fs::write(dir.join("go"), "").unwrap();
    assert!(client.wait().unwrap().success());
    let ended = "ended with that job";
    wait_until("the token ends", || {
        task.howdah(&cluster, "dfs -ls").code != 0
    });
    wait_until("the shuffle ends", || {
        fetch(&task, map).is_err_and(|it| it.message().contains(ended))
    });
    cluster.restart();
    task.howdah(&cluster, "dfs -ls").fails(ended);

    let environment = fs::read_to_string(dir.join("env")).unwrap();
    assert!(!environment.contains("howdah_secret_file"));
    assert!(!environment.contains(submitter.0.to_str().unwrap()));
    let secret = Secret::load(&settings).unwrap();
    let secrets = [secret.expose().to_owned(), submitter.text(), task.text()];
    assert_eq!(
        files_with(&cluster, &secrets),
        format!("{}/secret\n", cluster.dir().display())
    );
}

/// The cluster's files, logs and history among them, and the task's environment, that hold one of `texts`.
fn files_with(cluster: &Cluster, texts: &[String]) -> String {
    cluster.write_local("texts", texts.join("\n"));
    let mut grep = cluster.program("grep");
    run(grep.args(["-rlFf", "texts", "env"]).arg(cluster.dir())).ok()
}
