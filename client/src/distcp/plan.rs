//! What goes where, by Hadoop's rules. Making a plan changes nothing.

use std::collections::HashSet;
use std::collections::btree_map::{BTreeMap, Entry as Slot};
use std::net::ToSocketAddrs;
use std::sync::Arc;

use protocol::net::namenode_address;
use protocol::{Error, ErrorKind, Result};

use super::options::Options;
use crate::fs::{FileStatus, FileSystem, FileSystems, glob, path};

pub(super) struct Plan {
    /// The target's file system.
    pub fs: Arc<dyn FileSystem>,
    pub target: String,
    /// Parents come before their children.
    pub entries: Vec<Entry>,
    /// What the target's directories hold that no source does.
    pub extraneous: Vec<String>,
    /// One complaint for each source whose place another has taken.
    pub duplicates: Vec<Error>,
}

/// One file or directory to copy.
pub(super) struct Entry {
    pub fs: Arc<dyn FileSystem>,
    pub source: FileStatus,
    pub target: String,
    /// What is at `target` now.
    pub existing: Option<FileStatus>,
}

impl Plan {
    pub fn make(options: &Options, file_systems: &FileSystems) -> Result<Self> {
        let (fs, target) = file_systems.resolve(&options.target)?;
        let top = fs.status(&target)?;
        let mut plan = Self {
            fs,
            target,
            entries: Vec::new(),
            extraneous: Vec::new(),
            duplicates: Vec::new(),
        };
        let roots = plan.roots(options, file_systems, top.as_ref())?;
        let excluded = plan.walk_sources(roots, options)?;
        plan.survey_target(top, &excluded)?;
        Ok(plan)
    }

    /// The directory that everything goes under.
    pub fn base(&self) -> &str {
        match &self.entries[..] {
            [only] if !only.source.is_dir => path::parent(&only.target).unwrap_or("/"),
            _ => &self.target,
        }
    }

    /// Places each source that the command line names.
    fn roots(
        &self,
        options: &Options,
        file_systems: &FileSystems,
        top: Option<&FileStatus>,
    ) -> Result<Vec<Entry>> {
        let mut roots = Vec::new();
        for pattern in &options.sources {
            let (fs, pattern) = file_systems.resolve(pattern)?;
            let matches = glob(&*fs, &pattern)?;
            if matches.is_empty() {
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("{}{pattern} doesn't exist", fs.uri()),
                ));
            }
            let entry = |source| Entry {
                fs: Arc::clone(&fs),
                source,
                target: self.target.clone(),
                existing: None,
            };
            roots.extend(matches.into_iter().map(entry));
        }
        let top_is_dir = top.is_some_and(|top| top.is_dir);
        if roots.len() > 1 && top.is_some() && !top_is_dir {
            return Err(Error::invalid(format!(
                "Multiple source being copied to a file: {}",
                options.target
            )));
        }
        let becomes_target = roots.len() == 1 && !top_is_dir;
        for root in &mut roots {
            let merges = root.source.is_dir && (options.merges() || root.source.path == "/");
            if !becomes_target && !merges {
                root.target = path::join(&self.target, path::name(&root.source.path));
            }
            let real_source = real_path(&*root.fs, &root.source.path);
            let in_danger = real_source == real_path(&*self.fs, &root.target)
                || options.delete && self.holds(&real_source);
            if in_danger && are_one(&*root.fs, &*self.fs) {
                return Err(Error::invalid(format!(
                    "the copy would replace or delete its source, {}",
                    root.source_uri()
                )));
            }
        }
        Ok(roots)
    }

    /// Finds everything under `pending`. Returns the targets of what the filters leave out.
    fn walk_sources(
        &mut self,
        mut pending: Vec<Entry>,
        options: &Options,
    ) -> Result<HashSet<String>> {
        let (mut placed, mut excluded) = (BTreeMap::<String, Entry>::new(), HashSet::new());
        while let Some(entry) = pending.pop() {
            if options.excluded.is_match(&entry.source_uri()) {
                excluded.insert(entry.target);
                continue;
            }
            if entry.source.is_dir {
                pending.extend(
                    entry
                        .fs
                        .list(&entry.source.path)?
                        .into_iter()
                        .map(|source| Entry {
                            fs: Arc::clone(&entry.fs),
                            target: path::join(&entry.target, path::name(&source.path)),
                            source,
                            existing: None,
                        }),
                );
            }
            match placed.entry(entry.target.clone()) {
                Slot::Vacant(slot) => drop(slot.insert(entry)),
                Slot::Occupied(other) if other.get().source.is_dir && entry.source.is_dir => {}
                Slot::Occupied(other) => {
                    let [one, other] = [&entry, other.get()].map(Entry::source_uri);
                    self.duplicates.push(Error::invalid(format!(
                        "File {one} and {other} would cause duplicates"
                    )));
                }
            }
        }
        self.entries = placed.into_values().collect();
        Ok(excluded)
    }

    /// Learns what is already there, from one listing of each directory that will be written to.
    fn survey_target(&mut self, top: Option<FileStatus>, excluded: &HashSet<String>) -> Result<()> {
        let Some(top) = top.filter(|_| !excluded.contains(&self.target)) else {
            return Ok(());
        };
        let by_path = |status: FileStatus| (status.path.clone(), status);
        let mut found: BTreeMap<_, _> = self
            .fs
            .list(&top.path)?
            .into_iter()
            .chain([top])
            .map(by_path)
            .collect();
        for entry in &mut self.entries {
            let Some(existing) = found.remove(&entry.target) else {
                continue;
            };
            if existing.is_dir != entry.source.is_dir {
                let [target, source] = [&existing, &entry.source]
                    .map(|status| if status.is_dir { "dir" } else { "file" });
                let uri = format!("{}{}", self.fs.uri(), entry.target);
                return Err(Error::invalid(format!(
                    "Can't replace {uri}. Target is {target}, Source is {source}"
                )));
            }
            if existing.is_dir && entry.target != self.target {
                found.extend(self.fs.list(&entry.target)?.into_iter().map(by_path));
            }
            entry.existing = Some(existing);
        }
        self.extraneous = found
            .into_keys()
            .filter(|path| *path != self.target && !excluded.contains(path))
            // What lies behind a link is not the target's to delete.
            .filter(|path| self.holds(&real_path(&*self.fs, path::parent(path).unwrap_or("/"))))
            .collect();
        Ok(())
    }

    fn holds(&self, real: &str) -> bool {
        path::within(real, &real_path(&*self.fs, &self.target)).is_some()
    }
}

impl Entry {
    pub fn source_uri(&self) -> String {
        format!("{}{}", self.fs.uri(), self.source.path)
    }
}

/// `path`, with any local links followed.
fn real_path(fs: &dyn FileSystem, path: &str) -> String {
    let real = fs.is_local().then(|| std::fs::canonicalize(path).ok());
    real.flatten()
        .map_or_else(|| path.to_owned(), |real| real.display().to_string())
}

/// Whether both are one file system, perhaps under two host names.
fn are_one(a: &dyn FileSystem, b: &dyn FileSystem) -> bool {
    let addresses = |fs: &dyn FileSystem| -> HashSet<_> {
        let address = fs.uri().strip_prefix("hdfs://").map(namenode_address);
        let resolved = address.and_then(|address| address.to_socket_addrs().ok());
        resolved.into_iter().flatten().collect()
    };
    a.uri() == b.uri() || !addresses(a).is_disjoint(&addresses(b))
}
