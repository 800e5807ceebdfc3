//! The calling side, for plain threads.

use std::io::{BufReader, Write};
use std::net::TcpStream;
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
        let call_id = self.next_call_id.fetch_add(1, Ordering::Relaxed) & i32::MAX;
        let pooled = self.idle.lock().pop();
        let first_try = pooled.map(|connection| self.exchange(connection, call_id, 0, request));
        let (connection, response) = match first_try {
            Some(Ok(exchanged)) => exchanged,
            // The server closed an idle connection, or restarted. Its retry cache knows the call
            // by its id, so sending it again is safe.
            failed => {
                let retries = failed.is_some().into();
                let exchanged = self.exchange(self.open()?, call_id, retries, request);
                exchanged.map_err(|error| self.no_answer(&error))?
            }
        };

        let mut response = &response[..];
        let header: RpcResponseHeader = take(&mut response)?;
        if header.status != RpcStatus::Fatal as i32 {
            if header.call_id != call_id.cast_unsigned() {
                return Err(self.no_answer(&Error::corrupt("it answered another call")));
            }
            self.idle.lock().push(connection);
        }
        if header.status == RpcStatus::Success as i32 {
            return take(&mut response);
        }
        Err(remote_error(
            header.exception_class_name(),
            header.error_msg(),
        ))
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

    fn exchange<R: Rpc>(
        &self,
        mut connection: BufReader<TcpStream>,
        call_id: i32,
        retries: i32,
        request: &R,
    ) -> Result<(BufReader<TcpStream>, Vec<u8>)> {
        let method = MethodHeader {
            method_name: R::METHOD.to_owned(),
            protocol: self.protocol.to_owned(),
            protocol_version: 1,
        };
        connection.get_mut().write_all(&frame(|frame| {
            put(frame, &self.header(call_id, retries));
            put(frame, &method);
            put(frame, request);
        }))?;
        let response = read_frame(&mut connection, MAX_RESPONSE_BYTES)?;
        Ok((connection, response))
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
