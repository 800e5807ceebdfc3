//! Jobs whose tasks do what a test tells them, when it tells them.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use client::jobs::JobClient;
use protocol::jobs::{JobId, JobReport};
use protocol::os::Process;
use rustix::process::Pid;

use crate::common::{Cluster, Output, wait_until};

/// A cluster whose nodes have one slot each, with two one-line files under `/in`. A task that a
/// test holds up gets no backup, unless its job asks for that.
pub fn small_cluster(nodes: usize) -> (Cluster, JobClient) {
    let cluster = Cluster::start(
        nodes,
        &[
            "mapreduce.tasktracker.map.tasks.maximum=1",
            "mapreduce.map.speculative=false",
            "mapreduce.reduce.speculative=false",
        ],
    );
    cluster.howdah(["dfs", "-mkdir", "/in"]).ok();
    cluster.put("/in/a", "a\n");
    cluster.put("/in/b", "b\n");
    let client = JobClient::new(&cluster.settings()).unwrap();
    (cluster, client)
}

/// The names in an HDFS directory, hidden ones included.
pub fn names(cluster: &Cluster, dir: &str) -> Vec<String> {
    let listing = cluster.howdah(["dfs", "-ls", "-C", dir]).ok();
    let name = |path: &str| path.rsplit('/').next().unwrap().to_owned();
    listing.lines().map(name).collect()
}

/// A script that waits for the test, then copies its input. It has a grandchild that has left its
/// parent and its session, as a daemon would.
pub struct Gate {
    dir: PathBuf,
    pub command: String,
}

impl Gate {
    pub fn new(cluster: &Cluster, name: &str) -> Self {
        let script = r#"
            dir=$(dirname "$0")
            if [ ! -e "$dir/open" ]; then
                stray=$(setsid sleep 120 >/dev/null 2>&1 </dev/null & echo $!)
                echo "$PPID $$ $stray" > "$dir/.$$"
                mv "$dir/.$$" "$dir/$mapreduce_task_attempt_id"
            fi
            echo "at the gate" >&2
            while [ -d "$dir" ] && [ ! -e "$dir/open" ]; do sleep 0.02; done
            cat"#;
        let script = cluster.write_local(&format!("{name}/gate.sh"), script);
        Self {
            dir: script.parent().unwrap().to_owned(),
            command: format!("sh {}", script.display()),
        }
    }

    /// Waits for the attempt whose id ends in `suffix`, and returns its worker, its script and the
    /// script's stray.
    pub fn arrival(&self, suffix: &str) -> [Process; 3] {
        let find = || {
            let mut paths = fs::read_dir(&self.dir)
                .unwrap()
                .map(|it| it.unwrap().path());
            paths.find(|path| path.to_str().unwrap().ends_with(suffix))
        };
        wait_until(&format!("{suffix} starts"), || find().is_some());
        let pids = fs::read_to_string(find().unwrap()).unwrap();
        let mut pids = pids.split_whitespace().map(|pid| pid.parse().unwrap());
        let open = |pid| Process::open(Pid::from_raw(pid).unwrap()).unwrap().unwrap();
        [(); 3].map(|()| open(pids.next().unwrap()))
    }

    pub fn open(&self) {
        fs::write(self.dir.join("open"), "").unwrap();
    }
}

#[track_caller]
pub fn assert_ends(processes: &[Process]) {
    for process in processes {
        let ended = process.wait(Some(std::time::Duration::from_secs(30)));
        assert!(ended.unwrap(), "{:?} is still running", process.pid());
    }
}

/// A Streaming job whose client runs in the background.
pub struct Background {
    pub id: JobId,
    client: Child,
}

impl Background {
    pub fn start(cluster: &Cluster, args: &[&str]) -> Self {
        let jobs = JobClient::new(&cluster.settings()).unwrap();
        let before = jobs.list().unwrap().len();
        let mut command = cluster.command(["streaming"]);
        let client = command.args(args).stderr(Stdio::piped()).spawn().unwrap();
        wait_until("the job is listed", || jobs.list().unwrap().len() > before);
        let id = jobs.list().unwrap()[0].id;
        Self { id, client }
    }

    pub fn wait_for(&self, jobs: &JobClient, what: &str, condition: fn(JobReport) -> bool) {
        wait_until(what, || condition(jobs.status(self.id).unwrap()));
    }

    pub fn finish(self) -> Output {
        let output = self.client.wait_with_output().unwrap();
        Output {
            code: output.status.code().unwrap(),
            stdout: output.stdout,
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

/// Streaming's arguments for a job from `/in` to `output`.
pub fn job<'a>(output: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["-input", "/in", "-output", output], more].concat()
}

/// Runs [`job`] to its end.
pub fn stream(cluster: &Cluster, output: &str, more: &[&str]) -> Output {
    cluster.howdah([vec!["streaming"], job(output, more)].concat())
}
