//! `/files/PATH`: a folder or a file, as the visitor's own shell would see it.
//!
//! The script uploads, renames and makes folders through WebHDFS. Only deleting has a route here,
//! because WebHDFS knows nothing of the trash.

mod file;
mod folder;

use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use client::fs::{FileStatus, FileSystem, Trash, path};
use client::hdfs::Hdfs;
use protocol::hdfs::calls::GetServerDefaults;
use protocol::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::figures::Figure;
use crate::page::{Page, Visit};
use crate::webhdfs::encode_path;
use crate::{GLANCE, PATIENCE};
use file::{Blocks, Preview};
use folder::Listing;

#[derive(Template, Serialize)]
#[template(path = "files.html")]
pub(crate) struct Files {
    #[serde(flatten)]
    entry: Entry,
    #[serde(flatten)]
    listing: Option<Listing>,
    #[serde(flatten)]
    blocks: Option<Blocks>,
    #[serde(skip_serializing_if = "Option::is_none")]
    preview: Option<Preview>,
    /// Whether what is deleted here goes to the trash.
    has_trash: bool,
    /// A link to the visitor's home folder, if there is one and this is not it.
    #[serde(skip)]
    home: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    /// A folder is listed from the first name after this one.
    after: String,
    /// The same, but from this very name if it is there.
    from: String,
    /// A file's blocks are drawn from the one that has this byte.
    offset: u64,
    /// Deleting takes a folder with all that is in it.
    recursive: bool,
}

/// A file or a folder.
#[derive(Serialize)]
struct Entry {
    path: String,
    is_folder: bool,
    length: u64,
    children: u32,
    replication: u16,
    block_size: u64,
    permission: String,
    owner: String,
    group: String,
    modified_ms: u64,
}

/// The address of a path's page.
pub(crate) fn link(path: &str) -> String {
    format!("/files{}", encode_path(path))
}

impl Page for Files {
    async fn load(visit: &Visit) -> Result<Self> {
        let (user, path, options) = (visit.visitor.name.clone(), asked(visit), visit.query()?);
        let site = &visit.site;
        let nearest = Arc::clone(&visit.nearest);
        let described = site.ask("namenode", GLANCE, move |site| {
            let hdfs = site.hdfs(&user)?;
            let page = Self::describe(&hdfs, &path, &options).inspect_err(|error| {
                if error.kind() == ErrorKind::NotFound {
                    nearest.get_or_init(|| nearest_folder(&hdfs, &path).to_owned());
                }
            })?;
            Ok((page, hdfs))
        });
        let (mut page, hdfs) = described.await?;
        // Apart, so that datanodes that hang leave the rest of the page standing.
        if page.blocks.is_some() {
            let path = page.entry.path.clone();
            let read = site.ask("datanode", GLANCE, move |_| Preview::read(&hdfs, &path));
            page.preview = Some(read.await.unwrap_or_else(Preview::failed));
        }
        Ok(page)
    }
}

impl Files {
    fn describe(hdfs: &Hdfs, path: &str, options: &Options) -> Result<Self> {
        let status = existing(hdfs, path)?;
        let (listing, blocks) = match status.is_dir {
            true => (Some(Listing::read(hdfs, &status, options)?), None),
            false => (None, Some(Blocks::read(hdfs, &status, options.offset)?)),
        };
        let home = hdfs.working_dir();
        let has_home = path != home && hdfs.status(home).is_ok_and(|home| home.is_some());
        // Asked each time, since a namenode may restart with its trash turned off.
        let defaults = hdfs.call(&GetServerDefaults {})?.server_defaults;
        let is_trash = path::within(path, &path::join(home, ".Trash")).is_some();
        Ok(Self {
            entry: Entry::new(status),
            listing,
            blocks,
            preview: None,
            has_trash: defaults.trash_interval > 0 && !is_trash,
            home: has_home.then(|| link(home)),
        })
    }

    /// The name and link of each folder above this path, but the root.
    fn ancestors(&self) -> Vec<(&str, String)> {
        let folders = ancestors(&self.entry.path);
        folders.map(|it| (path::name(it), link(it))).collect()
    }
}

impl Entry {
    fn new(status: FileStatus) -> Self {
        Self {
            path: status.path,
            is_folder: status.is_dir,
            length: status.length,
            children: status.children,
            replication: status.replication,
            block_size: status.block_size,
            permission: client::shell::symbolic(status.permission),
            owner: status.owner,
            group: status.group,
            modified_ms: status.modified_ms,
        }
    }

    fn name(&self) -> &str {
        path::name(&self.path)
    }

    /// The path as URLs have it. It also keeps a name exact in an attribute, where HTML would
    /// rewrite a carriage return.
    fn encoded(&self) -> String {
        encode_path(&self.path)
    }
}

/// `DELETE`, which does what `-rm` does.
pub(crate) async fn delete(visit: Visit) -> Response {
    let (user, path) = (visit.visitor.name.clone(), asked(&visit));
    let options = visit.query::<Options>();
    let deleted = visit.site.ask("namenode", PATIENCE, move |site| {
        let recursive = options?.recursive;
        // A new connection, as the shell's is, learns whether the trash is on today.
        let hdfs = Hdfs::connect(&site.namenode, &site.settings, &user)?;
        if path == "/" {
            return Err(Error::invalid("The root folder cannot be deleted."));
        }
        if existing(&hdfs, &path)?.children > 0 && !recursive {
            let message = format!("{path} is not empty: add recursive=true.");
            return Err(Error::new(ErrorKind::NotEmpty, message));
        }
        let kept = Trash::of(&hdfs, &site.settings)?.keep(&path)?;
        if kept.is_none() {
            hdfs.delete(&path, recursive)?;
        }
        Ok(json!({"trash": kept}))
    });
    visit.json(deleted.await)
}

fn asked(visit: &Visit) -> String {
    path::normalize(&format!("/{}", visit.capture("path")))
}

fn existing(hdfs: &Hdfs, path: &str) -> Result<FileStatus> {
    let missing = || Error::new(ErrorKind::NotFound, format!("{path} does not exist."));
    hdfs.status(path)?.ok_or_else(missing)
}

fn nearest_folder<'a>(hdfs: &Hdfs, path: &'a str) -> &'a str {
    let is_folder = |it: &&str| existing(hdfs, it).is_ok_and(|status| status.is_dir);
    ancestors(path).take_while(is_folder).last().unwrap_or("/")
}

/// From the top down, without the root.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').skip(1).map(|(end, _)| &path[..end])
}
