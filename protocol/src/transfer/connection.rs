//! One socket of the block transfer protocol, at either end.

use std::io::{self, BufRead, BufReader, IoSlice, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use prost::Message;

use crate::{Error, Result, ipc, net};

/// The largest message: room for a pipeline of hundreds of datanodes.
const MAX_MESSAGE_BYTES: usize = 128 << 10;
/// Enough for a small file in one system call. Larger reads and writes bypass the buffers.
const BUFFER_BYTES: usize = 16 << 10;

/// A socket that buffers small reads and writes. Nothing small is sent before [`Self::flush`].
#[derive(Debug)]
pub struct Connection {
    input: BufReader<TcpStream>,
    output: Vec<u8>,
    timeout: Duration,
}

impl Connection {
    /// Takes over a socket that [`net::tune`] has set up.
    pub fn new(socket: TcpStream) -> Self {
        Self {
            input: BufReader::with_capacity(BUFFER_BYTES, socket),
            output: Vec::new(),
            timeout: net::TIMEOUT,
        }
    }

    /// The socket, to wait on or to send a file to.
    pub fn socket(&self) -> &TcpStream {
        self.input.get_ref()
    }

    /// The bytes that have arrived and are not yet read.
    pub fn buffered(&self) -> &[u8] {
        self.input.buffer()
    }

    /// How long the peer may keep a read or a write waiting.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Changes [`Self::timeout`].
    pub fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        if timeout != self.timeout {
            self.socket().set_read_timeout(Some(timeout))?;
            self.socket().set_write_timeout(Some(timeout))?;
            self.timeout = timeout;
        }
        Ok(())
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
        let started = Instant::now();
        let mut parts = &mut [IoSlice::new(&self.output), IoSlice::new(bytes)][..];
        IoSlice::advance_slices(&mut parts, 0);
        while !parts.is_empty() {
            // A write that times out after some progress reports only the progress.
            if started.elapsed() >= self.timeout {
                return Err(explain(io::ErrorKind::WouldBlock.into()));
            }
            match self.input.get_mut().write_vectored(parts) {
                Ok(written) => IoSlice::advance_slices(&mut parts, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(explain(error)),
            }
        }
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
