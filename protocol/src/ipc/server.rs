//! The answering side of one connection.

use prost::Message;

use super::digest;
use super::headers::{
    CONTEXT_CALL_ID, ConnectionContext, MethodHeader, PING_CALL_ID, RpcErrorCode, RpcRequestHeader,
    RpcResponseHeader, RpcSasl, RpcStatus, SASL_CALL_ID, SIMPLE, SaslAuth, SaslState, TOKEN,
};
use super::{MAGIC, PREAMBLE_BYTES, Rpc, VERSION, exception_class, frame, put, take};
use crate::trust::wrong_token;
use crate::{Context, Error, ErrorKind, Result};

/// What a server knows of a connection. After an error, send [`Self::farewell`] and close it.
#[derive(Debug)]
pub struct ServerSession {
    has_context: bool,
    /// That of the challenge which awaits its response.
    nonce: Option<String>,
}

/// What a frame turned out to be.
#[derive(Debug)]
pub enum Received<'frame> {
    /// The caller's introduction, which comes once, before any call.
    Context {
        /// The name that the caller claims.
        user: Option<String>,
        /// The Java interface whose methods it will call.
        protocol: String,
    },
    /// A call to answer.
    Call(Call<'frame>),
    /// Part of the connection's set-up: send these bytes back.
    Answer(Vec<u8>),
    /// The caller says that it holds a token. This comes before the context.
    Proof(Proof),
    /// A sign of life, or anything else that needs no answer.
    Ping,
}

/// A caller's proof that it holds a token.
#[derive(Debug)]
pub struct Proof {
    response: digest::Response,
    reply_to: ReplyTo,
}

/// One call.
#[derive(Debug)]
pub struct Call<'frame> {
    /// The method, to compare with [`Rpc::METHOD`].
    pub method: String,
    /// Where the answer goes.
    pub reply_to: ReplyTo,
    body: &'frame [u8],
}

/// Names a call. A repeated call has the same `client_id` and `call_id`.
#[derive(Clone, Copy, Debug)]
pub struct ReplyTo {
    /// The calling process, unless it gave no id.
    pub client_id: Option<[u8; 16]>,
    /// The call's number within that process.
    pub call_id: i32,
    retry_count: i32,
}

impl ServerSession {
    /// Checks a connection's first bytes.
    pub fn new(preamble: [u8; PREAMBLE_BYTES]) -> Result<Self> {
        if !preamble.starts_with(MAGIC) {
            return Err(Error::corrupt("this port speaks Hadoop IPC"));
        }
        match preamble[MAGIC.len()] {
            VERSION => Ok(Self {
                has_context: false,
                nonce: None,
            }),
            other => Err(Error::corrupt(format!(
                "Server IPC version {VERSION} cannot communicate with client version {other}"
            ))),
        }
    }

    /// Decodes a frame, given without its length.
    pub fn receive<'frame>(&mut self, mut frame: &'frame [u8]) -> Result<Received<'frame>> {
        let header: RpcRequestHeader = take(&mut frame)?;
        let reply_to = ReplyTo {
            client_id: header.client_id.try_into().ok(),
            call_id: header.call_id,
            retry_count: header.retry_count,
        };
        match (header.call_id, self.has_context) {
            (PING_CALL_ID, _) => Ok(Received::Ping),
            (SASL_CALL_ID, false) => self.negotiate(&take(&mut frame)?, reply_to),
            (CONTEXT_CALL_ID, false) => {
                let context: ConnectionContext = take(&mut frame)?;
                self.has_context = true;
                Ok(Received::Context {
                    user: context.user_info.effective_user,
                    protocol: context.protocol,
                })
            }
            (0.., true) => Ok(Received::Call(Call {
                method: take::<MethodHeader>(&mut frame)?.method_name,
                reply_to,
                body: frame,
            })),
            (id, _) => Err(Error::corrupt(format!("call id {id} is out of place"))),
        }
    }

    /// The frame that tells a client why its connection is about to close.
    pub fn farewell(error: &Error) -> Vec<u8> {
        let nobody = ReplyTo {
            client_id: None,
            call_id: -1,
            retry_count: -1,
        };
        nobody.error_frame(RpcStatus::Fatal, RpcErrorCode::FatalUnknown, error)
    }

    /// Offers both ways to sign in. A client that has no token for this server takes the second.
    fn negotiate(&mut self, sasl: &RpcSasl, reply_to: ReplyTo) -> Result<Received<'static>> {
        let method = sasl.auths.first().map(|auth| &*auth.method);
        match (SaslState::try_from(sasl.state), method, self.nonce.take()) {
            (Ok(SaslState::Negotiate), _, None) => {
                let nonce = self.nonce.insert(digest::nonce()?);
                let with_token = SaslAuth {
                    method: TOKEN.to_owned(),
                    mechanism: digest::MECHANISM.to_owned(),
                    protocol: Some(String::new()),
                    server_id: Some(digest::REALM.to_owned()),
                    challenge: Some(digest::challenge(nonce).into_bytes()),
                };
                let by_name = SaslAuth {
                    method: SIMPLE.to_owned(),
                    ..SaslAuth::default()
                };
                Ok(Received::Answer(reply_to.success(&RpcSasl {
                    state: SaslState::Negotiate as i32,
                    token: None,
                    auths: vec![with_token, by_name],
                })))
            }
            (Ok(SaslState::Initiate), Some(SIMPLE), _) => Ok(Received::Ping),
            (Ok(SaslState::Initiate), Some(TOKEN), Some(nonce)) => {
                let response = digest::Response::parse(sasl.token(), nonce)?;
                Ok(Received::Proof(Proof { response, reply_to }))
            }
            _ => Err(Error::corrupt("a SASL message is out of place")),
        }
    }
}

impl Proof {
    /// The token's identifier, which means nothing until the proof is verified.
    pub fn identifier(&self) -> &[u8] {
        &self.response.identifier
    }

    /// Checks that the caller knows the token's `password`, and returns the frame that accepts it.
    pub fn verify(&self, password: &[u8]) -> Result<Vec<u8>> {
        let confirmation = self.response.verify(password).ok_or_else(wrong_token)?;
        Ok(self.reply_to.success(&RpcSasl {
            state: SaslState::Success as i32,
            token: Some(confirmation.into_bytes()),
            auths: Vec::new(),
        }))
    }
}

impl Call<'_> {
    /// Decodes the request.
    pub fn request<R: Rpc>(&self) -> Result<R> {
        take(&mut &*self.body).context(|| format!("unreadable {} request", R::METHOD))
    }

    /// The error for a method that this server does not have.
    pub fn no_such_method(&self) -> Error {
        let message = format!("Howdah does not support {:.100}", self.method);
        Error::new(ErrorKind::NoSuchMethod, message)
    }
}

impl ReplyTo {
    /// The whole frame that answers the call with `response`.
    pub fn success(&self, response: &impl Message) -> Vec<u8> {
        frame(|frame| {
            put(frame, &self.header(RpcStatus::Success));
            put(frame, response);
        })
    }

    /// The whole frame that answers the call with `error`.
    pub fn failure(&self, error: &Error) -> Vec<u8> {
        let code = match error.kind() {
            ErrorKind::NoSuchMethod => RpcErrorCode::NoSuchMethod,
            _ => RpcErrorCode::Application,
        };
        self.error_frame(RpcStatus::Failed, code, error)
    }

    fn error_frame(&self, status: RpcStatus, code: RpcErrorCode, error: &Error) -> Vec<u8> {
        let header = RpcResponseHeader {
            exception_class_name: Some(exception_class(error.kind()).to_owned()),
            error_msg: Some(error.message().to_owned()),
            error_detail: Some(code as i32),
            ..self.header(status)
        };
        frame(|frame| put(frame, &header))
    }

    fn header(&self, status: RpcStatus) -> RpcResponseHeader {
        RpcResponseHeader {
            call_id: self.call_id.cast_unsigned(),
            status: status as i32,
            server_ipc_version_num: VERSION.into(),
            client_id: self.client_id.map(Vec::from).unwrap_or_default(),
            retry_count: self.retry_count,
            ..RpcResponseHeader::default()
        }
    }
}
