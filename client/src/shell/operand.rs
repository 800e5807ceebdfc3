//! The paths on a command line: what they name, and how they are echoed.

use std::fmt::Display;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use protocol::{Error, ErrorKind, Result};

use super::{Outcome, Shell, Stop};
use crate::fs::path::{self, TypedPath};
use crate::fs::{FileReader, FileStatus, FileSystem, glob, literal};

/// A path that may or may not exist.
#[derive(Clone)]
pub(super) struct Operand {
    pub fs: Arc<dyn FileSystem>,
    pub path: String,
    /// The path in the form typed: relative, absolute or a URI.
    pub shown: String,
    pub status: Option<FileStatus>,
}

/// A path that exists.
#[derive(Clone)]
pub(super) struct Item {
    pub fs: Arc<dyn FileSystem>,
    pub shown: String,
    pub status: FileStatus,
}

/// What is wrong with a path, in Hadoop's words.
#[derive(Clone, Copy)]
pub(super) enum Problem {
    Missing,
    Exists,
    IsDirectory,
    NotDirectory,
    NotEmpty,
}

impl Problem {
    pub fn at(self, shown: &str) -> Error {
        let (kind, text) = match self {
            Self::Missing => (ErrorKind::NotFound, "No such file or directory"),
            Self::Exists => (ErrorKind::AlreadyExists, "File exists"),
            Self::IsDirectory => (ErrorKind::InvalidArgument, "Is a directory"),
            Self::NotDirectory => (ErrorKind::ParentNotDirectory, "Is not a directory"),
            Self::NotEmpty => (ErrorKind::NotEmpty, "Directory is not empty"),
        };
        Error::new(kind, format!("`{shown}': {text}"))
    }
}

/// Any other complaint about a path.
pub(super) fn path_error(shown: &str, text: impl Display) -> Error {
    Error::other(format!("`{shown}': {text}"))
}

/// A full URI as Hadoop writes it in errors, where a local one has a single slash.
pub(super) fn uri(fs: &dyn FileSystem, path: &str) -> String {
    format!("{}{path}", if fs.is_local() { "file:" } else { fs.uri() })
}

impl Shell {
    /// Expands every glob before any work starts, and reports those that match nothing.
    pub(super) fn expand(&mut self, patterns: &[String]) -> Outcome<Vec<Operand>> {
        let mut operands = Vec::new();
        for pattern in patterns {
            let matches = self.attempt(|shell| match shell.matches(pattern)? {
                matches if matches.is_empty() => Err(Problem::Missing.at(pattern).into()),
                matches => Ok(matches),
            })?;
            operands.extend(matches.into_iter().flatten());
        }
        Ok(operands)
    }

    /// What a glob matches. A pattern with no wildcard stands for itself even if nothing is there.
    pub(super) fn matches(&self, pattern: &str) -> Outcome<Vec<Operand>> {
        let typed = TypedPath::parse(pattern).map_err(Stop::misused)?;
        let (fs, absolute) = self.file_systems.resolve(pattern)?;
        let found = glob(&*fs, &absolute)?;
        if let Some(shown) = literal(pattern).filter(|_| found.is_empty()) {
            let (fs, path) = self.file_systems.resolve(&shown)?;
            if !fs.is_local() && path.contains(':') {
                return Err(Stop::misused(format!(
                    "{path} is not a valid DFS filename: it has a colon"
                )));
            }
            return Ok(vec![Operand {
                fs,
                path,
                shown,
                status: None,
            }]);
        }
        let operand = |status: FileStatus| Operand {
            fs: Arc::clone(&fs),
            path: status.path.clone(),
            shown: in_form_of(&typed, &status.path, fs.working_dir()),
            status: Some(status),
        };
        Ok(found.into_iter().map(operand).collect())
    }

    /// The one path that a destination's glob matches.
    pub(super) fn single(&self, pattern: &str) -> Outcome<Operand> {
        let mut matches = self.matches(pattern)?;
        match matches.pop() {
            Some(only) if matches.is_empty() => Ok(only),
            Some(_) => Err(path_error(pattern, "Too many matches").into()),
            None => Err(Problem::Missing.at(pattern).into()),
        }
    }

    /// A path on the local disk, taken letter for letter: the user's shell has expanded any glob.
    pub(super) fn local(&self, typed: &str) -> Outcome<Operand> {
        TypedPath::parse(typed).map_err(Stop::misused)?;
        let (fs, path) = self.file_systems.resolve_local(typed)?;
        Ok(Operand {
            status: fs.status(&path)?,
            fs,
            path,
            shown: typed.to_owned(),
        })
    }

    /// Like [`Self::local`]. Hadoop reads these as URIs, so its users write `%20` for a space.
    pub(super) fn local_source(&self, typed: &str) -> Outcome<Operand> {
        let exact = self.local(typed)?;
        if exact.status.is_none()
            && let Ok(decoded) = percent_decode_str(typed).decode_utf8()
            && let Ok(
                decoded @ Operand {
                    status: Some(_), ..
                },
            ) = self.local(&decoded)
        {
            return Ok(decoded);
        }
        Ok(exact)
    }
}

impl Operand {
    pub fn existing(self) -> Result<Item> {
        let status = self
            .status
            .ok_or_else(|| Problem::Missing.at(&self.shown))?;
        Ok(Item {
            fs: self.fs,
            shown: self.shown,
            status,
        })
    }

    pub fn is_dir(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.is_dir)
    }

    pub fn uri(&self) -> String {
        uri(&*self.fs, &self.path)
    }

    /// The entry `name` of this directory, not yet looked up.
    pub fn child(&self, name: &str) -> Self {
        Self {
            fs: Arc::clone(&self.fs),
            path: path::join(&self.path, name),
            shown: show_child(&self.shown, name),
            status: None,
        }
    }

    pub fn looked_up(mut self) -> Result<Self> {
        self.status = self.fs.status(&self.path)?;
        Ok(self)
    }

    /// Fails unless something new can be made here. A path typed as `dir/` must itself exist.
    pub fn require_parent(&self) -> Result<()> {
        let needed = match path::name(&self.shown) {
            "" | "." | ".." => &self.path,
            _ => path::parent(&self.path).unwrap_or("/"),
        };
        if self.fs.status(needed)?.is_some() {
            return Ok(());
        }
        let missing = Problem::Missing.at(&self.shown);
        Err(Error::new(
            missing.kind(),
            format!("{missing}: `{}'", self.uri()),
        ))
    }
}

impl Item {
    pub fn path(&self) -> &str {
        &self.status.path
    }

    pub fn name(&self) -> &str {
        path::name(self.path())
    }

    pub fn children(&self) -> Result<Vec<Self>> {
        let child = |status: FileStatus| Self {
            fs: Arc::clone(&self.fs),
            shown: show_child(&self.shown, path::name(&status.path)),
            status,
        };
        Ok(self.fs.list(self.path())?.into_iter().map(child).collect())
    }

    pub fn require_file(&self) -> Result<()> {
        match self.status.is_dir {
            true => Err(Problem::IsDirectory.at(&self.shown)),
            false => Ok(()),
        }
    }

    pub fn open(&self) -> Result<Box<dyn FileReader>> {
        self.require_file()?;
        self.fs.open(self.path())
    }
}

fn show_child(dir: &str, name: &str) -> String {
    if dir == "." {
        name.to_owned()
    } else {
        path::join(dir, name)
    }
}

fn in_form_of(typed: &TypedPath, path: &str, working_dir: &str) -> String {
    if let Some(scheme) = &typed.scheme {
        return format!(
            "{scheme}://{}{path}",
            typed.authority.as_deref().unwrap_or_default()
        );
    }
    if typed.path.starts_with('/') {
        return path.to_owned();
    }
    let (mut base, mut names) = (working_dir, Vec::new());
    let rest = loop {
        match path::within(path, base) {
            Some(rest) => break rest,
            None => base = path::parent(base).unwrap_or("/"),
        }
        names.push("..");
    };
    names.extend((!rest.is_empty()).then_some(rest));
    if names.is_empty() {
        ".".to_owned()
    } else {
        names.join("/")
    }
}
