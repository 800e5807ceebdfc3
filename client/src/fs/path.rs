//! Paths as people type them, and the arithmetic on resolved ones.

use std::fmt;

use protocol::{Error, Result};

/// A path or URI as typed, with `//`, `.` and `..` resolved. As in Hadoop, `%` is just a character.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypedPath {
    /// `hdfs` or `file`, if one was given.
    pub scheme: Option<String>,
    /// The `host:port`, which may be empty, if `//` introduced one.
    pub authority: Option<String>,
    /// The path. It may be relative, and is empty for the working directory.
    pub path: String,
}

impl TypedPath {
    /// Parses a path or URI.
    pub fn parse(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::invalid("Can not create a Path from an empty string"));
        }
        let (scheme, rest) = match text.split_once(':') {
            Some((scheme, rest)) if is_scheme(scheme) && rest.starts_with('/') => {
                (Some(scheme.to_ascii_lowercase()), rest)
            }
            _ => (None, text),
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) if scheme.is_some() => {
                let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                (Some(authority.to_owned()), path)
            }
            _ => (None, rest),
        };
        Ok(Self {
            scheme,
            authority,
            path: normalize(path),
        })
    }

    /// The absolute path, for a file system whose working directory is `working_dir`.
    pub fn absolute(&self, working_dir: &str) -> String {
        if self.path.starts_with('/') {
            self.path.clone()
        } else {
            normalize(&join(working_dir, &self.path))
        }
    }
}

impl fmt::Display for TypedPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(scheme) = &self.scheme {
            write!(f, "{scheme}:")?;
        }
        if let Some(authority) = &self.authority {
            write!(f, "//{authority}")?;
        }
        f.write_str(&self.path)
    }
}

/// `name` under `dir`.
pub fn join(dir: &str, name: &str) -> String {
    format!("{}/{name}", dir.strip_suffix('/').unwrap_or(dir))
}

/// The directory that holds an absolute path, or `None` for the root.
pub fn parent(path: &str) -> Option<&str> {
    match path.rsplit_once('/')? {
        (_, "") => None,
        ("", _) => Some("/"),
        (parent, _) => Some(parent),
    }
}

/// The last component, which is empty for the root.
pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// What follows `dir` in `path`, if `path` is `dir` or lies under it.
pub fn within<'a>(path: &'a str, dir: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(dir.strip_suffix('/').unwrap_or(dir))?;
    rest.strip_prefix('/').or(rest.is_empty().then_some(""))
}

/// Resolves `//`, `.` and `..`. A relative path keeps its leading `..`; the root is its own parent.
pub fn normalize(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            ".." if !root.is_empty() => {}
            name => names.push(name),
        }
    }
    root.to_owned() + &names.join("/")
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_paths_resolve() {
        for (typed, shown, absolute) in [
            ("a//b/./c/", "a/b/c", "/user/me/a/b/c"),
            (".", "", "/user/me"),
            ("../x", "../x", "/user/x"),
            ("/../a/../b", "/b", "/b"),
            ("12:30 a%20b", "12:30 a%20b", "/user/me/12:30 a%20b"),
            ("file:/tmp", "file:/tmp", "/tmp"),
            ("hdfs:///", "hdfs:///", "/"),
            ("hdfs://nn:9000", "hdfs://nn:9000", "/user/me"),
            ("hdfs://nn:9000//a/", "hdfs://nn:9000/a", "/a"),
        ] {
            let path = TypedPath::parse(typed).unwrap();
            assert_eq!(path.to_string(), shown);
            assert_eq!(path.absolute("/user/me"), absolute);
        }
    }

    #[test]
    fn within_compares_whole_names() {
        assert_eq!(within("/a/b/c", "/a"), Some("b/c"));
        assert_eq!(within("/a", "/a"), Some(""));
        assert_eq!(within("/a", "/"), Some("a"));
        assert_eq!(within("/ab", "/a"), None);
    }
}
