//! The part of a program that submits its jobs.

mod check;
mod local;
mod submission;
pub(crate) mod total_order;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::Read;
use std::process::ExitCode;
use std::sync::Arc;

use client::fs::{FileSystems, Temporary};
use client::options::GenericOptions;
use formats::Codec;
use parking_lot::Mutex;
use protocol::{Context, Error, ErrorKind, Result, Settings};

pub use submission::{RunningJob, Submission};

use crate::JobDefinition;
use crate::input::{InputFile, Planner, split_commas};

/// The `main` of a program with `jobs`. In a worker it runs their tasks. Otherwise it calls `drive`,
/// which runs them in whatever order it likes.
///
/// Whatever the program does before this call, it does in every worker too.
pub fn main(jobs: &[&dyn JobDefinition], drive: impl FnOnce(&Driver) -> Result<()>) -> ExitCode {
    if crate::is_worker() {
        return crate::serve(jobs).into();
    }
    let run = || {
        let mut names = HashSet::new();
        if let Some(twin) = jobs.iter().find(|job| !names.insert(job.name().to_owned())) {
            return Err(Error::invalid(format!(
                "two jobs are named {:?}",
                twin.name()
            )));
        }
        let args = std::env::args_os()
            .skip(1)
            .map(OsString::into_string)
            .collect::<Result<_, _>>();
        let args = args.map_err(|arg| Error::invalid(format!("{arg:?} is not UTF-8")))?;
        let mut driver = Driver::built_in(GenericOptions::parse(args)?)?;
        driver.own_jobs = Some(names);
        drive(&driver)
    };
    exit_code(run()).into()
}

/// Prints a driver's error, and gives its exit code: 2 for bad arguments, else 1.
pub fn exit_code(result: Result<()>) -> u8 {
    let Err(error) = result else {
        return 0;
    };
    eprintln!("{error}");
    1 + u8::from(error.kind() == ErrorKind::InvalidArgument)
}

/// A program's command line, and its way to the cluster.
pub struct Driver {
    options: GenericOptions,
    file_systems: Arc<FileSystems>,
    /// The jobs of a user's executable, which travels with them. `None` inside `howdah` itself.
    own_jobs: Option<HashSet<String>>,
    check: bool,
    quiet: bool,
    temporary: Mutex<Vec<String>>,
    /// Those of them that local jobs wrote, which an interrupt removes. On a cluster, a job that
    /// reads one runs on after an interrupt.
    claimed: Mutex<Vec<Temporary>>,
}

impl Driver {
    /// A driver for jobs that are part of the `howdah` binary. It takes `--check` out of the
    /// arguments.
    pub fn built_in(mut options: GenericOptions) -> Result<Self> {
        let check = options.args.extract_if(.., |arg| arg == "--check").count() > 0;
        let file_systems = Arc::new(options.file_systems()?);
        Ok(Self {
            options,
            file_systems,
            own_jobs: None,
            check,
            quiet: false,
            temporary: Mutex::default(),
            claimed: Mutex::default(),
        })
    }

    /// Makes jobs print nothing. A failure's cause is then in its error.
    #[must_use]
    pub fn quiet(mut self) -> Self {
        self.quiet = true;
        self
    }

    /// The arguments, without `-D` and the other generic options.
    pub fn args(&self) -> &[String] {
        &self.options.args
    }

    /// The arguments if there are exactly `N`, and otherwise an error that shows `usage`.
    pub fn exact_args<const N: usize>(&self, usage: &str) -> Result<&[String; N]> {
        self.args()
            .try_into()
            .map_err(|_| Error::invalid(format!("Usage: {usage}")))
    }

    /// The site's settings, with those of the command line.
    pub fn settings(&self) -> &Settings {
        &self.options.settings
    }

    /// The file systems, as the user who runs the program.
    pub fn file_systems(&self) -> &FileSystems {
        &self.file_systems
    }

    /// Starts describing a run of `job`.
    pub fn job<'a>(&'a self, job: &'a dyn JobDefinition) -> Submission<'a> {
        Submission::new(self, job)
    }

    /// A run of `job` whose inputs and output are the arguments, `IN… OUT`.
    pub fn in_to_out<'a>(&'a self, job: &'a dyn JobDefinition) -> Result<Submission<'a>> {
        match self.args() {
            [inputs @ .., output] if !inputs.is_empty() => Ok(inputs
                .iter()
                .fold(self.job(job), |run, input| run.input(input))
                .output(output)),
            _ => Err(Error::invalid(format!(
                "Usage: {} <in> [<in>...] <out>",
                job.name()
            ))),
        }
    }

    /// A new path for the output of one job in a chain. It is deleted when the driver ends.
    pub fn temporary_path(&self) -> String {
        let path = format!("temporary-{:016x}", fastrand::u64(..));
        self.temporary.lock().push(path.clone());
        path
    }

    /// The bytes of the files that `path` names as an input, unpacked and one after another. It
    /// suits a small result that decides what runs next.
    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for file in self.files(path)? {
            self.open(&file.uri)?
                .read_to_end(&mut bytes)
                .context(|| &file.uri)?;
        }
        Ok(bytes)
    }

    /// The files that `paths` names as an input.
    pub fn files(&self, paths: &str) -> Result<Vec<InputFile>> {
        self.planner(self.settings(), &[paths.to_owned()]).files()
    }

    /// Turns a comma list of paths into full URIs, which mean the same in a task.
    pub fn qualify(&self, paths: &str) -> Result<String> {
        let resolved = split_commas(paths).map(|path| self.file_systems.resolve(path));
        let uris = resolved.map(|found| found.map(|(fs, path)| format!("{}{path}", fs.uri())));
        Ok(uris.collect::<Result<Vec<_>>>()?.join(","))
    }

    /// Fails as a job would if `output` exists. A chain of jobs calls it before its first one.
    pub fn check_output(&self, output: &str) -> Result<()> {
        let (fs, path) = self.file_systems.resolve(output)?;
        client::jobs::Staging::check_absent(&*fs, &path)
    }

    pub(crate) fn open(&self, uri: &str) -> Result<Box<dyn Read + Send>> {
        let (fs, path) = self.file_systems.resolve(uri)?;
        Codec::unpack(&path, fs.open(&path)?).context(|| uri)
    }

    fn planner<'a>(&'a self, settings: &'a Settings, paths: &'a [String]) -> Planner<'a> {
        Planner {
            file_systems: &self.file_systems,
            settings,
            paths,
            warns: false,
        }
    }

    fn claim_if_temporary(&self, output: &str) -> Result<()> {
        if self.temporary.lock().iter().any(|path| path == output) {
            let (fs, path) = self.file_systems.resolve(output)?;
            self.claimed.lock().push(Temporary::claim(&fs, path)?);
        }
        Ok(())
    }

    fn delete(&self, path: &str) {
        // A file system that cannot be reached has already failed the job, and said so.
        if let Ok((fs, path)) = self.file_systems.resolve(path)
            && let Err(error) = fs.delete(&path, true)
        {
            client::jobs::log(
                "WARN",
                "mapreduce.Job",
                format_args!("cannot delete {path}: {error}"),
            );
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.temporary
            .lock()
            .iter()
            .for_each(|path| self.delete(path));
    }
}
