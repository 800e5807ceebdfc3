//! Hadoop's globs: `*`, `?`, `[a-z]`, `[^a]`, `[!a]`, `{a,b/c}` and `\` to escape.

use protocol::{Error, ErrorKind, Result};
use regex::Regex;

use super::{FileStatus, FileSystem, path};

/// How many patterns the groups that contain a `/` may multiply into.
const MAX_EXPANSIONS: usize = 100_000;

/// Everything that an absolute `pattern` matches, in byte order. No match is an empty list.
pub fn glob(fs: &dyn FileSystem, pattern: &str) -> Result<Vec<FileStatus>> {
    // Nobody typed the working directory, so a bracket in its name is no pattern.
    let (base, pattern) = match path::within(pattern, fs.working_dir()) {
        Some(rest) => (fs.working_dir(), rest),
        None => ("/", pattern),
    };
    let mut matches = Vec::new();
    for pattern in expand_groups_with_slashes(pattern)? {
        matches.extend(walk(fs, base, &pattern)?);
    }
    matches.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(matches)
}

/// Whether `pattern` can match anything but one fixed path.
pub fn has_wildcard(pattern: &str) -> bool {
    unescaped(pattern).any(|(_, c)| "*?[{".contains(c))
}

/// The one path that `pattern` stands for, if it has no wildcard.
pub fn literal(pattern: &str) -> Option<String> {
    (!has_wildcard(pattern)).then(|| unescape(pattern))
}

/// A glob for one name.
#[derive(Debug)]
pub struct NamePattern(Regex);

impl NamePattern {
    /// Compiles `glob`.
    pub fn new(glob: &str) -> Result<Self> {
        let illegal = |why| Error::invalid(format!("Illegal file pattern: {why}: `{glob}'"));
        let mut regex = String::from("(?s)^(?:");
        let (mut in_class, mut groups) = (false, 0);
        let mut chars = glob.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\\' => push_literal(
                    &mut regex,
                    chars
                        .next()
                        .ok_or_else(|| illegal("missing escaped character"))?,
                ),
                ']' if in_class => {
                    in_class = false;
                    regex.push(']');
                }
                '-' if in_class => regex.push('-'),
                _ if in_class => push_literal(&mut regex, c),
                '[' => {
                    in_class = true;
                    let negated = chars.next_if(|c| "^!".contains(*c)).is_some();
                    regex.push_str(if negated { "[^" } else { "[" });
                }
                '*' => regex.push_str(".*"),
                '?' => regex.push('.'),
                '{' => {
                    groups += 1;
                    regex.push_str("(?:");
                }
                ',' if groups > 0 => regex.push('|'),
                '}' if groups > 0 => {
                    groups -= 1;
                    regex.push(')');
                }
                _ => push_literal(&mut regex, c),
            }
        }
        if in_class {
            return Err(illegal("unclosed character class"));
        }
        if groups > 0 {
            return Err(illegal("unclosed group"));
        }
        let regex = Regex::new(&(regex + ")$"));
        regex
            .map(Self)
            .map_err(|_| illegal("invalid character class, or too large"))
    }

    /// Whether the whole of `name` matches.
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

fn push_literal(regex: &mut String, c: char) {
    regex.push_str(&regex::escape(c.encode_utf8(&mut [0; 4])));
}

/// Matches one component at a time. Fixed components cost no call, except for the last.
fn walk(fs: &dyn FileSystem, base: &str, pattern: &str) -> Result<Vec<FileStatus>> {
    let mut dirs = vec![base.to_owned()];
    let mut components = pattern
        .split('/')
        .filter(|name| !name.is_empty())
        .peekable();
    while let Some(component) = components.next() {
        if let Some(name) = literal(component) {
            dirs = dirs
                .iter()
                .map(|dir| path::normalize(&path::join(dir, &name)))
                .collect();
            continue;
        }
        let pattern = NamePattern::new(component)?;
        let mut found = Vec::new();
        for dir in &dirs {
            let entries = unless_absent(fs.list(dir))?.into_iter();
            // A file lists as itself.
            found
                .extend(entries.filter(|entry| {
                    entry.path != *dir && pattern.matches(path::name(&entry.path))
                }));
        }
        if components.peek().is_none() {
            return Ok(found);
        }
        dirs = found
            .into_iter()
            .filter(|entry| entry.is_dir)
            .map(|entry| entry.path)
            .collect();
    }
    dirs.iter()
        .filter_map(|path| unless_absent(fs.status(path)).transpose())
        .collect()
}

fn unless_absent<T: Default>(result: Result<T>) -> Result<T> {
    result.or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::ParentNotDirectory => Ok(T::default()),
        _ => Err(error),
    })
}

/// Turns `{a/b,c}/d` into `a/b/d` and `c/d`, so that each pattern splits into components.
fn expand_groups_with_slashes(pattern: &str) -> Result<Vec<String>> {
    let (mut pending, mut expanded) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        let Some(marks) = first_group_with_slash(&pattern) else {
            expanded.push(pattern);
            continue;
        };
        let (before, after) = (&pattern[..marks[0]], &pattern[marks[marks.len() - 1] + 1..]);
        let choices = marks.windows(2).map(|pair| &pattern[pair[0] + 1..pair[1]]);
        pending.extend(choices.map(|choice| format!("{before}{choice}{after}")));
        if pending.len() + expanded.len() > MAX_EXPANSIONS {
            return Err(Error::invalid(format!(
                "Illegal file pattern: more than {MAX_EXPANSIONS} alternatives"
            )));
        }
    }
    Ok(expanded)
}

/// The offsets of such a group's opening brace, its own commas and its closing brace.
fn first_group_with_slash(pattern: &str) -> Option<Vec<usize>> {
    let (mut marks, mut depth, mut has_slash) = (Vec::new(), 0, false);
    for (at, c) in unescaped(pattern) {
        match (c, depth) {
            ('{', 0) => (marks, depth, has_slash) = (vec![at], 1, false),
            ('{', _) => depth += 1,
            (',', 1) => marks.push(at),
            ('/', _) => has_slash = true,
            ('}', 1) if has_slash => return Some([marks, vec![at]].concat()),
            ('}', 1..) => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The characters that no backslash protects, with their offsets.
fn unescaped(pattern: &str) -> impl Iterator<Item = (usize, char)> {
    let mut escaped = false;
    pattern.char_indices().filter(move |&(_, c)| {
        let was_escaped = escaped;
        escaped = c == '\\' && !was_escaped;
        !was_escaped && !escaped
    })
}

fn unescape(component: &str) -> String {
    let mut chars = component.chars();
    std::iter::from_fn(|| match chars.next()? {
        '\\' => chars.next().or(Some('\\')),
        c => Some(c),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fs::LocalFs;

    #[test]
    fn patterns_match_as_in_hadoop() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().to_str().unwrap();
        std::fs::create_dir_all(dir.path().join("d/e")).unwrap();
        for name in ["a1", "a2", "b*", "é1", "d/x", "d/e/y"] {
            std::fs::write(dir.path().join(name), "").unwrap();
        }
        let fs = LocalFs::new().unwrap();
        for (pattern, expected) in [
            ("?1", "a1 é1"),
            ("[!a]?", "b* é1"),
            ("a[1-2]", "a1 a2"),
            (r"b\*", "b*"),
            ("*/*", "d/e d/x"),
            ("{d/{x,e/y},a1}", "a1 d/e/y d/x"),
            ("{a,b}{2,3}", "a2"),
            ("a1/*", ""),
            ("missing/*", ""),
        ] {
            let found = glob(&fs, &path::join(root, pattern)).unwrap();
            let names: Vec<_> = found
                .iter()
                .map(|file| path::within(&file.path, root).unwrap())
                .collect();
            assert_eq!(names.join(" "), expected, "{pattern}");
        }
        for illegal in ["a[1", "{a,b", "[z-a]", &"{a/b,c}".repeat(20)] {
            let error = glob(&fs, &path::join(root, illegal)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        }
    }
}
