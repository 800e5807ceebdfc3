//! The answering side of one connection.

use prost::Message;

use super::headers::{
    CONTEXT_CALL_ID, ConnectionContext, MethodHeader, PING_CALL_ID, RpcErrorCode, RpcRequestHeader,
    RpcResponseHeader, RpcSasl, RpcStatus, SASL_CALL_ID,
};
use super::{MAGIC, PREAMBLE_BYTES, Rpc, VERSION, exception_class, frame, put, take};
use crate::{Context, Error, ErrorKind, Result};

/// What a server knows of a connection. After an error, send [`Self::farewell`] and close it.
#[derive(Debug)]
pub struct ServerSession {
    has_context: bool,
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
    /// A sign of life.
    Ping,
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
            VERSION => Ok(Self { has_context: false }),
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
            // Success with no negotiation tells the client to use simple authentication.
            (SASL_CALL_ID, false) => Ok(Received::Answer(reply_to.success(&RpcSasl::default()))),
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
