//! One page of a folder, which costs the same however large the folder is.

use client::fs::{FileStatus, FileSystem, path};
use client::hdfs::Hdfs;
use protocol::Result;
use serde::Serialize;

use super::{Entry, Options};

const PAGE_ENTRIES: usize = 100;

#[derive(Serialize)]
pub(super) struct Listing {
    pub entries: Vec<Entry>,
    /// The `after` of the next page, if there is one.
    pub next_after: Option<String>,
    /// How many entries come before these.
    #[serde(skip)]
    pub skipped: usize,
    #[serde(skip)]
    pub from: String,
}

impl Listing {
    pub fn read(hdfs: &Hdfs, folder: &FileStatus, options: &Options) -> Result<Self> {
        let Options { after, from, .. } = options;
        let page = hdfs.list_page(&folder.path, after.max(from))?;
        let mut entries = page.entries;
        if from > after && !from.contains('/') {
            // What is typed need not be a valid name.
            let exact = hdfs.status(&path::join(&folder.path, from)).ok().flatten();
            entries.splice(..0, exact);
        }
        let left = entries.len() + page.remaining as usize;
        entries.truncate(PAGE_ENTRIES);
        let last = entries.last().filter(|_| left > entries.len());
        Ok(Self {
            next_after: last.map(|last| path::name(&last.path).to_owned()),
            entries: entries.into_iter().map(Entry::new).collect(),
            skipped: (folder.children as usize).saturating_sub(left),
            from: from.clone(),
        })
    }

    pub fn is_partial(&self) -> bool {
        self.skipped > 0 || self.next_after.is_some()
    }
}
