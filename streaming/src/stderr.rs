//! A command's standard error: counters, status, and a log of bounded size.

use std::io::{self, Write};

use mapreduce::TaskContext;
use memchr::{memchr, memmem, memrchr};

use crate::keys;

/// How much reaches the attempt's log. Only that much counts as progress.
const LOG_BYTES: u64 = 8 << 20;
/// How much of the end is kept, to explain a failure.
const TAIL_BYTES: usize = 4 << 10;
/// A longer line is no report, so it need not be held whole.
const LINE_BYTES: usize = 64 << 10;

pub struct Stderr<'a> {
    task: &'a TaskContext,
    prefix: &'a str,
    /// An unfinished line.
    pending: Vec<u8>,
    tail: Vec<u8>,
    written: u64,
}

impl<'a> Stderr<'a> {
    pub fn new(task: &'a TaskContext) -> Self {
        let prefix = task
            .settings()
            .get(keys::REPORTER_PREFIX)
            .unwrap_or("reporter:");
        Self {
            task,
            prefix,
            pending: Vec::new(),
            tail: Vec::new(),
            written: 0,
        }
    }

    /// How many bytes the command has written, other than reports.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// Takes the command's next bytes, and says whether they count as progress.
    pub fn take(&mut self, bytes: &[u8]) -> bool {
        let before = self.written;
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(bytes);
        let whole = match memrchr(b'\n', &pending) {
            _ if pending.len() > LINE_BYTES && !bytes.contains(&b'\n') => pending.len(),
            Some(at) => at + 1,
            None => 0,
        };
        self.take_lines(&pending[..whole]);
        pending.drain(..whole);
        self.pending = pending;
        let had_report = self.written - before < whole as u64;
        had_report || before < LOG_BYTES
    }

    /// Ends the log, and returns its last lines as text that is safe to print.
    pub fn finish(&mut self) -> String {
        let last = std::mem::take(&mut self.pending);
        self.take_lines(&last);
        let tail = &self.tail[self.tail.len().saturating_sub(TAIL_BYTES)..];
        if self.written > LOG_BYTES {
            let unlogged = (self.written - LOG_BYTES) as usize;
            let end = &tail[tail.len().saturating_sub(unlogged)..];
            let _ = write!(
                io::stderr(),
                "\n[{} bytes left out]\n",
                unlogged - end.len()
            );
            let _ = io::stderr().write_all(end);
        }
        let mut text = String::new();
        for letter in String::from_utf8_lossy(tail).trim_end().chars() {
            match letter.is_control() && !matches!(letter, '\n' | '\t') {
                true => text.extend(letter.escape_default()),
                false => text.push(letter),
            }
        }
        text
    }

    fn take_lines(&mut self, lines: &[u8]) {
        let mut logged = 0;
        for start in memmem::find_iter(lines, self.prefix) {
            if start >= logged && (start == 0 || matches!(lines[start - 1], b'\n' | b'\r')) {
                let end = memchr(b'\n', &lines[start..]).map_or(lines.len(), |at| start + at + 1);
                if self
                    .report(&String::from_utf8_lossy(&lines[start..end]))
                    .is_some()
                {
                    self.log(&lines[logged..start]);
                    logged = end;
                }
            }
        }
        self.log(&lines[logged..]);
    }

    /// Acts on a `reporter:` line, unless it is malformed.
    fn report(&self, line: &str) -> Option<()> {
        match line.strip_prefix(self.prefix)?.split_once(':')? {
            ("status", status) => self.task.set_status(status.trim()),
            ("counter", fields) => {
                let (group, rest) = fields.trim().split_once(',')?;
                let (name, amount) = rest.split_once(',')?;
                self.task.increment(group, name, amount.parse().ok()?);
            }
            _ => return None,
        }
        Some(())
    }

    fn log(&mut self, bytes: &[u8]) {
        let room = LOG_BYTES.saturating_sub(self.written) as usize;
        if room > 0 && !bytes.is_empty() {
            // A full disk under the log is no reason to fail the task.
            let _ = io::stderr().write_all(&bytes[..bytes.len().min(room)]);
        }
        self.written += bytes.len() as u64;
        self.tail
            .extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
    }
}
