//! `OPEN`, `CREATE` and `APPEND`.

use std::io::{Read, Seek, SeekFrom, Write};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use client::fs::{CreateOptions, FileSystem, path};
use futures_util::StreamExt;
use protocol::control::body_of;
use protocol::{Context, Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::{Operation, query};

/// Java's client keeps its request open between writes, but a silent one holds a thread here.
const UPLOAD_SILENCE: Duration = Duration::from_secs(3600);

const WRITE_ACCESS: u8 = 0o2;

impl Operation {
    pub(super) fn open(&self) -> Result<Response> {
        let offset = self.query.number("offset")?.unwrap_or(0);
        let wanted = self.query.number("length")?.unwrap_or(u64::MAX);
        let opened = self.hdfs.open(&self.path);
        let mut reader = opened.or_else(|error| self.file_status().and(Err(error)))?;
        let end = reader.length();
        let out_of_range = || {
            Error::other(format!(
                "Offset={offset} out of the range [0, {end}); OPEN, path={}",
                self.path
            ))
        };
        let length = end
            .checked_sub(offset)
            .ok_or_else(out_of_range)?
            .min(wanted);
        reader.seek(SeekFrom::Start(offset))?;
        reader.expect_end(offset + length);

        let headers = [
            (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
            (header::CONTENT_LENGTH, length.to_string()),
        ];
        Ok((headers, body_of(reader.take(length))?).into_response())
    }

    /// Writes under a hidden name and renames at the end, so an upload that is cut off leaves no
    /// file, and keeps the one that it was to replace. If this daemon dies, the namenode clears up.
    pub(super) fn create(&self, upload: &mut Upload) -> Result<Response> {
        let overwrite = self.check_creatable()?;
        let options = CreateOptions {
            overwrite: false,
            create_parents: self.query.flag("createparent")?.unwrap_or(true),
            permission: self.query.permission()?,
            replication: self.query.number("replication")?,
            block_size: self.query.number("blocksize")?,
            is_draft: true,
        };
        let name = format!(".{:016x}._COPYING_", fastrand::u64(..));
        let hidden = path::join(path::parent(&self.path).unwrap_or("/"), &name);
        let mut writer = self.hdfs.create(&hidden, &options)?;
        let stored = upload
            .copy_to(&mut writer)
            .and_then(|()| writer.close())
            .and_then(|()| self.hdfs.rename(&hidden, &self.path, overwrite));
        if stored.is_err()
            && let Err(error) = self.hdfs.delete(&hidden, false)
        {
            tracing::warn!(?hidden, %error, "cannot remove an unfinished upload");
        }
        stored?;
        let location = format!("{}{}", self.hdfs.uri(), query::encode_path(&self.path));
        Ok((StatusCode::CREATED, [(header::LOCATION, location)]).into_response())
    }

    /// Refuses what HDFS's `create` would, and says whether the caller asks to overwrite.
    pub(super) fn check_creatable(&self) -> Result<bool> {
        let overwrite = self.query.flag("overwrite")? == Some(true)
            || self.query.lists("createflag", "overwrite");
        let exists = |how| {
            Error::new(
                ErrorKind::AlreadyExists,
                format!("{} already exists{how}", self.path),
            )
        };
        match self.hdfs.status(&self.path)? {
            Some(status) if status.is_dir => return Err(exists(" as a directory")),
            Some(_) if !overwrite => return Err(exists("")),
            Some(_) => self.hdfs.check_access(&self.path, WRITE_ACCESS)?,
            None => {}
        }
        Ok(overwrite)
    }

    /// As in HDFS, what arrived before a cut stays. The file is closed either way, so that the next
    /// writer need not wait for its lease.
    pub(super) fn append(&self, upload: &mut Upload) -> Result<Response> {
        let mut writer = self.hdfs.append(&self.path)?;
        let copied = upload.copy_to(&mut writer);
        copied.and(writer.close())?;
        Ok(().into_response())
    }
}

/// A request's body, for a blocking thread.
pub(super) struct Upload {
    /// `None` once it has ended or failed.
    chunks: Option<BodyDataStream>,
    /// The caller sent `Expect: 100-continue`, and sends nothing until the body is read.
    is_held_back: bool,
}

impl Upload {
    pub fn new(body: Body, is_held_back: bool) -> Self {
        let chunks = Some(body.into_data_stream());
        Self {
            chunks,
            is_held_back,
        }
    }

    /// Closing on a caller that is still sending would show it a reset in place of our answer.
    pub fn discard_rest(mut self) {
        while !self.is_held_back && matches!(self.next_chunk(), Ok(Some(_))) {}
    }

    fn copy_to(&mut self, writer: &mut impl Write) -> Result<()> {
        self.is_held_back = false;
        while let Some(chunk) = self.next_chunk().context(|| "the upload was cut off")? {
            writer.write_all(&chunk)?;
        }
        Ok(())
    }

    fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        let Some(mut chunks) = self.chunks.take() else {
            return Ok(None);
        };
        let next = Handle::current().block_on(timeout(UPLOAD_SILENCE, chunks.next()));
        let chunk = next
            .map_err(Error::other)?
            .transpose()
            .map_err(Error::other)?;
        self.chunks = chunk.is_some().then_some(chunks);
        Ok(chunk)
    }
}
