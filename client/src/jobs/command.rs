//! `howdah job` and `mapred job`.

use std::io::{self, Write};

use protocol::jobs::{AttemptId, AttemptReport, AttemptState, Counter, JobId, JobReport, JobState};
use protocol::{Error, ErrorKind, Result, Settings};

use super::console::{one_line, printable};
use super::rerun::rerun;
use super::{JobClient, counter_report, log};
use crate::options::GenericOptions;

/// The command's options.
pub const USAGE: &str = "\
Usage: howdah job <command> <args>
\t-list [all]                      running jobs, or ended ones too
\t-status <job-id>                 state, progress, failure and counters
\t-kill <job-id>                   end a job and remove what it wrote
\t-counter <job-id> <group> <name> one counter's total
\t-logs <job-id> [<attempt-id>]    what its attempts printed
\t-rerun <attempt-id>              replay a task here, and discard its output
\t-list-active-trackers            the live tasktrackers";

/// Hadoop's exit code for a job command that is mistyped or fails.
const FAILED: u8 = 255;

/// Runs a job command, and returns its exit code.
pub fn main(args: Vec<String>) -> u8 {
    let run = |options: GenericOptions| {
        let args: Vec<&str> = options.args.iter().map(String::as_str).collect();
        run(&options.settings, &args, &mut io::stdout())
    };
    match GenericOptions::parse(args).and_then(run) {
        Ok(code) => code,
        Err(error) if error.kind() == ErrorKind::BrokenPipe => 0,
        Err(error) => {
            let _ = writeln!(io::stderr(), "job: {}", printable(error.message()));
            FAILED
        }
    }
}

fn run(settings: &Settings, args: &[&str], out: &mut impl Write) -> Result<u8> {
    let client = || JobClient::new(settings);
    match *args {
        ["-list"] => list(&client()?, |state| state == JobState::Running, out)?,
        ["-list", "all"] => list(&client()?, |_| true, out)?,
        ["-status", job] => status(&client()?.status(job.parse()?)?, out)?,
        ["-kill", job] => return kill(&client()?, job.parse()?, out),
        ["-counter", job, group, name] => {
            let report = client()?.status(job.parse()?)?;
            writeln!(out, "{}", counter(&report, group, name)?)?;
        }
        ["-logs", attempt] | ["-logs", _, attempt] if args.len() == 3 || is_attempt(attempt) => {
            let (client, attempt) = (client()?, attempt.parse::<AttemptId>()?);
            let attempts = client.details(attempt.task.job)?.attempts;
            return logs(&client, &[find(&attempts, attempt)?.clone()], out);
        }
        ["-logs", job] => {
            let client = client()?;
            return logs(&client, &client.details(job.parse()?)?.attempts, out);
        }
        ["-rerun", attempt] => return replay(&client()?, settings, attempt.parse()?),
        ["-list-active-trackers"] => {
            for tracker in client()?.trackers()?.iter().filter(|it| it.alive) {
                writeln!(out, "tracker_{}:{}", tracker.node, tracker.address)?;
            }
        }
        ["-help" | "--help" | "-h"] => writeln!(out, "{USAGE}")?,
        _ => {
            writeln!(io::stderr(), "{USAGE}")?;
            return Ok(FAILED);
        }
    }
    Ok(0)
}

/// Hadoop's first five columns, which scripts cut, then progress.
fn list(client: &JobClient, wanted: fn(JobState) -> bool, out: &mut impl Write) -> Result<()> {
    let mut jobs = client.list()?;
    jobs.retain(|job| wanted(job.state));
    writeln!(out, "Total jobs:{}", jobs.len())?;
    let mut row = |[id, name, state, started, user, progress]: [&str; 6]| {
        writeln!(
            out,
            "{id:>23}\t{name:>20}\t{state:>10}\t{started:>14}\t{user:>12}\t{progress}"
        )
    };
    row([
        "JobId",
        "JobName",
        "State",
        "StartTime",
        "UserName",
        "Progress",
    ])?;
    for job in jobs {
        let progress = match job.waiting {
            Some(wait) => format!("waiting for {wait}"),
            None => format!("map {}% reduce {}%", job.maps.percent, job.reduces.percent),
        };
        let (id, state) = (job.id.to_string(), job.state.to_string());
        let (name, user) = (one_line(&job.name), one_line(&job.user));
        row([
            &id,
            &name,
            &state,
            &job.submitted_ms.to_string(),
            &user,
            &progress,
        ])?;
    }
    Ok(())
}

fn status(job: &JobReport, out: &mut impl Write) -> Result<()> {
    let completion = |percent: u8| f32::from(percent) / 100.0;
    writeln!(out, "\nJob: {}", job.id)?;
    writeln!(out, "Job name: {}", one_line(&job.name))?;
    writeln!(out, "Number of maps: {}", job.maps.total)?;
    writeln!(out, "Number of reduces: {}", job.reduces.total)?;
    writeln!(out, "map() completion: {:?}", completion(job.maps.percent))?;
    writeln!(
        out,
        "reduce() completion: {:?}",
        completion(job.reduces.percent)
    )?;
    writeln!(out, "Job state: {}", job.state)?;
    if let Some(wait) = job.waiting {
        writeln!(out, "Waiting for {wait}")?;
    }
    if let Some(output) = &job.output {
        writeln!(out, "Output directory: {}", one_line(output))?;
    }
    if let Some(failure) = &job.failure {
        writeln!(
            out,
            "reason for failure: {}",
            printable(&failure.to_string())
        )?;
    }
    Ok(writeln!(out, "{}", counter_report(&job.counters))?)
}

fn kill(client: &JobClient, job: JobId, out: &mut impl Write) -> Result<u8> {
    match client.kill(job)?.state {
        JobState::Killed => writeln!(out, "Killed job {job}").map(|()| Ok(0))?,
        state => Err(Error::invalid(format!(
            "Could not kill the job {job}, as it has already {}.",
            state.to_string().to_lowercase()
        ))),
    }
}

/// A built-in counter also goes by the words that reports print. As in Hadoop, one that nothing has
/// counted is zero. A whole group that is missing may be a typing error, so that gets a warning.
fn counter(job: &JobReport, group: &str, name: &str) -> Result<i64> {
    for (title, counters) in Counter::GROUPS {
        if counters[0].group == group || title.trim() == group.trim() {
            let named = |it: &&Counter| it.name == name || it.label.trim() == name.trim();
            if let Some(counter) = counters.iter().find(named) {
                return Ok(job.counters.total(*counter));
            }
        }
    }
    let has_group = job.counters.iter().any(|(known, ..)| known == group);
    if !has_group {
        let message = format!("{} has no counter group {group:?}; counting 0", job.id);
        log("WARN", "tools.CLI", message);
    }
    Ok(job.counters.get(group, name).unwrap_or(0))
}

/// A tasktracker that is down does not hide the logs of the others.
fn logs(client: &JobClient, attempts: &[AttemptReport], out: &mut impl Write) -> Result<u8> {
    let mut code = 0;
    for attempt in attempts {
        let AttemptReport {
            id,
            node,
            state,
            message,
            ..
        } = attempt;
        let mark = if attempt.is_backup { " (backup)" } else { "" };
        writeln!(out, "== {id} on {node}: {state}{mark}")?;
        let logs = client.logs(attempt).unwrap_or_else(|error| {
            log("ERROR", "tools.CLI", format_args!("{id}: {error}"));
            code = FAILED;
            Default::default()
        });
        let ended_badly = matches!(state, AttemptState::Failed | AttemptState::Killed);
        let title = if ended_badly { "cause" } else { "status" };
        for (title, text) in [
            ("stdout", &logs.stdout),
            ("stderr", &logs.stderr),
            (title, message),
        ] {
            if !text.is_empty() {
                writeln!(out, "-- {title}\n{}", printable(text.trim_end()))?;
            }
        }
    }
    Ok(code)
}

fn replay(client: &JobClient, settings: &Settings, attempt: AttemptId) -> Result<u8> {
    let details = client.details(attempt.task.job)?;
    find(&details.attempts, attempt)?;
    match rerun(client, settings, &details, attempt) {
        Ok(counters) => {
            let counters = counter_report(&counters);
            log(
                "INFO",
                "mapreduce.Job",
                format_args!("{attempt} succeeded\n{counters}"),
            );
            Ok(0)
        }
        Err(failure) => {
            log("ERROR", "mapreduce.Job", failure.message.trim_end());
            Ok(1)
        }
    }
}

fn is_attempt(id: &str) -> bool {
    id.starts_with("attempt_")
}

fn find(attempts: &[AttemptReport], id: AttemptId) -> Result<&AttemptReport> {
    let missing = || Error::new(ErrorKind::NotFound, format!("Could not find attempt {id}"));
    attempts.iter().find(|it| it.id == id).ok_or_else(missing)
}
