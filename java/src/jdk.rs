//! Finding Java.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use protocol::{Error, ErrorKind, Result};

/// The oldest Java that Hadoop's jars run on.
pub const OLDEST: u32 = 17;
const FIX: &str = "install JDK 17 or newer (on Debian or Ubuntu: apt install \
                   default-jdk-headless), and put it on the PATH or name it with JAVA_HOME";

/// A Java that is new enough.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jdk {
    pub home: PathBuf,
    /// As in `17.0.15`.
    pub version: String,
    feature: u32,
}

impl Jdk {
    /// That of `JAVA_HOME`, or else of the `PATH`.
    pub fn find() -> Result<Self> {
        if let Some(home) = env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
            return Self::at(Path::new(&home));
        }
        let path = env::var_os("PATH").unwrap_or_default();
        let mut found = env::split_paths(&path).flat_map(|dir| dir.join("java").canonicalize());
        let java = found.next();
        let java = java.ok_or_else(|| missing("Java jobs need Java, and there is none"))?;
        let beside = java.ancestors().nth(2);
        match beside.filter(|home| home.join("release").exists()) {
            Some(home) => Self::at(home),
            None => Self::ask(&java),
        }
    }

    /// The one installed in `home`.
    pub fn at(home: &Path) -> Result<Self> {
        let java = home.join("bin/java");
        if !java.is_file() {
            return Err(missing(&format!("there is no {}", java.display())));
        }
        let release = fs::read_to_string(home.join("release")).unwrap_or_default();
        match property(&release, "JAVA_VERSION=") {
            Some(version) => Self::new(home, version),
            None => Self::ask(&java),
        }
    }

    /// `java`, with the options that every JVM of ours has, and the user's own `options` last.
    pub fn java(&self, defaults: &[&str], options: &[String]) -> Command {
        let mut java = Command::new(self.home.join("bin/java"));
        // A JVM's warnings about its class archive would go to the job's standard output.
        java.args(["-Xlog:disable", "-XX:-UsePerfData"]);
        if self.feature >= 24 {
            java.arg("--enable-native-access=ALL-UNNAMED");
            java.arg("--sun-misc-unsafe-memory-access=allow");
        }
        let chooses_collector = |it: &String| it.starts_with("-XX:+Use") && it.ends_with("GC");
        if !options.iter().any(chooses_collector) {
            java.arg("-XX:+UseSerialGC");
        }
        java.args(defaults).args(options);
        java
    }

    /// The compiler, which a bare runtime lacks.
    pub fn javac(&self) -> Result<Command> {
        let javac = self.home.join("bin/javac");
        if !javac.is_file() {
            return Err(missing(&format!("{} has no javac", self.home.display())));
        }
        Ok(Command::new(javac))
    }

    /// For a `java` that is a version manager's script.
    fn ask(java: &Path) -> Result<Self> {
        let mut command = Command::new(java);
        let said = command.args(["-XshowSettings", "-version"]).output();
        let said =
            String::from_utf8_lossy(&said.map(|it| it.stderr).unwrap_or_default()).into_owned();
        match property(&said, "java.home =").zip(property(&said, "java.version =")) {
            Some((home, version)) => Self::new(Path::new(home), version),
            None => Err(missing(&format!("{} does not run", java.display()))),
        }
    }

    fn new(home: &Path, version: &str) -> Result<Self> {
        let mut numbers = version.trim_start_matches("1.").split(['.', '-', '+']);
        let feature = numbers.next().and_then(|it| it.parse().ok()).unwrap_or(0);
        if feature < OLDEST {
            let home = home.display();
            return Err(missing(&format!(
                "{home} is Java {version}, which is too old"
            )));
        }
        Ok(Self {
            home: std::path::absolute(home)?,
            version: version.to_owned(),
            feature,
        })
    }
}

fn property<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let value = text.lines().find_map(|line| line.trim().strip_prefix(name));
    value.map(|value| value.trim().trim_matches('"'))
}

fn missing(cause: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("{cause}: {FIX}"))
}
