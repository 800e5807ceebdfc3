//! From a typed path to the file system that holds it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use protocol::settings::keys;
use protocol::{Error, ErrorKind, Result, Settings};

use super::path::TypedPath;
use super::{FileSystem, LocalFs};
use crate::hdfs::Hdfs;

/// Every file system that one user reaches, each connected once.
pub struct FileSystems {
    settings: Settings,
    user: String,
    local: OnceLock<Result<Arc<LocalFs>>>,
    /// By authority.
    clusters: Mutex<HashMap<String, Arc<Hdfs>>>,
}

impl FileSystems {
    /// Connects to nothing yet.
    pub fn new(settings: Settings, user: String) -> Self {
        Self {
            settings,
            user,
            local: OnceLock::new(),
            clusters: Mutex::default(),
        }
    }

    /// The settings that connections use.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The user whom connections claim.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The file system and absolute path that a path or URI names. With no scheme, it is on the
    /// default file system.
    pub fn resolve(&self, path_or_uri: &str) -> Result<(Arc<dyn FileSystem>, String)> {
        self.locate(&TypedPath::parse(path_or_uri)?)
    }

    /// Like [`Self::resolve`], but a path with no scheme is local, as for `-put` and `-files`.
    pub fn resolve_local(&self, path_or_uri: &str) -> Result<(Arc<dyn FileSystem>, String)> {
        let mut typed = TypedPath::parse(path_or_uri)?;
        typed.scheme.get_or_insert_with(|| "file".to_owned());
        self.locate(&typed)
    }

    /// The HDFS behind a file system that was resolved here, for the calls that only HDFS has.
    pub fn as_hdfs(&self, fs: &dyn FileSystem) -> Option<Arc<Hdfs>> {
        self.clusters
            .lock()
            .get(fs.uri().strip_prefix("hdfs://")?)
            .cloned()
    }

    fn locate(&self, typed: &TypedPath) -> Result<(Arc<dyn FileSystem>, String)> {
        let fs = self.connect(&self.authority(typed)?)?;
        let path = typed.absolute(fs.working_dir());
        Ok((fs, path))
    }

    fn authority(&self, typed: &TypedPath) -> Result<String> {
        let authority = typed.authority.as_deref().unwrap_or_default();
        match (typed.scheme.as_deref(), authority) {
            (Some("file"), "" | "localhost") => Ok(String::new()),
            (Some("file"), _) => Err(Error::invalid(format!(
                "Wrong FS: {typed}, expected: file:///"
            ))),
            (None, _) => self.authority(&self.default_fs()?),
            (Some("hdfs"), "") => match self.default_fs()? {
                default if default.scheme == typed.scheme => self.authority(&default),
                _ => Err(Error::invalid(format!(
                    "Incomplete HDFS URI, no host: {typed}"
                ))),
            },
            (Some("hdfs"), _) => Ok(authority.to_owned()),
            (Some(scheme), _) => Err(Error::new(
                ErrorKind::Unsupported,
                format!("No FileSystem for scheme \"{scheme}\""),
            )),
        }
    }

    /// The default file system's URI, which has a scheme and, for HDFS, an authority.
    fn default_fs(&self) -> Result<TypedPath> {
        let uri = self
            .settings
            .get(keys::DEFAULT_FS)
            .map(str::trim)
            .ok_or_else(|| {
                let remedy = "run `howdah start`, or name one with -fs hdfs://host:port";
                Error::new(
                    ErrorKind::Unreachable,
                    format!("no cluster is running: {remedy}"),
                )
            })?;
        let typed = match uri {
            "local" => TypedPath::parse("file:///"),
            _ if uri.contains(":/") => TypedPath::parse(uri),
            _ => TypedPath::parse(&format!("hdfs://{uri}")),
        }?;
        let has_host = typed
            .authority
            .as_ref()
            .is_some_and(|authority| !authority.is_empty());
        if typed.scheme.is_none() || typed.scheme.as_deref() == Some("hdfs") && !has_host {
            return Err(Error::invalid(format!(
                "{}={uri}: expected hdfs://host:port or file:///",
                keys::DEFAULT_FS
            )));
        }
        Ok(typed)
    }

    /// The local file system has the empty authority.
    fn connect(&self, authority: &str) -> Result<Arc<dyn FileSystem>> {
        if authority.is_empty() {
            return Ok(self
                .local
                .get_or_init(|| LocalFs::new().map(Arc::new))
                .clone()?);
        }
        let mut clusters = self.clusters.lock();
        if let Some(hdfs) = clusters.get(authority) {
            return Ok(hdfs.clone());
        }
        let hdfs = Arc::new(Hdfs::connect(authority, &self.settings, &self.user)?);
        clusters.insert(authority.to_owned(), Arc::clone(&hdfs));
        Ok(hdfs)
    }
}
