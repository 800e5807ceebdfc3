//! One socket of the block transfer protocol, at either end.

use std::io::{self, BufRead, BufReader, IoSlice, Read};
use std::net::TcpStream;
use std::time::Duration;

use prost::Message;

use super::socket::{Patience, Socket};
use crate::{Error, Result, ipc};

/// The largest message: room for a pipeline of hundreds of datanodes.
const MAX_MESSAGE_BYTES: usize = 128 << 10;
/// Enough for a small file in one system call. Larger reads and writes bypass the buffers.
const BUFFER_BYTES: usize = 16 << 10;

/// A socket that buffers small reads and writes. Nothing small is sent before [`Self::flush`].
#[derive(Debug)]
pub struct Connection {
    input: BufReader<Socket>,
    output: Vec<u8>,
}

impl Connection {
    /// Takes over a socket that [`crate::net::tune`] has set up.
    pub fn new(socket: TcpStream) -> Self {
        Self {
            input: BufReader::with_capacity(BUFFER_BYTES, Socket::new(socket)),
            output: Vec::new(),
        }
    }

    /// The socket, to wait on or to send a file to.
    pub fn socket(&self) -> &TcpStream {
        &self.input.get_ref().stream
    }

    /// The bytes that have arrived and are not yet read.
    pub fn buffered(&self) -> &[u8] {
        self.input.buffer()
    }

    /// How long the peer may keep a read or a write waiting.
    pub fn timeout(&self) -> Duration {
        self.input.get_ref().timeout
    }

    /// Changes [`Self::timeout`], and whether a frozen peer is given all of it.
    pub fn set_timeout(&mut self, timeout: Duration, patience: Patience) -> io::Result<()> {
        self.input.get_mut().set_timeout(timeout, patience)
    }

    /// Waits for the peer's next byte, and leaves it unread. `None` means that the peer has closed.
    pub fn peek(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.input.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                filled => return Ok(filled.map_err(explain)?.first().copied()),
            }
        }
    }

    /// Reads a message from behind its length.
    pub fn receive<M: Message + Default>(&mut self) -> Result<M> {
        let mut length = 0;
        for shift in [0, 7, 14] {
            let [byte] = self.read_array()?;
            length |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 && length <= MAX_MESSAGE_BYTES {
                let mut message = vec![0; length];
                self.read_exact(&mut message)?;
                return M::decode(&message[..]).map_err(Error::invalid);
            } else if byte < 0x80 {
                break;
            }
        }
        Err(Error::invalid(format!(
            "a message is above the limit of {MAX_MESSAGE_BYTES} bytes"
        )))
    }

    /// Reads exactly `N` bytes.
    pub fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Buffers `message` behind its length.
    pub fn put(&mut self, message: &impl Message) {
        ipc::put(&mut self.output, message);
    }

    /// Buffers `bytes`, or sends them with all that is buffered if that is much.
    pub fn put_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.output.len() + bytes.len() > BUFFER_BYTES {
            return self.flush_with(bytes);
        }
        self.output.extend_from_slice(bytes);
        Ok(())
    }

    /// Sends `message`, after all that is buffered.
    pub fn send(&mut self, message: &impl Message) -> io::Result<()> {
        self.put(message);
        self.flush()
    }

    /// Sends all that is buffered.
    pub fn flush(&mut self) -> io::Result<()> {
        self.flush_with(&[])
    }

    fn flush_with(&mut self, bytes: &[u8]) -> io::Result<()> {
        let parts = &mut [IoSlice::new(&self.output), IoSlice::new(bytes)];
        self.input.get_mut().write_all(parts).map_err(explain)?;
        self.output.clear();
        Ok(())
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).map_err(explain)
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        self.input.read_exact(buffer).map_err(explain)
    }
}

/// Rewords a socket's errors. A broken pipe must not pass for that of the user's own output.
fn explain(error: io::Error) -> io::Error {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, TimedOut, UnexpectedEof, WouldBlock};
    match error.kind() {
        WouldBlock => io::Error::new(TimedOut, "the connection timed out"),
        BrokenPipe | UnexpectedEof => io::Error::new(ConnectionReset, "the connection closed"),
        _ => error,
    }
}
