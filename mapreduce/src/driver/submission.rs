//! One run of a job: its paths and settings, planned and sent on its way.

use std::fmt::Display;

use client::jobs::JobClient;
use protocol::jobs::{Counters, JobId, JobSpec, JobState, MAX_REDUCERS, Program, Split};
use protocol::settings::keys::{JOB_NAME, JOBTRACKER_ADDRESS, REDUCES};
use protocol::{Error, Result, Settings};

use super::local::LocalJob;
use super::{Driver, check, total_order};
use crate::JobDefinition;
use crate::input::{self, InputSplit};

/// A run of a job that has not started yet.
#[derive(Clone)]
#[must_use]
pub struct Submission<'a> {
    pub(super) driver: &'a Driver,
    pub(super) job: &'a dyn JobDefinition,
    pub(super) settings: Settings,
    /// Each path, after the input that it belongs to.
    inputs: Vec<(usize, String)>,
    pub(super) output: Option<String>,
    pub(super) files: Vec<String>,
    pub(super) quiet: bool,
    pub(super) check: bool,
}

impl<'a> Submission<'a> {
    pub(super) fn new(driver: &'a Driver, job: &'a dyn JobDefinition) -> Self {
        Self {
            driver,
            job,
            settings: driver.settings().clone(),
            inputs: Vec::new(),
            output: None,
            files: driver.options.files.clone(),
            quiet: driver.quiet,
            check: driver.check,
        }
    }

    /// Adds files, folders or globs, with commas between them, to the job's input.
    pub fn input(self, paths: &str) -> Self {
        self.input_for(0, paths)
    }

    /// Like [`Self::input`], for the input with this number of a job that has several.
    pub fn input_for(mut self, input: usize, paths: &str) -> Self {
        self.inputs.push((input, paths.to_owned()));
        self
    }

    /// Names the output folder, which must not exist.
    pub fn output(mut self, path: &str) -> Self {
        self.output = Some(path.to_owned());
        self
    }

    /// Sets the number of reducers, which otherwise is `mapreduce.job.reduces` or one.
    pub fn reducers(self, count: u32) -> Self {
        self.set(REDUCES, count)
    }

    /// Sets a setting, which tasks read from [`crate::TaskContext::settings`].
    pub fn set(mut self, key: &str, value: impl Display) -> Self {
        self.settings.set(key, value);
        self
    }

    /// Ships a local path or a URI with the job, as `-files` does. `PATH#NAME` renames it. Tasks
    /// find it with [`crate::TaskContext::side_file`].
    pub fn side_file(mut self, path: &str) -> Self {
        self.files.push(path.to_owned());
        self
    }

    /// Leaves this run out of `--check`, which can compare only lines and SequenceFiles.
    pub fn unchecked(mut self) -> Self {
        self.check = false;
        self
    }

    /// Runs the job to its end, showing its progress, and gives its counters.
    pub fn run(self) -> Result<Counters> {
        self.submit()?.wait()
    }

    /// Starts the job. An error here means that nothing was started.
    pub fn submit(mut self) -> Result<RunningJob<'a>> {
        let name = self.job.name();
        if self
            .driver
            .own_jobs
            .as_ref()
            .is_some_and(|own| !own.contains(name))
        {
            return Err(Error::invalid(format!(
                "the job {name:?} must be in the list given to mapreduce::main"
            )));
        }
        let splits = self.splits(!self.quiet)?;
        if self.job.is_totally_ordered() && self.reducer_count()? > 1 {
            self.settings.set(
                crate::keys::CUT_POINTS,
                total_order::cut_points(&self, &splits)?,
            );
        }
        let input_bytes = splits.iter().map(|split| split.length).sum();
        let place = if self.is_local() {
            if let Some(output) = &self.output {
                self.driver.claim_if_temporary(output)?;
            }
            Place::Local(Box::new(LocalJob::new(&self, splits)?.staged()?))
        } else {
            let client = JobClient::new(&self.settings)?;
            let id = client.submit(self.shipped_spec(&client)?, splits)?;
            if !self.quiet {
                client.announce(id);
            }
            Place::Cluster(client, id)
        };
        Ok(RunningJob {
            submission: self,
            place,
            input_bytes,
        })
    }

    /// Whether the job will run with no daemons. With no jobtracker named, local files mean a
    /// local run, as they do in Hadoop.
    pub fn is_local(&self) -> bool {
        let on_local_files = || {
            self.driver
                .file_systems
                .resolve("/")
                .is_ok_and(|(fs, _)| fs.uri() == "file://")
        };
        self.settings.get("mapreduce.framework.name") == Some("local")
            || self
                .settings
                .get(JOBTRACKER_ADDRESS)
                .map_or_else(on_local_files, |address| address == "local")
    }

    pub(super) fn reducer_count(&self) -> Result<u32> {
        match self.settings.parse_or(REDUCES, 1)? {
            _ if !self.job.reduces() => Ok(0),
            count @ 0..=MAX_REDUCERS => Ok(count),
            count => Err(Error::invalid(format!(
                "{REDUCES}={count}: the limit is {MAX_REDUCERS}"
            ))),
        }
    }

    pub(super) fn splits(&self, warns: bool) -> Result<Vec<Split>> {
        if let Some((input, paths)) = self
            .inputs
            .iter()
            .find(|(input, _)| *input >= self.job.inputs())
        {
            return Err(Error::invalid(format!(
                "{paths}: the job has no input {input}"
            )));
        }
        let mut splits = Vec::new();
        for input in 0..self.job.inputs() {
            let paths = self.inputs.iter().filter(|(owner, _)| *owner == input);
            let paths: Vec<String> = paths.map(|(_, paths)| paths.clone()).collect();
            let mut planner = self.driver.planner(&self.settings, &paths);
            planner.warns = warns;
            for mut split in self.job.splits(input, &planner)? {
                split.input = input;
                splits.push(split);
            }
        }
        // Hadoop numbers maps from the largest, which shows in the names of their part files. With
        // reducers nothing shows it, and values keep the order of the input instead.
        if self.reducer_count()? == 0 {
            splits.sort_by_key(|split| std::cmp::Reverse(split.length()));
        } else if self.job.packs_small_files() {
            splits = input::pack(splits, &self.settings)?;
        }
        splits.into_iter().map(InputSplit::into_message).collect()
    }

    /// The job with no program or files of its own.
    pub(super) fn spec(&self) -> Result<JobSpec> {
        let output = self
            .output
            .as_ref()
            .map(|output| self.driver.file_systems.resolve(output));
        Ok(JobSpec {
            name: self
                .settings
                .get(JOB_NAME)
                .unwrap_or(self.job.name())
                .to_owned(),
            user: self.driver.file_systems.user().to_owned(),
            settings: self.settings.clone(),
            program: Program::BuiltIn,
            entry: self.job.name().to_owned(),
            files: Vec::new(),
            reducers: self.reducer_count()?,
            output: output
                .transpose()?
                .map(|(fs, path)| format!("{}{path}", fs.uri())),
        })
    }

    fn shipped_spec(&self, client: &JobClient) -> Result<JobSpec> {
        let mut spec = self.spec()?;
        spec.files = client.ship_files(
            &self.files,
            &self.driver.options.archives,
            &self.driver.file_systems,
        )?;
        if self.driver.own_jobs.is_some() {
            spec.program = Program::Shipped {
                digest: client.ship(&std::env::current_exe()?)?,
            };
        }
        Ok(spec)
    }
}

/// A job that has been submitted. On a cluster it runs on if this is dropped.
#[must_use]
pub struct RunningJob<'a> {
    submission: Submission<'a>,
    place: Place,
    input_bytes: u64,
}

enum Place {
    Cluster(JobClient, JobId),
    Local(Box<LocalJob>),
}

impl RunningJob<'_> {
    /// The job's id, if it runs on a cluster. A local job runs only while it is waited for.
    pub fn id(&self) -> Option<JobId> {
        match self.place {
            Place::Cluster(_, id) => Some(id),
            Place::Local(_) => None,
        }
    }

    /// Shows the job's progress until it ends, and gives its counters if it succeeded.
    pub fn wait(self) -> Result<Counters> {
        let Submission {
            job, quiet, check, ..
        } = self.submission;
        let report = match self.place {
            Place::Cluster(client, id) if quiet => client.wait(id)?,
            Place::Cluster(client, id) => client.watch(id)?,
            Place::Local(local) => local.run(job, quiet),
        };
        match (report.state, report.failure) {
            (JobState::Succeeded, _) => {
                if check {
                    check::vary(&self.submission, self.input_bytes, report.maps.total)?;
                }
                Ok(report.counters)
            }
            // Otherwise the cause has just been shown.
            (_, Some(failure)) if quiet => Err(failure.error),
            _ => Err(Error::other(format!("{} did not succeed", report.id))),
        }
    }
}
