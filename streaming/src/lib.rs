//! Hadoop Streaming: jobs whose mappers, combiners and reducers are commands that read and write
//! lines. It is one more [`mapreduce::JobDefinition`], and needs no Java.
//!
//! The promises:
//!
//! - A command line that works in Hadoop gives the same part files and exit code here. Where
//!   Hadoop's result is garbage, this gives the right one or names the cause.
//! - A command that cannot start is refused before any task runs, with the fix. One that fails is
//!   reported in its own words.
//! - No command outlives its task, and neither do its children.
//!
//! ```text
//! options ─▶ settings ─▶ preflight ─▶ submit                      in the client
//! input ─▶ child ─▶ shuffle ─▶ child ─▶ output                    in the tasks (job.rs)
//! ```

mod aggregate;
mod child;
mod command;
mod environment;
mod framing;
mod group;
mod input;
mod java;
mod job;
mod key_fields;
mod keys;
mod options;
mod output;
mod plan;
mod preflight;
mod shuffle;
mod stderr;
mod xml;

use std::fmt::Display;
use std::io::{self, Write};

use client::options::GenericOptions;
use mapreduce::Driver;
use protocol::{Error, ErrorKind, Result};

pub use job::StreamJob;
use options::Options;
pub use options::USAGE;

/// Takes records, as a key and a value.
trait Sink: FnMut(&[u8], &[u8]) -> Result<()> {}

impl<F: FnMut(&[u8], &[u8]) -> Result<()>> Sink for F {}

/// A [`Sink`] that is first given the bytes that the key was cut from, which hash it sooner.
trait LineSink: FnMut(&[u8], &[u8], &[u8]) -> Result<()> {}

impl<F: FnMut(&[u8], &[u8], &[u8]) -> Result<()>> LineSink for F {}

/// Hadoop's exit codes.
#[derive(Clone, Copy)]
enum Exit {
    Failed = 1,
    FileMissing = 2,
    InvalidJob = 3,
    NotLaunched = 5,
}

/// Runs `howdah streaming`, and gives its exit code. `run_class` runs a Java class with its
/// arguments, for a job that names classes with no native form.
pub fn main(args: Vec<String>, run_class: fn(&[String]) -> Result<u8>) -> u8 {
    let exit = match run(args, run_class) {
        Ok(code) => return code,
        Err(exit) => exit,
    };
    let _ = writeln!(io::stderr(), "Streaming Command Failed!");
    exit as u8
}

fn run(args: Vec<String>, run_class: fn(&[String]) -> Result<u8>) -> Result<u8, Exit> {
    let usage_error =
        |error| Exit::Failed.because(format_args!("{error}\nTry -help for more information"));
    let parsed = GenericOptions::parse(args.clone())
        .and_then(Options::parse)
        .map_err(usage_error)?;
    let Some((options, generic)) = parsed else {
        let _ = io::stdout().write_all(USAGE.as_bytes());
        return Ok(0);
    };
    if java::is_needed(&generic) {
        return run_class(&java::command_line(args)).map_err(|error| {
            Exit::Failed.because(format_args!("the job names a Java class: {error}"))
        });
    }
    let driver = Driver::built_in(generic.clone()).map_err(launch_error)?;
    let submission = driver.job(&StreamJob).output(&options.output);
    let mut submission = options
        .inputs
        .iter()
        .fold(submission, |run, input| run.input(input));

    let settings = preflight::check(
        &options,
        &generic,
        driver.file_systems(),
        submission.is_local(),
    )?;
    for (key, value) in settings.iter() {
        if options.verbose {
            let _ = writeln!(io::stdout(), "STREAM: {key}={value}");
        }
        submission = submission.set(key, value);
    }
    let job = submission.submit().map_err(launch_error)?;
    match job.id().filter(|_| options.background) {
        Some(id) => log("INFO", format_args!("Job {id} is running in background.")),
        None => {
            drop(job.wait().map_err(|error| {
                Exit::Failed.because(format_args!("Job not successful! {error}"))
            })?)
        }
    }
    log("INFO", format_args!("Output directory: {}", options.output));
    Ok(0)
}

fn launch_error(error: Error) -> Exit {
    match error.kind() {
        ErrorKind::InvalidArgument => Exit::InvalidJob.because(format_args!(
            "Error launching job , Invalid job conf : {error}"
        )),
        _ => Exit::NotLaunched.because(format_args!("Error Launching job : {error}")),
    }
}

impl Exit {
    fn because(self, cause: impl Display) -> Self {
        log("ERROR", cause);
        self
    }
}

fn log(level: &str, message: impl Display) {
    client::jobs::log(level, "streaming.StreamJob", message);
}
