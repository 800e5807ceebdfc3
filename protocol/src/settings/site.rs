//! Finds and reads a configuration directory, and expands its `${variables}`.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use super::{Settings, keys, xml};
use crate::{Context, Error, Result, disk, trust};

/// The files of a configuration directory. A later one overrides an earlier.
pub const SITE_FILES: [&str; 4] = [
    "core-site.xml",
    "hdfs-site.xml",
    "yarn-site.xml",
    "mapred-site.xml",
];

/// Where a local cluster keeps its [`SITE_FILES`], within its directory.
pub const LOCAL_CONF_DIR: &str = "hadoop/etc/hadoop";

/// Hadoop's limit, which is what ends a variable that refers to itself.
const MAX_SUBSTITUTIONS: usize = 20;

/// The local cluster's directory: `$HOWDAH_DIR`, or `howdah` in the user's data directory.
pub fn howdah_dir() -> Result<PathBuf> {
    let dir = path_from_env("HOWDAH_DIR").or_else(|| Some(dirs::data_dir()?.join("howdah")));
    let dir = dir.ok_or_else(|| Error::invalid("there is no home directory: set HOWDAH_DIR"))?;
    Ok(path::absolute(dir)?)
}

impl Settings {
    /// A command's settings: [those of the site](Self::load_site), and of the token file that the
    /// environment names. Its cluster counts before the local one, and after `$HADOOP_CONF_DIR`.
    pub fn load() -> Result<Self> {
        let mut settings = Self::load_site()?;
        let Some((path, mut file)) = trust::TokenFile::from_env()? else {
            return Ok(settings);
        };
        if trust::namenode_of(&settings).is_none_or(|namenode| file.is_for(&namenode)) {
            // The file may be anyone's work, so it has no say in where the site's secret is sent.
            if settings.get(keys::SECRET_FILE).is_some() {
                file.directions.remove(keys::NAMENODE_CONTROL_ADDRESS);
                file.directions.remove(keys::TLS_PINNED);
            }
            settings.merge(&file.directions);
        } else if path_from_env("HADOOP_CONF_DIR").is_none() {
            // None of the local cluster's, whose secret must not go to another.
            settings = file.directions;
        }
        settings.set(keys::TOKEN_FILE, path);
        Ok(settings)
    }

    /// The settings in `$HADOOP_CONF_DIR`, or else the local cluster's. Empty if there is neither.
    pub fn load_site() -> Result<Self> {
        match path_from_env("HADOOP_CONF_DIR") {
            Some(dir) => {
                let found = dir.read_dir();
                found.context(|| format!("cannot read HADOOP_CONF_DIR {}", dir.display()))?;
                Self::from_dir(&dir)
            }
            None => howdah_dir().map_or(Ok(Self::default()), |dir| {
                Self::from_dir(&dir.join(LOCAL_CONF_DIR))
            }),
        }
    }

    /// The settings in those of the [`SITE_FILES`] that `dir` has.
    pub fn from_dir(dir: &Path) -> Result<Self> {
        let files = SITE_FILES.iter().map(|name| dir.join(name));
        let mut settings = Self::default();
        settings.merge_files(files.filter(|file| file.exists()))?;
        Ok(settings)
    }

    /// Lays one file, such as that of a `-conf` option, over these settings.
    pub fn merge_file(&mut self, file: &Path) -> Result<()> {
        self.merge_files([file.to_owned()])
    }

    /// Writes these settings into the [`SITE_FILES`] of `dir`, each where Hadoop keeps it, and
    /// keeps whatever else they hold. Files that are missing are created.
    pub fn store(&self, dir: &Path) -> Result<()> {
        let mut edits = Vec::new();
        for name in SITE_FILES {
            let own = self.0.iter().filter(|(key, _)| site_file_of(key) == name);
            let own = Self(
                own.map(|(key, value)| (key.clone(), value.clone()))
                    .collect(),
            );
            let file = dir.join(name);
            let text = xml::edit(&file, self, &own).context(|| file.display())?;
            if !fs::read(&file).is_ok_and(|old| old == text.as_bytes()) {
                edits.push((file, text));
            }
        }
        edits
            .iter()
            .try_for_each(|(file, text)| disk::write_durably(file, text.as_bytes()))
    }

    fn merge_files(&mut self, files: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let (mut read, mut finals) = (BTreeSet::new(), BTreeSet::new());
        for file in files {
            for property in xml::read(&file)? {
                let key = keys::current(&property.name).to_owned();
                if finals.contains(&key) {
                    continue;
                }
                if property.is_final {
                    finals.insert(key.clone());
                }
                self.set(&key, property.value);
                read.insert(key);
            }
        }
        for key in read {
            let value = self.expand(self.get(&key).unwrap_or_default());
            self.set(&key, value.context(|| &key)?);
        }
        Ok(())
    }

    /// Replaces innermost variables first. One that is not bound stays as written.
    fn expand(&self, value: &str) -> Result<String> {
        let mut value = value.to_owned();
        for _ in 0..=MAX_SUBSTITUTIONS {
            let bound = value.match_indices("${").find_map(|(start, _)| {
                let (name, _) = value[start + 2..].split_once(['}', '$'])?;
                let end = start + 2 + name.len();
                let text = self
                    .variable(name)
                    .filter(|_| value[end..].starts_with('}'));
                Some((start..=end, text?))
            });
            match bound {
                Some((range, text)) => value.replace_range(range, &text),
                None => return Ok(value),
            }
        }
        Err(Error::invalid(format!(
            "more than {MAX_SUBSTITUTIONS} substitutions: does a ${{variable}} refer to itself?"
        )))
    }

    fn variable(&self, name: &str) -> Option<String> {
        if let Some(name) = name.strip_prefix("env.") {
            return environment_variable(name);
        }
        let text = |path: PathBuf| path.into_os_string().into_string().ok();
        // Java's system properties, and the one default of Hadoop's that site files build on.
        let built_in = || match name {
            "user.name" => trust::current_user().ok(),
            "user.home" => text(dirs::home_dir()?),
            "user.dir" => text(env::current_dir().ok()?),
            "hadoop.tmp.dir" => Some("/tmp/hadoop-${user.name}".to_owned()),
            _ => None,
        };
        self.get(name).map(str::to_owned).or_else(built_in)
    }
}

fn site_file_of(key: &str) -> &'static str {
    let [core, hdfs, yarn, mapred] = SITE_FILES;
    match key.split('.').next() {
        Some("dfs") => hdfs,
        Some("yarn") => yarn,
        Some("mapreduce" | "mapred") => mapred,
        _ => core,
    }
}

/// `NAME`, `NAME-default` or `NAME:-default`, as in a shell.
fn environment_variable(expression: &str) -> Option<String> {
    let Some((name, default)) = expression.split_once('-') else {
        return env::var(expression).ok();
    };
    let value = match name.strip_suffix(':') {
        Some(name) => env::var(name).ok().filter(|value| !value.is_empty()),
        None => env::var(name).ok(),
    };
    Some(value.unwrap_or_else(|| default.to_owned()))
}

fn path_from_env(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}
