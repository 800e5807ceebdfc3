//! A socket that tells a frozen datanode from a slow one.
//!
//! A stopped process or a host that has lost power closes nothing, and a busy disk is just as silent.
//! So after a second's wait we open another connection and hang up. A datanode that runs, be it
//! Howdah's or Apache's, hangs up in turn without touching its disk.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use crate::{Error, net};

/// How long a peer may be silent before it is probed.
pub const PROBE_AFTER: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(4);

/// How long to wait for a datanode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// For the whole timeout, since there is no other.
    Full,
    /// Only while it shows signs of life. If it does not, the error is `Unreachable`.
    WhileAlive,
}

#[derive(Debug)]
pub struct Socket {
    pub stream: TcpStream,
    pub timeout: Duration,
    patience: Patience,
}

impl Socket {
    pub fn new(stream: TcpStream) -> Self {
        Self {
            stream,
            timeout: net::TIMEOUT,
            patience: Patience::Full,
        }
    }

    pub fn set_timeout(&mut self, timeout: Duration, patience: Patience) -> io::Result<()> {
        let before = self.longest_wait();
        (self.timeout, self.patience) = (timeout, patience);
        if self.longest_wait() != before {
            self.stream.set_read_timeout(Some(self.longest_wait()))?;
            self.stream.set_write_timeout(Some(self.longest_wait()))?;
        }
        Ok(())
    }

    pub fn write_all(&mut self, mut parts: &mut [IoSlice]) -> io::Result<()> {
        let started = Instant::now();
        IoSlice::advance_slices(&mut parts, 0);
        while !parts.is_empty() {
            match self.stream.write_vectored(parts) {
                Ok(written) => IoSlice::advance_slices(&mut parts, written),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => self.wait_on(error, started)?,
            }
            // A write that times out after some progress reports only the progress.
            if !parts.is_empty() && started.elapsed() >= self.timeout {
                return Err(ErrorKind::WouldBlock.into());
            }
        }
        Ok(())
    }

    fn longest_wait(&self) -> Duration {
        match self.patience {
            Patience::Full => self.timeout,
            Patience::WhileAlive => PROBE_AFTER,
        }
    }

    /// Fails unless `error` is only the silence of a peer that lives and still has time.
    fn wait_on(&self, error: io::Error, started: Instant) -> io::Result<()> {
        let is_watched = self.patience == Patience::WhileAlive;
        if !is_watched || error.kind() != ErrorKind::WouldBlock || started.elapsed() >= self.timeout
        {
            return Err(error);
        }
        self.stream.peer_addr().map_or(Ok(()), probe)
    }
}

/// Fails if the datanode at `address` is frozen. One that is down fails the next step by itself.
pub(super) fn probe(address: SocketAddr) -> io::Result<()> {
    let hang_up = || {
        let mut probe = TcpStream::connect_timeout(&address, PROBE_TIMEOUT)?;
        probe.set_read_timeout(Some(PROBE_TIMEOUT))?;
        probe.shutdown(Shutdown::Write)?;
        probe.read(&mut [0])
    };
    match hang_up().map_err(|error| error.kind()) {
        Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
            let frozen = Error::new(crate::ErrorKind::Unreachable, "it shows no sign of life");
            Err(io::Error::new(ErrorKind::TimedOut, frozen))
        }
        _ => Ok(()),
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let started = Instant::now();
        loop {
            match self.stream.read(buffer) {
                Err(error) => self.wait_on(error, started)?,
                read => return read,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::thread;

    use super::*;

    fn watch(listener: &TcpListener) -> Socket {
        let mut socket = Socket::new(TcpStream::connect(listener.local_addr().unwrap()).unwrap());
        socket
            .set_timeout(net::TIMEOUT, Patience::WhileAlive)
            .unwrap();
        socket
    }

    #[test]
    fn a_slow_peer_is_waited_for() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut socket = watch(&listener);
        thread::spawn(move || {
            let (mut slow, _) = listener.accept().unwrap();
            listener.incoming().take(2).for_each(drop);
            slow.write_all(b"x").unwrap();
        });
        assert_eq!(socket.read(&mut [0]).unwrap(), 1);
    }

    #[test]
    fn a_frozen_peer_is_unreachable() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let error = Error::from(watch(&listener).read(&mut [0]).unwrap_err());
        assert_eq!(error.kind(), crate::ErrorKind::Unreachable);
    }
}
