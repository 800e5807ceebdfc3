//! What a tasktracker serves: the shuffle, and logs.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::get;
use protocol::Result;
use protocol::control::{self, CallRouter, Gate};
use protocol::jobs::AttemptLogs;
use protocol::jobs::calls::GetLogs;
use protocol::shuffle::{self, MapOutput};
use protocol::trust::{Grant, denied, job_ended};

use crate::TaskTracker;

/// Lets the secret in everywhere, and a task's token to the map outputs of its own job.
#[derive(Clone)]
pub struct Door(pub Arc<TaskTracker>);

impl Gate for Door {
    async fn admit(&self, bearer: &[u8], request: &mut Parts) -> Result<()> {
        let Some(claims) = self.0.tokens.signer.read_bearer(bearer)? else {
            return Ok(());
        };
        match shuffle::job_of(request.uri.path()) {
            None => Err(denied("this call needs the cluster's secret")),
            Some(job) if claims.grant != Grant::Task(job) => Err(denied(format!(
                "only the tasks of {job} may read its map outputs"
            ))),
            Some(job) if !self.0.jobs.lock().contains_key(&job) => Err(job_ended(job)),
            Some(_) => Ok(()),
        }
    }
}

pub fn router(tracker: Arc<TaskTracker>) -> Router {
    Router::new()
        .route(shuffle::ROUTE, get(get_partition))
        .call(get_logs)
        .with_state(tracker)
}

async fn get_partition(
    State(tracker): State<Arc<TaskTracker>>,
    Path((attempt, partition)): Path<(String, u32)>,
) -> Response {
    control::stream(move || {
        let path = tracker.dirs.map_output(attempt.parse()?);
        MapOutput::open(&path, partition).map(Segments::new)
    })
    .await
}

async fn get_logs(tracker: Arc<TaskTracker>, call: GetLogs) -> Result<AttemptLogs> {
    control::blocking(move || tracker.dirs.read_logs(call.attempt)).await
}

/// A partition in its wire form: each segment after its length, then a length of zero.
struct Segments {
    file: std::fs::File,
    /// Each segment's length, then its bytes, as far as they are unread.
    unread: VecDeque<(io::Cursor<[u8; 8]>, std::ops::Range<u64>)>,
}

impl Segments {
    fn new(MapOutput { file, segments }: MapOutput) -> Self {
        let segments = segments.into_iter().chain(std::iter::once(0..0));
        let unread = segments.map(|it| (io::Cursor::new((it.end - it.start).to_le_bytes()), it));
        let unread = unread.collect();
        Self { file, unread }
    }
}

impl Read for Segments {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some((length, bytes)) = self.unread.front_mut().filter(|_| !buffer.is_empty()) {
            if let read @ 1.. = length.read(buffer)? {
                return Ok(read);
            }
            if !bytes.is_empty() {
                let read = (bytes.end - bytes.start).min(buffer.len() as u64);
                let buffer = &mut buffer[..read as usize];
                self.file.read_exact_at(buffer, bytes.start)?;
                bytes.start += read;
                return Ok(buffer.len());
            }
            self.unread.pop_front();
        }
        Ok(0)
    }
}
