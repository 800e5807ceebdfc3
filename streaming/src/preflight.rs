//! What the client can tell before any task starts.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::path::{Component, Path, PathBuf};
use std::{env, fmt};

use client::fs::{FileSystems, path};
use client::options::GenericOptions;
use protocol::settings::keys::{JOBTRACKER_ADDRESS, REDUCES};
use protocol::{Error, ErrorKind, Result, Settings};

use crate::command::{Command, Surroundings};
use crate::options::Options;
use crate::plan::Plan;
use crate::{Exit, keys, launch_error, log};

/// Refuses a job that cannot work, warns of options that do nothing, and gives the final settings.
/// A `local` job runs in this process.
pub fn check(
    options: &Options,
    generic: &GenericOptions,
    file_systems: &FileSystems,
    local: bool,
) -> Result<Settings, Exit> {
    let files = generic.files.iter().map(|source| (source, false));
    let sources = files.chain(generic.archives.iter().map(|source| (source, true)));
    let links = sources.map(|(source, unpacked)| {
        Link::find(source, unpacked, file_systems).map_err(|error| match error.kind() {
            ErrorKind::NotFound if options.cached.contains(source) => {
                Exit::FileMissing.because(error)
            }
            ErrorKind::NotFound => Exit::Failed.because(error),
            _ => launch_error(error),
        })
    });
    let links = links.collect::<Result<Vec<_>, _>>()?;
    let settings = complete(
        options,
        generic.settings.clone(),
        file_systems,
        local,
        links.is_empty(),
    )
    .map_err(launch_error)?;
    let checked = Plan::new(&settings).and_then(|plan| {
        warn_of_idle_options(&settings)?;
        plan.commands()
            .try_for_each(|command| check_command(command, &links, &settings, local))
    });
    checked.map_err(|error| Exit::Failed.because(error))?;
    Ok(settings)
}

fn complete(
    options: &Options,
    mut settings: Settings,
    file_systems: &FileSystems,
    local: bool,
    ships_nothing: bool,
) -> Result<Settings> {
    let (fs, output) = file_systems.resolve(&options.output)?;
    settings.set(
        "mapreduce.output.fileoutputformat.outputdir",
        format_args!("{}{output}", fs.uri()),
    );
    settings.set(
        "mapreduce.input.fileinputformat.inputdir",
        options.inputs.join(","),
    );
    if settings.get(mapreduce::keys::MAPS).is_none() {
        settings.set(mapreduce::keys::MAPS, if local { 1 } else { 2 });
    }
    // Hadoop's local runner starts commands where the user stands, and scripts rely on it.
    if local && ships_nothing {
        settings.set(keys::DIRECTORY, env::current_dir()?.display());
    }
    // On the user's own machine, `python` means what it means in the user's shell.
    if is_on_this_machine(&settings, local)
        && settings.get(&path_setting()).is_none()
        && let Ok(path) = env::var("PATH")
    {
        settings.set(&path_setting(), path);
    }
    Ok(settings)
}

fn is_on_this_machine(settings: &Settings, local: bool) -> bool {
    let is_loopback = |address: &str| {
        address.starts_with("localhost:")
            || address
                .parse::<SocketAddr>()
                .is_ok_and(|it| it.ip().is_loopback())
    };
    local || settings.get(JOBTRACKER_ADDRESS).is_some_and(is_loopback)
}

fn path_setting() -> String {
    format!("{}PATH", keys::ENV_PREFIX)
}

fn warn_of_idle_options(settings: &Settings) -> Result<()> {
    if settings.parse_or(REDUCES, 1_u32)? == 0 {
        for (role, key) in [("combiner", keys::COMBINER), ("reducer", keys::REDUCER)] {
            if let Some(line) = settings.get(key).filter(|line| *line != "NONE") {
                warn(format_args!(
                    "The {role} `{line}` is ignored, because the job has 0 reduce tasks"
                ));
            }
        }
    }
    let partitioner =
        "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner".to_owned();
    let comparator = format!(
        "-D {}=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator",
        keys::COMPARATOR
    );
    for (option, class, remedy) in [
        (keys::PARTITIONER_OPTIONS, keys::PARTITIONER, &partitioner),
        (keys::PARTITION_FIELDS, keys::PARTITIONER, &partitioner),
        (keys::COMPARATOR_OPTIONS, keys::COMPARATOR, &comparator),
    ] {
        if settings.get(option).is_some()
            && !settings
                .get(class)
                .is_some_and(|class| class.contains("KeyFieldBased"))
        {
            warn(format_args!("{option} is ignored without {remedy}"));
        }
    }
    Ok(())
}

fn check_command(
    command: &Command,
    links: &[Link],
    settings: &Settings,
    local: bool,
) -> Result<()> {
    // `None` is a path outside the links, and `Some(None)` one that only a task can look at.
    let find = |name: &str| match settings.get(keys::DIRECTORY) {
        Some(dir) => Path::new(name)
            .is_relative()
            .then(|| Some(Path::new(dir).join(name))),
        None => links.iter().find_map(|link| link.follow(name)),
    };
    let [program, args @ ..] = command.words() else {
        return Ok(());
    };
    let is_script = |arg: &&String| {
        [".py", ".sh", ".pl", ".rb", ".awk", ".R", ".js", ".php"]
            .iter()
            .any(|suffix| arg.ends_with(suffix))
    };
    for script in args.iter().filter(is_script).map(String::as_str) {
        if find(script).is_none() && Path::new(script).is_relative() && Path::new(script).is_file()
        {
            let name = path::name(script);
            warn(format_args!(
                "Tasks will not find {script}, which {command} names. Ship it with -files {script}, and call it {name}"
            ));
        }
    }
    let path = settings
        .get(&path_setting())
        .filter(|_| is_on_this_machine(settings, local));
    // A relative entry of the PATH is resolved in the task's directory.
    let path = path
        .map(OsStr::new)
        .filter(|path| links.is_empty() || env::split_paths(path).all(|dir| dir.is_absolute()));
    if find(program) != Some(None) {
        let shipped = |name: &str| find(name).flatten().filter(|file| file.is_file());
        command.resolve(&Surroundings {
            shipped: &shipped,
            path,
        })?;
    }
    Ok(())
}

/// A name in the task's directory.
struct Link {
    name: String,
    /// What it stands for, if that is on the local disk as the task will see it.
    local: Option<PathBuf>,
}

impl Link {
    fn find(source: &str, unpacked: bool, file_systems: &FileSystems) -> Result<Self> {
        let (location, name) = client::jobs::split_link(source);
        let (fs, path) = file_systems.resolve_local(location)?;
        if fs.status(&path)?.is_none() {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("File {location} does not exist"),
            ));
        }
        Ok(Self {
            name: name.unwrap_or(path::name(&path)).to_owned(),
            local: (fs.uri() == "file://" && !unpacked).then(|| path.into()),
        })
    }

    /// If `name` leads through this link, the local file that it means.
    fn follow(&self, name: &str) -> Option<Option<PathBuf>> {
        let name: PathBuf = Path::new(name)
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        let rest = name.strip_prefix(&self.name).ok()?;
        Some(
            self.local
                .as_ref()
                .map(|local| local.iter().chain(rest).collect()),
        )
    }
}

fn warn(message: fmt::Arguments<'_>) {
    log("WARN", message);
}
