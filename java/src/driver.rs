//! `howdah jar JOB.jar`: the user's `main`, in a JVM whose jobs come to this process.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::net::UnixListener;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, thread};

use protocol::settings::keys::{JOBTRACKER_ADDRESS, TOKEN_FILE};
use protocol::settings::{LOCAL_CONF_DIR, howdah_dir};
use protocol::{Context, Error, Result, Settings, disk, trust};

use crate::bridge::{self, Bridge, option};
use crate::calls::Calls;
use crate::jdk::Jdk;

/// Runs a jar's main class, and gives its exit code. Unless the manifest names the class, it is the
/// first argument.
pub fn run_jar(jar: &str, args: &[String]) -> Result<u8> {
    // Before a first use fetches anything for it.
    zip::ZipArchive::new(File::open(jar).context(|| jar)?)
        .map_err(|error| Error::invalid(format!("{jar} is not a valid jar: {error}")))?;
    launch(jar, args)
}

/// Runs the class that is the first argument, from Hadoop's jars or `HADOOP_CLASSPATH`.
pub fn run_class(args: &[String]) -> Result<u8> {
    launch("", args)
}

/// What a job is compiled against: the cluster's settings, Hadoop's jars and `HADOOP_CLASSPATH`.
pub fn class_path() -> Result<OsString> {
    let jars = Bridge::get(&Jdk::find()?)?.jars()?;
    let own = user_class_path(&jars);
    bridge::join([conf_dir()?].iter().chain(&jars).chain(&own))
}

fn launch(jar: &str, args: &[String]) -> Result<u8> {
    let (settings, jdk) = (Settings::load()?, Jdk::find()?);
    let bridge = Bridge::get(&jdk)?;
    // Whoever reaches the socket in it submits jobs as this user.
    let dir = disk::private_temp_dir("howdah-driver-")?;
    let listener = UnixListener::bind(dir.path().join("socket"));
    let listener = listener.context(|| format!("cannot listen in {}", dir.path().display()))?;

    // With no cluster, Hadoop's local runner does the work, in this very JVM.
    let has_cluster = settings
        .get(JOBTRACKER_ADDRESS)
        .is_some_and(|it| it != "local");
    let defaults: &[&str] = if has_cluster {
        &[
            "-XX:TieredStopAtLevel=1",
            "-Xmn64m",
            "-Dhowdah.framework=howdah",
            "-Dhowdah.pause=1",
        ]
    } else {
        &["-Dhowdah.framework=local", "-Dhowdah.pause=50"]
    };
    let variables =
        ["HADOOP_OPTS", "HADOOP_CLIENT_OPTS"].map(|it| env::var(it).unwrap_or_default());
    let options = variables.iter().flat_map(|it| it.split_whitespace());
    let mut java = jdk.java(defaults, &options.map(str::to_owned).collect::<Vec<_>>());
    let mut own = user_class_path(&bridge.jars()?);
    java.arg(option("-Dhowdah.class.path=", bridge::join(&own)?.as_ref()));
    java.arg(option("-Dhowdah.driver.dir=", dir.path()));
    if let Ok(level) = env::var("HADOOP_ROOT_LOGGER") {
        java.arg(format!("-Dhadoop.root.logger={level}"));
    }
    let (loaded, lacks_archive) = (dir.path().join("classes"), !bridge.archive(&jdk).exists());
    java.args(lacks_archive.then(|| option("-XX:DumpLoadedClassList=", &loaded)));
    own.insert(0, conf_dir()?);
    if settings.get(TOKEN_FILE).is_some() {
        // Hadoop's client reads the token by itself, but neither its user nor the cluster's address.
        java.env("HADOOP_USER_NAME", trust::claimed_user(&settings)?);
        let conf = dir.path().join("conf");
        std::fs::create_dir(&conf)?;
        settings.store(&conf)?;
        own.insert(0, conf);
    }
    bridge.apply(&jdk, &own, &mut java)?;
    let java = java.args(["howdah.Launcher", jar]).args(args).spawn();
    let mut java = java.context(|| format!("cannot start {}", jdk.home.display()))?;

    let calls = Arc::new(Calls::new(settings, jdk.clone(), bridge.clone()));
    let serving = Arc::clone(&calls);
    thread::spawn(move || serving.serve(&listener));
    let status = java.wait()?;
    // Only a driver that ran a job has loaded what the next one will need.
    if lacks_archive && calls.has_submitted() && status.success() {
        // The job's exit code stands, whatever becomes of this.
        let _ = bridge.make_archive(&jdk, &loaded);
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.unwrap_or(1) as u8)
}

fn conf_dir() -> Result<PathBuf> {
    match env::var_os("HADOOP_CONF_DIR").filter(|dir| !dir.is_empty()) {
        Some(dir) => Ok(std::path::absolute(dir)?),
        None => Ok(howdah_dir()?.join(LOCAL_CONF_DIR)),
    }
}

/// `HADOOP_CLASSPATH` with its wildcards expanded. Tutorials put `$(hadoop classpath)` and a
/// `tools.jar` that is long gone in it, so what is `ours` or missing is left out.
fn user_class_path(ours: &[PathBuf]) -> Vec<PathBuf> {
    let variable = env::var_os("HADOOP_CLASSPATH").unwrap_or_default();
    let entries = env::split_paths(&variable).flat_map(std::path::absolute);
    let expanded = entries.flat_map(|entry| match entry.parent() {
        Some(dir) if entry.ends_with("*") => bridge::jars_in(dir).unwrap_or_default(),
        _ => vec![entry],
    });
    let is_own = |entry: &PathBuf| Path::exists(entry) && !ours.contains(entry);
    expanded.filter(is_own).collect()
}
