//! Tokens: what one says, and the signature that makes it the cluster's word.
//!
//! A token is Hadoop's pair of an identifier and a password. The identifier has the layout of a
//! delegation token's, since some clients parse it, and the password is its keyed hash. So any daemon
//! can tell a real token by itself, and no password is ever stored.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use formats::writable::{Writable, read_vint, write_vint};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::{Secret, denied};
use crate::hdfs::Token;
use crate::jobs::JobId;
use crate::{Error, Result};

/// The kind of token that HDFS's clients show to a namenode.
pub(super) const KIND: &str = "HDFS_DELEGATION_TOKEN";
/// The first byte of an identifier.
const VERSION: u8 = 0;
/// Hadoop's times are signed.
const NEVER_MS: u64 = i64::MAX as u64;

/// What a token says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    /// As whom its holder acts.
    pub user: String,
    /// Why it was made, which decides what it allows and what ends it.
    pub grant: Grant,
    /// In milliseconds since the epoch.
    pub issued_ms: u64,
    /// Likewise.
    pub expires_ms: u64,
}

/// The three kinds of token. All of them open the file system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grant {
    /// From `howdah token issue`. It can be revoked.
    Issued {
        /// Names the register that lists it, so that losing the register revives no revoked token.
        register: u32,
        /// Its number there.
        id: u32,
        /// Whether it also runs jobs.
        jobs: bool,
    },
    /// For the tasks of one job. It also opens that job's shuffle, and ends with the job.
    Task(JobId),
    /// Made by a command that can read the secret, for its own connections. It is never stored.
    Host {
        /// Whether the command acts under its own name, to which no permission applies.
        is_superuser: bool,
    },
}

impl Claims {
    /// A token that only its grant can end.
    pub fn lasting(user: &str, grant: Grant) -> Self {
        Self {
            user: user.to_owned(),
            grant,
            issued_ms: 0,
            expires_ms: NEVER_MS,
        }
    }

    /// Refuses a token that may not see or run jobs.
    pub fn require_jobs(&self) -> Result<()> {
        match self.grant {
            Grant::Issued { jobs: true, .. } => Ok(()),
            Grant::Task(job) => Err(denied(format!("the token of {job} does not run jobs"))),
            _ => Err(denied(format!(
                "{}'s token is for the file system alone: `howdah token issue --jobs` makes one for jobs",
                self.user
            ))),
        }
    }

    /// Reads an identifier, whoever made it.
    pub fn parse(mut identifier: &[u8]) -> Result<Self> {
        let input = &mut identifier;
        let mut parse = || {
            input.split_off_first().filter(|&&it| it == VERSION)?;
            let [user, purpose, _real_user] = [(); 3].map(|()| take_text(input).ok());
            let [issued_ms, expires_ms, id, register] =
                [(); 4].map(|()| u64::try_from(read_vint(input).ok()?).ok());
            let grant = match &*purpose? {
                purpose @ ("files" | "jobs") => Grant::Issued {
                    register: register?.try_into().ok()?,
                    id: id?.try_into().ok()?,
                    jobs: purpose == "jobs",
                },
                purpose @ ("host" | "owner") => Grant::Host {
                    is_superuser: purpose == "owner",
                },
                job => Grant::Task(job.parse().ok()?),
            };
            Some(Self {
                user: user?,
                grant,
                issued_ms: issued_ms?,
                expires_ms: expires_ms?,
            })
        };
        parse().ok_or_else(wrong_token)
    }

    /// The grant stands where Hadoop has the renewer, the sequence number and the key's id.
    fn identifier(&self) -> Vec<u8> {
        let (purpose, id, register) = match self.grant {
            Grant::Issued { register, id, jobs } => {
                (if jobs { "jobs" } else { "files" }.into(), id, register)
            }
            Grant::Host { is_superuser } => {
                (if is_superuser { "owner" } else { "host" }.into(), 0, 0)
            }
            Grant::Task(job) => (job.to_string(), 0, 0),
        };
        let mut identifier = vec![VERSION];
        for text in [&self.user, &purpose, ""] {
            put_bytes(text.as_bytes(), &mut identifier);
        }
        for number in [self.issued_ms, self.expires_ms, id.into(), register.into()] {
            write_vint(number.min(NEVER_MS) as i64, &mut identifier);
        }
        identifier
    }
}

/// Makes tokens, and tells them from forgeries, with a key derived from the cluster's secret.
#[derive(Clone)]
pub struct Signer {
    secret: Secret,
    key: [u8; 32],
}

impl Signer {
    /// The signer of the cluster that has `secret`.
    pub fn new(secret: &Secret) -> Self {
        Self {
            secret: secret.clone(),
            key: blake3::derive_key("Howdah tokens, version 1", secret.expose().as_bytes()),
        }
    }

    /// The token that says `claims`.
    pub fn sign(&self, claims: &Claims) -> Token {
        let identifier = claims.identifier();
        Token {
            password: self.password(&identifier).to_vec(),
            identifier,
            kind: KIND.to_owned(),
            service: String::new(),
        }
    }

    /// The password that goes with `identifier`.
    pub fn password(&self, identifier: &[u8]) -> [u8; 32] {
        blake3::keyed_hash(&self.key, identifier).into()
    }

    /// What a token in [text form](token_text) says, if this cluster made it. It may have ended.
    pub fn read(&self, text: &[u8]) -> Result<Claims> {
        let bytes = URL_SAFE_NO_PAD.decode(text.trim_ascii());
        let token = bytes.ok().and_then(|it| take_token(&mut &it[..]).ok());
        let token = token.ok_or_else(wrong_token)?;
        if bool::from(self.password(&token.identifier)[..].ct_eq(&token.password)) {
            return Claims::parse(&token.identifier);
        }
        Err(wrong_token())
    }

    /// Like [`Self::read`], for a control call, whose caller may show the secret itself: `None`.
    pub fn read_bearer(&self, bearer: &[u8]) -> Result<Option<Claims>> {
        if self.secret.matches(bearer) {
            return Ok(None);
        }
        self.read(bearer).map(Some).map_err(|wrong| match bearer {
            [] => denied("this call needs the cluster's secret, or a token"),
            _ => denied(format!(
                "this call needs the cluster's secret, or a token: {wrong}"
            )),
        })
    }
}

/// The refusal of a token that the cluster did not sign.
pub fn wrong_token() -> Error {
    denied("the token is wrong: it is damaged, or another cluster made it")
}

/// A token as one word, for URLs, headers and forms. It is what Hadoop's `encodeToUrlString` gives.
pub fn token_text(token: &Token) -> String {
    let mut bytes = Vec::new();
    put_token(token, &mut bytes);
    URL_SAFE_NO_PAD.encode(bytes)
}

/// Appends a token as Hadoop's Writable.
pub(super) fn put_token(token: &Token, output: &mut Vec<u8>) {
    let (kind, service) = (token.kind.as_bytes(), token.service.as_bytes());
    for field in [&token.identifier, &token.password, kind, service] {
        put_bytes(field, output);
    }
}

pub(super) fn take_token(input: &mut &[u8]) -> io::Result<Token> {
    Ok(Token {
        identifier: take_bytes(input)?.to_vec(),
        password: take_bytes(input)?.to_vec(),
        kind: take_text(input)?,
        service: take_text(input)?,
    })
}

pub(super) fn put_bytes(bytes: &[u8], output: &mut Vec<u8>) {
    Writable::Text.serialize(bytes, output);
}

pub(super) fn take_bytes<'a>(input: &mut &'a [u8]) -> io::Result<&'a [u8]> {
    let length = usize::try_from(read_vint(input)?).ok();
    let bytes = length.and_then(|length| input.split_off(..length));
    Ok(bytes.ok_or(io::ErrorKind::UnexpectedEof)?)
}

fn take_text(input: &mut &[u8]) -> io::Result<String> {
    String::from_utf8(take_bytes(input)?.to_vec()).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn claims() -> impl Strategy<Value = Claims> {
        let grant = prop_oneof![
            any::<(u32, u32, bool)>().prop_map(|(register, id, jobs)| Grant::Issued {
                register,
                id,
                jobs
            }),
            any::<(u64, u32)>()
                .prop_map(|(tracker, number)| Grant::Task(JobId { tracker, number })),
            any::<bool>().prop_map(|is_superuser| Grant::Host { is_superuser }),
        ];
        (".*", grant, 0..=NEVER_MS, 0..=NEVER_MS).prop_map(
            |(user, grant, issued_ms, expires_ms)| Claims {
                user,
                grant,
                issued_ms,
                expires_ms,
            },
        )
    }

    proptest! {
        #[test]
        fn a_token_says_its_claims_to_its_own_cluster_alone(claims in claims(), bit: usize) {
            let signer = Signer::new(&Secret::generate()?);
            let mut token = signer.sign(&claims);
            let text = token_text(&token);
            prop_assert_eq!(signer.read(format!(" {text}\r\n").as_bytes())?, claims);
            let other = Signer::new(&Secret::generate()?);
            prop_assert_eq!(other.read(text.as_bytes()), Err(wrong_token()));

            let bit = bit % (token.identifier.len() * 8);
            token.identifier[bit / 8] ^= 1 << (bit % 8);
            prop_assert_eq!(signer.read(token_text(&token).as_bytes()), Err(wrong_token()));
        }

        #[test]
        fn any_bytes_are_refused_calmly(bytes: Vec<u8>) {
            let signer = Signer::new(&Secret::generate()?);
            prop_assert!(signer.read(URL_SAFE_NO_PAD.encode(&bytes).as_bytes()).is_err());
            prop_assert!(Claims::parse(&[&[VERSION], &bytes[..]].concat()).is_err());
        }
    }
}
