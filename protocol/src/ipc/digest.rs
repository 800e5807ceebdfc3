//! SASL's DIGEST-MD5 (RFC 2831), by which Hadoop's clients prove that they hold a token.
//!
//! The user name is the token's identifier and the password its password, both in base64. The password
//! never crosses the wire. Only `qop=auth` is spoken: later frames are neither signed nor encrypted.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

use crate::hdfs::Token;
use crate::{Error, Result};

pub const MECHANISM: &str = "DIGEST-MD5";
/// Hadoop's name for both the realm and the server.
pub const REALM: &str = "default";

const URI: &str = "/default";
/// No exchange is ever resumed, so each nonce is used once.
const NONCE_COUNT: &str = "00000001";

/// What both sides hash.
#[derive(Debug)]
pub struct Exchange {
    user: String,
    realm: String,
    nonce: String,
    client_nonce: String,
    uri: String,
}

/// A value that is used once.
pub fn nonce() -> Result<String> {
    let mut random = [0; 30];
    getrandom::fill(&mut random).map_err(Error::other)?;
    Ok(STANDARD.encode(random))
}

/// The server's first message.
pub fn challenge(nonce: &str) -> String {
    format!(r#"realm="{REALM}",nonce="{nonce}",qop="auth",charset=utf-8,algorithm=md5-sess"#)
}

/// The client's response to `challenge`, and what a server that knows the token will say to it.
pub fn respond(challenge: &[u8], token: &Token) -> Result<(String, String)> {
    let exchange = Exchange {
        user: STANDARD.encode(&token.identifier),
        realm: directive(challenge, "realm")?,
        nonce: directive(challenge, "nonce")?,
        client_nonce: nonce()?,
        uri: URI.to_owned(),
    };
    let password = STANDARD.encode(&token.password);
    let Exchange {
        user,
        realm,
        nonce,
        client_nonce,
        uri,
    } = &exchange;
    let response = format!(
        "charset=utf-8,username=\"{user}\",realm=\"{realm}\",nonce=\"{nonce}\",nc={NONCE_COUNT},\
         cnonce=\"{client_nonce}\",digest-uri=\"{uri}\",response={},qop=auth",
        exchange.proof(&password)
    );
    Ok((response, exchange.confirmation(&password)))
}

/// A client's response, not yet verified.
#[derive(Debug)]
pub struct Response {
    exchange: Exchange,
    proof: String,
    /// That of the token which the client says it has.
    pub identifier: Vec<u8>,
}

impl Response {
    /// Reads the response to the challenge that had `nonce`.
    pub fn parse(response: &[u8], nonce: String) -> Result<Self> {
        let exchange = Exchange {
            user: directive(response, "username")?,
            realm: REALM.to_owned(),
            nonce,
            client_nonce: directive(response, "cnonce")?,
            uri: directive(response, "digest-uri")?,
        };
        Ok(Self {
            identifier: STANDARD.decode(&exchange.user).map_err(Error::corrupt)?,
            proof: directive(response, "response")?,
            exchange,
        })
    }

    /// The server's last message, if the client knows `password`.
    pub fn verify(&self, password: &[u8]) -> Option<String> {
        let password = STANDARD.encode(password);
        let expected = self.exchange.proof(&password);
        let is_right = expected.as_bytes().ct_eq(self.proof.as_bytes());
        bool::from(is_right).then(|| self.exchange.confirmation(&password))
    }
}

impl Exchange {
    fn proof(&self, password: &str) -> String {
        self.digest("AUTHENTICATE", password)
    }

    fn confirmation(&self, password: &str) -> String {
        format!("rspauth={}", self.digest("", password))
    }

    fn digest(&self, method: &str, password: &str) -> String {
        let Self {
            user,
            realm,
            nonce,
            client_nonce,
            uri,
        } = self;
        let key = Md5::digest(format!("{user}:{realm}:{password}"));
        let session = Md5::new_with_prefix(key).chain_update(format!(":{nonce}:{client_nonce}"));
        let session = hex::encode(session.finalize());
        let request = hex::encode(Md5::digest(format!("{method}:{uri}")));
        let all = format!("{session}:{nonce}:{NONCE_COUNT}:{client_nonce}:auth:{request}");
        hex::encode(Md5::digest(all))
    }
}

/// The value of `name` in `name=value,name="value",…`. Those that we read hold no commas or escapes.
fn directive(message: &[u8], name: &str) -> Result<String> {
    let message = String::from_utf8_lossy(message);
    let mut pairs = message.split(',').filter_map(|it| it.split_once('='));
    let found = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name));
    let (_, value) =
        found.ok_or_else(|| Error::corrupt(format!("the SASL message has no {name}")))?;
    Ok(value.trim().trim_matches('"').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digests_are_those_of_the_rfcs_example() {
        let exchange = Exchange {
            user: "chris".into(),
            realm: "elwood.innosoft.com".into(),
            nonce: "OA6MG9tEQGm2hh".into(),
            client_nonce: "OA6MHXh6VqTrRk".into(),
            uri: "imap/elwood.innosoft.com".into(),
        };
        assert_eq!(exchange.proof("secret"), "d388dad90d4bbd760a152321f2143af7");
        let confirmation = exchange.confirmation("secret");
        assert_eq!(confirmation, "rspauth=ea40f60335c427b5527b84dbabcdfffd");
    }

    #[test]
    fn a_response_holds_for_one_password_and_one_challenge() {
        let token = Token {
            identifier: b"who".to_vec(),
            password: b"word".to_vec(),
            ..Token::default()
        };
        let (response, confirmation) = respond(challenge("once").as_bytes(), &token).unwrap();
        let to = |nonce: &str| Response::parse(response.as_bytes(), nonce.into()).unwrap();
        assert_eq!(to("once").identifier, b"who");
        assert_eq!(to("once").verify(b"word"), Some(confirmation));
        assert_eq!(to("once").verify(b"ward"), None);
        assert_eq!(to("twice").verify(b"word"), None);
    }
}
