//! A file in an attempt's output directory.

use std::io::{self, Write};

use client::fs::{CreateOptions, FileWriter, Temporary, path};
use formats::{Codec, Encoder};
use protocol::jobs::Counter;
use protocol::{Context, Error, Result, Settings};

use crate::{TaskContext, keys};

/// Larger than the usual record by far, and small enough for a task to have hundreds of files open.
const BUFFER_BYTES: usize = 128 << 10;

/// The codec that the settings ask for, if they ask for compressed output.
pub fn output_codec(settings: &Settings) -> Result<Option<Codec>> {
    if !settings.flag_or(keys::COMPRESS, false)? {
        return Ok(None);
    }
    let class = settings
        .get(keys::COMPRESS_CODEC)
        .unwrap_or("DefaultCodec")
        .trim();
    let unknown = || Error::invalid(format!("{}={class}: no such codec", keys::COMPRESS_CODEC));
    Codec::from_class(class).ok_or_else(unknown).map(Some)
}

/// A buffered file that joins the job's output if this attempt wins.
pub struct OutputFile {
    buffer: Vec<u8>,
    encoder: Encoder<Counted>,
}

impl OutputFile {
    /// Creates the file called `name`, with the suffix of `codec` if there is one.
    pub fn create(task: &TaskContext, name: &str, codec: Option<Codec>) -> Result<Self> {
        if name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(Error::invalid(format!(
                "the output file {name:?} would not be inside the output folder"
            )));
        }
        let no_output = || Error::invalid("the job writes records, but was given no output folder");
        let (fs, dir) = task
            .file_systems()
            .resolve(task.output_dir().ok_or_else(no_output)?)?;
        let path = path::join(&dir, name) + codec.map_or("", Codec::suffix);
        let options = CreateOptions {
            create_parents: true,
            ..CreateOptions::default()
        };
        // It would otherwise bring back the folders that an interrupted local job has just removed.
        let file = Temporary::uninterrupted(|| fs.create(&path, &options))
            .context(|| format!("cannot create the output file {name}"))?;
        let encoder = Encoder::new(
            codec,
            Counted {
                file,
                task: task.clone(),
            },
        )?;
        Ok(Self {
            buffer: Vec::new(),
            encoder,
        })
    }

    /// Lets `write` append a record straight to the buffer.
    #[inline(always)]
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        write(&mut self.buffer);
        if self.buffer.len() >= BUFFER_BYTES {
            self.drain()?;
        }
        Ok(())
    }

    /// Finishes the file, durably.
    pub fn close(mut self) -> Result<()> {
        self.drain()?;
        self.encoder.finish()?.file.close()
    }

    fn drain(&mut self) -> Result<()> {
        self.encoder.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

impl Write for OutputFile {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(|buffer| buffer.extend_from_slice(bytes))?;
        Ok(bytes.len())
    }

    /// Does nothing: no one reads the file before it is closed.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Counted {
    file: Box<dyn FileWriter>,
    task: TaskContext,
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.task.count(Counter::BYTES_WRITTEN, written as u64);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
