//! Sending a job's program and files to the jobtracker, which stores them by digest.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use protocol::jobs::calls::{HasFile, file_path};
use protocol::jobs::{ShippedFile, ShippedKind};
use protocol::{Context, Error, ErrorKind, Result};

use super::JobClient;
use crate::fs::{FileStatus, FileSystem, FileSystems, path};

/// Deeper than any real folder, so only a cycle of links reaches it.
const MAX_DEPTH: usize = 32;

impl JobClient {
    /// Uploads a local file unless the jobtracker has it already, and returns its digest.
    pub fn ship(&self, path: &Path) -> Result<String> {
        self.upload(File::open(path).context(|| path.display())?)
    }

    /// Ships the values of `-files` and `-archives`: local paths or URIs, each with an optional
    /// `#name`.
    pub fn ship_files(
        &self,
        files: &[String],
        archives: &[String],
        file_systems: &FileSystems,
    ) -> Result<Vec<ShippedFile>> {
        pack_files(files, archives, file_systems, |file, _| self.upload(file))
    }

    fn upload(&self, mut file: File) -> Result<String> {
        let digest = digest_of(&mut file)?;
        let has_file = HasFile {
            digest: digest.clone(),
        };
        if !self.call(&has_file)? {
            self.control.put(&self.address, &file_path(&digest), file)?;
        }
        Ok(digest)
    }
}

/// Turns each source into one local file, which `store` keeps and names by its digest.
pub(super) fn pack_files(
    files: &[String],
    archives: &[String],
    file_systems: &FileSystems,
    store: impl Fn(File, ShippedKind) -> Result<String>,
) -> Result<Vec<ShippedFile>> {
    let files = files.iter().map(|source| (source, false));
    let mut shipped: Vec<ShippedFile> = Vec::new();
    for (source, is_archive) in files.chain(archives.iter().map(|source| (source, true))) {
        let (location, link) = split_link(source);
        let (fs, path) = file_systems.resolve_local(location)?;
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("File {location} does not exist"),
            )
        };
        let status = fs.status(&path)?.ok_or_else(missing)?;
        let kind = match (status.is_dir, is_archive) {
            (true, _) => ShippedKind::Tar,
            (false, true) => archive_kind(&path)?,
            (false, false) => ShippedKind::File,
        };
        let digest = pack(&*fs, &status).and_then(|file| store(file, kind));
        let digest = digest.context(|| location)?;
        let link = link.unwrap_or(path::name(&path)).to_owned();
        let file = ShippedFile { link, digest, kind };
        if !shipped.contains(&file) {
            shipped.push(file);
        }
    }
    ShippedFile::check_links(&shipped)?;
    Ok(shipped)
}

/// The digest of a file's bytes, after which it is back at its start.
pub(super) fn digest_of(file: &mut File) -> Result<String> {
    let digest = blake3::Hasher::new().update_reader(&*file)?.finalize();
    file.rewind()?;
    Ok(digest.to_string())
}

/// An entry of `-files` or `-archives` as its location and its `#name`.
pub fn split_link(source: &str) -> (&str, Option<&str>) {
    match source.rsplit_once('#') {
        Some((location, link)) if !Path::new(source).exists() => (location, Some(link)),
        _ => (source, None),
    }
}

fn archive_kind(path: &str) -> Result<ShippedKind> {
    let kinds = [
        (".zip", ShippedKind::Zip),
        (".jar", ShippedKind::Zip),
        (".tar", ShippedKind::Tar),
        (".tgz", ShippedKind::TarGz),
        (".tar.gz", ShippedKind::TarGz),
    ];
    let name = path.to_lowercase();
    let kind = kinds.into_iter().find(|(suffix, _)| name.ends_with(suffix));
    kind.map(|(_, kind)| kind).ok_or_else(|| {
        let message = "an archive's name ends in .zip, .jar, .tar, .tgz or .tar.gz";
        Error::invalid(format!("{path}: {message}; -files ships a file as it is"))
    })
}

/// A local file with the bytes of a file, or with a tar of a folder.
fn pack(fs: &dyn FileSystem, status: &FileStatus) -> Result<File> {
    if !status.is_dir && fs.is_local() {
        return Ok(File::open(&status.path)?);
    }
    let mut packed = BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
    if status.is_dir {
        let mut tar = tar::Builder::new(&mut packed);
        append_dir(&mut tar, fs, &status.path, Path::new(""))?;
        tar.finish()?;
    } else {
        io::copy(&mut fs.open(&status.path)?, &mut packed)?;
    }
    packed.rewind()?;
    packed.into_inner().map_err(Error::other)
}

/// Entries carry no times or owners, so that an unchanged folder keeps its digest.
fn append_dir(
    tar: &mut tar::Builder<impl Write>,
    fs: &dyn FileSystem,
    dir: &str,
    name: &Path,
) -> Result<()> {
    if name.components().count() > MAX_DEPTH {
        let message = format!("folders are nested over {MAX_DEPTH} deep");
        return Err(Error::invalid(message));
    }
    for entry in fs.list(dir)? {
        let name = name.join(path::name(&entry.path));
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o755);
        if entry.is_dir {
            header.set_entry_type(tar::EntryType::Directory);
            header.set_size(0);
            tar.append_data(&mut header, &name, io::empty())?;
            append_dir(tar, fs, &entry.path, &name)?;
        } else {
            let reader = fs.open(&entry.path)?;
            let length = reader.length();
            header.set_size(length);
            tar.append_data(&mut header, &name, io::Read::take(reader, length))?;
        }
    }
    Ok(())
}
