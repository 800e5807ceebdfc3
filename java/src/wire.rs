//! What crosses the socket to a JVM.
//!
//! A message is a [`Tag`], a length and a body. Numbers are big-endian `i64`s, and strings and lists
//! start with their length. In a frame of records, each key and value starts with its length: one
//! byte, or 255 and a `u32`. 254 stands for the key of the record before.
//!
//! The JVM leads, and only `Progress` comes unasked, so neither side can block the other:
//!
//! ```text
//! map       Task ▶   ◀ Records, Taken ▶ …   ◀ Mapped, Taken ▶   ◀ Done
//! combiner  in place of any Taken: Combine ▶   ◀ Pull, Records ▶ …   ◀ Records …   ◀ Combined
//! reduce    Task ▶   ◀ Pull, Records ▶ … until a frame is empty   ◀ Done
//! ```

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use protocol::{Error, Result};

const HEADER_BYTES: usize = 5;
const REPEATED: u8 = 254;
const LONG: u8 = 255;

macro_rules! tags {
    ($($tag:ident),*) => {
        /// What a message is. The order is that of `Link.Tag` in the bridge.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Tag { $($tag),* }

        const TAGS: &[Tag] = &[$(Tag::$tag),*];
    };
}

tags!(
    Task, Records, Taken, Mapped, Combine, Combined, Pull, Progress, Done, Failed, Submit, Report,
    Kill, List, Trackers, Attempts, Claim
);

/// A message being written, after room for its header.
pub struct Message(Vec<u8>);

impl Message {
    pub fn new() -> Self {
        Self(vec![0; HEADER_BYTES])
    }

    pub fn len(&self) -> usize {
        self.0.len() - HEADER_BYTES
    }

    pub fn number(&mut self, number: i64) -> &mut Self {
        self.0.extend(number.to_be_bytes());
        self
    }

    pub fn string(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.number(text.as_ref().len() as i64);
        self.0.extend_from_slice(text.as_ref());
        self
    }

    pub fn strings(&mut self, texts: impl IntoIterator<Item: AsRef<[u8]>>) -> &mut Self {
        let texts: Vec<_> = texts.into_iter().collect();
        self.number(texts.len() as i64);
        texts.iter().fold(self, Self::string)
    }

    /// Appends a record. With no `key`, it has that of the one before.
    #[inline]
    pub fn record(&mut self, key: Option<&[u8]>, value: &[u8]) {
        match key {
            Some(key) => self.field(key),
            None => self.0.push(REPEATED),
        }
        self.field(value);
    }

    /// Sends the message, and empties it.
    pub fn send(&mut self, tag: Tag, mut socket: &UnixStream) -> io::Result<()> {
        let length = self.len() as u32;
        self.0[0] = tag as u8;
        self.0[1..HEADER_BYTES].copy_from_slice(&length.to_be_bytes());
        let sent = socket.write_all(&self.0);
        self.0.truncate(HEADER_BYTES);
        sent
    }

    #[inline(always)]
    fn field(&mut self, bytes: &[u8]) {
        if bytes.len() < REPEATED.into() {
            self.0.push(bytes.len() as u8);
        } else {
            self.0.push(LONG);
            self.0.extend((bytes.len() as u32).to_be_bytes());
        }
        self.0.extend_from_slice(bytes);
    }
}

/// Reads the next message over what `body` held.
pub fn receive(mut socket: &UnixStream, body: &mut Vec<u8>) -> io::Result<Tag> {
    let mut header = [0; HEADER_BYTES];
    socket.read_exact(&mut header)?;
    let [tag, length @ ..] = header;
    let tag = TAGS.get(usize::from(tag)).ok_or_else(garbled)?;
    body.resize(u32::from_be_bytes(length) as usize, 0);
    socket.read_exact(body).map(|()| *tag)
}

/// What is left of a message being read.
pub struct Body<'a>(pub &'a [u8]);

impl<'a> Body<'a> {
    pub fn number(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.number()? != 0)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.number()?;
        self.take(length as usize)
    }

    pub fn string(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    pub fn strings(&mut self) -> Result<Vec<String>> {
        (0..self.number()?).map(|_| self.string()).collect()
    }

    /// Calls `each` with the key and value of every record of a frame.
    #[inline(always)]
    pub fn records(mut self, mut each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        while !self.0.is_empty() {
            each(self.field()?, self.field()?)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn field(&mut self) -> Result<&'a [u8]> {
        let length = match self.array()? {
            [LONG] => u32::from_be_bytes(self.array()?) as usize,
            [short] => short.into(),
        };
        self.take(length)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(garbled)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(garbled)
    }
}

#[cold]
pub fn garbled() -> Error {
    Error::corrupt("the JVM sent a garbled message")
}
