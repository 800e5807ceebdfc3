//! The calling side, for plain threads.

use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::slice;
use std::sync::atomic::{AtomicI32, Ordering};

use parking_lot::Mutex;

use super::headers::{
    CONTEXT_CALL_ID, ConnectionContext, KIND_PROTOCOL_BUFFER, MethodHeader, RpcRequestHeader,
    RpcResponseHeader, RpcSasl, RpcStatus, SASL_CALL_ID, SaslState, TOKEN, UserInformation,
};
use super::{
    MAGIC, MAX_INTRODUCTION_BYTES, Rpc, VERSION, digest, frame, put, read_frame, remote_error, take,
};
use crate::hdfs::Token;
use crate::{Error, ErrorKind, Result, net};

/// Hadoop's own limit on a response.
const MAX_RESPONSE_BYTES: usize = 128 << 20;
/// The preamble's last byte when SASL follows.
const WITH_SASL: u8 = (SASL_CALL_ID as i8).cast_unsigned();

/// Calls one server as one user.
///
/// Each call in flight has a connection to itself, so threads never wait for one another and no
/// thread has to hand responses round.
pub struct Client {
    address: String,
    protocol: &'static str,
    user: String,
    token: Option<Token>,
    id: [u8; 16],
    next_call_id: AtomicI32,
    idle: Mutex<Vec<BufReader<TcpStream>>>,
}

impl Client {
    /// Connects to the server of `protocol` at `address` (`host:port`).
    pub fn connect(address: &str, protocol: &'static str, user: &str) -> Result<Self> {
        Self::connect_with(address, protocol, user, None)
    }

    /// Like [`Self::connect`], and signs in with `token`, if there is one.
    pub fn connect_with(
        address: &str,
        protocol: &'static str,
        user: &str,
        token: Option<Token>,
    ) -> Result<Self> {
        let mut id = [0; 16];
        getrandom::fill(&mut id).map_err(Error::other)?;
        let client = Self {
            address: address.to_owned(),
            protocol,
            user: user.to_owned(),
            token,
            id,
            next_call_id: AtomicI32::new(0),
            idle: Mutex::default(),
        };
        client.idle.lock().push(client.open()?);
        Ok(client)
    }

    /// A random number that tells this client from all others.
    pub fn id(&self) -> u128 {
        u128::from_be_bytes(self.id)
    }

    /// Sends `request` and waits for its response.
    pub fn call<R: Rpc>(&self, request: &R) -> Result<R::Response> {
        let mut responses = self.call_all(slice::from_ref(request))?;
        Ok(responses.swap_remove(0))
    }

    /// Sends `requests` together, to be run in any order, and fails if any does. Nothing is read
    /// until all are sent, so they should be few enough for a socket's buffer.
    pub fn call_all<R: Rpc>(&self, requests: &[R]) -> Result<Vec<R::Response>> {
        let count = requests.len() as i32;
        let first_id = self.next_call_id.fetch_add(count, Ordering::Relaxed);
        let pooled = self.idle.lock().pop();
        let first_try = pooled.map(|connection| self.exchange(connection, first_id, 0, requests));
        let answers = match first_try {
            Some(Ok(answers)) => answers,
            // The server closed an idle connection, or restarted. Its retry cache knows a call by
            // its id, so sending it again is safe.
            failed => {
                let retries = failed.is_some().into();
                let answers = self.exchange(self.open()?, first_id, retries, requests);
                answers.map_err(|error| self.no_answer(&error))?
            }
        };
        answers.into_iter().collect()
    }

    fn open(&self) -> Result<BufReader<TcpStream>> {
        let context = ConnectionContext {
            user_info: UserInformation {
                effective_user: Some(self.user.clone()),
            },
            protocol: self.protocol.to_owned(),
        };
        let context = frame(|frame| {
            put(frame, &self.header(CONTEXT_CALL_ID, -1));
            put(frame, &context);
        });
        let mut socket = net::dial(&self.address)?;
        let mut introduce = || match &self.token {
            Some(token) => {
                sign_in(&mut socket, token).and_then(|()| Ok(socket.write_all(&context)?))
            }
            None => Ok(socket.write_all(&[&MAGIC[..], &[VERSION, 0, 0], &context].concat())?),
        };
        introduce().map_err(|error| match error.kind() {
            ErrorKind::AccessDenied => error,
            _ => self.no_answer(&error),
        })?;
        Ok(BufReader::new(socket))
    }

    /// The answers, in the order of the requests. The outer error is the connection's.
    fn exchange<R: Rpc>(
        &self,
        mut connection: BufReader<TcpStream>,
        first_id: i32,
        retries: i32,
        requests: &[R],
    ) -> Result<Vec<Result<R::Response>>> {
        let method = MethodHeader {
            method_name: R::METHOD.to_owned(),
            protocol: self.protocol.to_owned(),
            protocol_version: 1,
        };
        let frames = requests.iter().zip(0..).map(|(request, index)| {
            let call_id = first_id.wrapping_add(index) & i32::MAX;
            frame(|frame| {
                put(frame, &self.header(call_id, retries));
                put(frame, &method);
                put(frame, request);
            })
        });
        let frames = frames.collect::<Vec<_>>().concat();
        connection.get_mut().write_all(&frames)?;

        let mut answers: Vec<_> = requests.iter().map(|_| None).collect();
        for _ in requests {
            let response = &mut &read_frame(&mut connection, MAX_RESPONSE_BYTES)?[..];
            let header: RpcResponseHeader = take(response)?;
            let answer = if header.status == RpcStatus::Success as i32 {
                take(response)
            } else {
                let class = header.exception_class_name();
                Err(remote_error(class, header.error_msg()))
            };
            if header.status == RpcStatus::Fatal as i32 {
                return Ok(vec![answer]);
            }
            let index = header.call_id.cast_signed().wrapping_sub(first_id) & i32::MAX;
            match answers.get_mut(index as usize) {
                Some(unanswered @ None) => *unanswered = Some(answer),
                _ => return Err(Error::corrupt("it answered another call")),
            }
        }
        self.idle.lock().push(connection);
        Ok(answers.into_iter().flatten().collect())
    }

    fn header(&self, call_id: i32, retry_count: i32) -> RpcRequestHeader {
        RpcRequestHeader {
            rpc_kind: KIND_PROTOCOL_BUFFER,
            rpc_op: 0,
            call_id,
            client_id: self.id.to_vec(),
            retry_count,
        }
    }

    fn no_answer(&self, cause: &Error) -> Error {
        let message = format!("no Hadoop IPC answer from {}: {cause}", self.address);
        Error::new(ErrorKind::Unreachable, message)
    }
}

/// Opens a connection by proving that we hold `token`, and has the server prove that it knows it too.
/// The connection context comes next.
pub fn sign_in(socket: &mut TcpStream, token: &Token) -> Result<()> {
    let mut ask = |preamble: &[u8], sasl: RpcSasl| -> Result<RpcSasl> {
        let header = RpcRequestHeader {
            rpc_kind: KIND_PROTOCOL_BUFFER,
            call_id: SASL_CALL_ID,
            retry_count: -1,
            ..RpcRequestHeader::default()
        };
        let request = frame(|frame| {
            put(frame, &header);
            put(frame, &sasl);
        });
        socket.write_all(&[preamble, &request].concat())?;
        let response = &mut &read_frame(socket, MAX_INTRODUCTION_BYTES)?[..];
        match take::<RpcResponseHeader>(response)? {
            header if header.status == RpcStatus::Success as i32 => take(response),
            header => Err(remote_error(
                header.exception_class_name(),
                header.error_msg(),
            )),
        }
    };
    let negotiate = RpcSasl {
        state: SaslState::Negotiate as i32,
        ..RpcSasl::default()
    };
    let offer = ask(&[&MAGIC[..], &[VERSION, 0, WITH_SASL]].concat(), negotiate)?;
    let auth = offer.auths.into_iter().find(|auth| auth.method == TOKEN);
    let mut auth = auth.ok_or_else(|| Error::corrupt("it takes no tokens"))?;
    let (response, confirmation) =
        digest::respond(&auth.challenge.take().unwrap_or_default(), token)?;
    let initiate = RpcSasl {
        state: SaslState::Initiate as i32,
        token: Some(response.into_bytes()),
        auths: vec![auth],
    };
    if ask(&[], initiate)?.token() != confirmation.as_bytes() {
        return Err(Error::corrupt("it does not know our token"));
    }
    Ok(())
}
