//! Block tokens: the namenode's word to a datanode that a client may use a block.
//!
//! Permissions are checked on paths, which datanodes never see. Without tokens, anyone who could
//! reach a datanode could read any block by counting ids. Clients echo tokens without reading them.

use std::time::Duration;

use subtle::ConstantTimeEq;

use super::Token;
use crate::trust::Secret;
use crate::{Error, ErrorKind, Result};

/// Not Hadoop's kind, with which Java's client would try SASL on a datanode's IPC port.
const KIND: &str = "HOWDAH_BLOCK_TOKEN";
const VERSION: u8 = 1;
/// As in Hadoop. A client whose token has expired asks the namenode for another.
const LIFETIME: Duration = Duration::from_secs(10 * 60 * 60);

/// What a token allows. Writing includes reading and copying.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read = 1,
    Write = 2,
}

/// Mints and verifies block tokens with a key derived from the cluster's secret.
#[derive(Clone)]
pub struct BlockTokens {
    key: [u8; 32],
}

impl BlockTokens {
    pub fn new(secret: &Secret) -> Self {
        let key = blake3::derive_key("Howdah block tokens, version 1", secret.expose().as_bytes());
        Self { key }
    }

    /// A token for one block. `now_ms` counts from the epoch.
    pub fn mint(&self, block_id: u64, access: Access, now_ms: u64) -> Token {
        let expiry_ms = now_ms.saturating_add(LIFETIME.as_millis() as u64);
        let identifier = [&[VERSION, access as u8][..], &expiry_ms.to_be_bytes()].concat();
        Token {
            password: self.sign(block_id, &identifier).to_vec(),
            identifier,
            kind: KIND.to_owned(),
            service: String::new(),
        }
    }

    /// Checks that `token` allows `access` to the block.
    pub fn verify(&self, token: &Token, block_id: u64, access: Access, now_ms: u64) -> Result<()> {
        let signature = self.sign(block_id, &token.identifier);
        let signed = bool::from(signature[..].ct_eq(&token.password));
        let problem = match <[u8; 10]>::try_from(&token.identifier[..]) {
            Ok([VERSION, granted, expiry_ms @ ..]) if signed && granted >= access as u8 => {
                if now_ms <= u64::from_be_bytes(expiry_ms) {
                    return Ok(());
                }
                "has expired"
            }
            _ => "does not allow this",
        };
        let message = format!("the token for blk_{block_id} {problem}");
        Err(Error::new(ErrorKind::AccessDenied, message))
    }

    fn sign(&self, block_id: u64, identifier: &[u8]) -> [u8; 32] {
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        hasher.update(&block_id.to_be_bytes()).update(identifier);
        hasher.finalize().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_holds_for_its_block_access_time_and_cluster_alone() {
        let tokens = BlockTokens::new(&Secret::generate().unwrap());
        let read = tokens.mint(7, Access::Read, 0);
        let write = tokens.mint(7, Access::Write, 0);
        assert!(tokens.verify(&read, 7, Access::Read, 1).is_ok());
        assert!(tokens.verify(&write, 7, Access::Read, 1).is_ok());
        assert!(tokens.verify(&read, 8, Access::Read, 1).is_err());
        assert!(tokens.verify(&read, 7, Access::Write, 1).is_err());
        assert!(tokens.verify(&read, 7, Access::Read, u64::MAX).is_err());

        let promoted = Token {
            identifier: write.identifier,
            ..read.clone()
        };
        assert!(tokens.verify(&promoted, 7, Access::Write, 1).is_err());
        let other_cluster = BlockTokens::new(&Secret::generate().unwrap());
        assert!(other_cluster.verify(&read, 7, Access::Read, 1).is_err());
    }
}
