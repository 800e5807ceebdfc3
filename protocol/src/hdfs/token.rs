//! Block tokens: the namenode's word to a datanode that a client may use a block.
//!
//! Permissions are checked on paths, which datanodes never see. Without tokens, anyone who could
//! reach a datanode could read any block by counting ids. Clients echo tokens without reading them.

use std::time::Duration;

use prost::Message;
use subtle::ConstantTimeEq;

use super::Token;
use crate::trust::{Claims, Grant, Secret, Validity, denied};
use crate::{ErrorKind, Result, control};

/// Hadoop's kind, with which Java's client signs in at a datanode's IPC port.
const KIND: &str = "HDFS_BLOCK_TOKEN";
/// As in Hadoop. A client whose token has expired asks the namenode for another.
const LIFETIME: Duration = Duration::from_secs(10 * 60 * 60);

messages! {
    /// Hadoop's `BlockTokenSecretProto`. `grant` is our own: that of the token which the client showed.
    Identifier {
        1 required uint64 expiry_ms: u64,
        5 required uint64 block_id: u64,
        6 required int32 access: i32,
        100 optional bytes grant: Option<Vec<u8>>,
    }
}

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
    validity: Option<Validity>,
}

impl BlockTokens {
    pub fn new(secret: &Secret) -> Self {
        let key = blake3::derive_key("Howdah block tokens, version 2", secret.expose().as_bytes());
        Self {
            key,
            validity: None,
        }
    }

    /// Makes a block token end with the token for which it was given.
    #[must_use]
    pub fn following(self, validity: Validity) -> Self {
        let validity = Some(validity);
        Self { validity, ..self }
    }

    /// A token for one block. `now_ms` counts from the epoch.
    pub fn mint(&self, block_id: u64, access: Access, now_ms: u64) -> Token {
        self.mint_for(None, block_id, access, now_ms)
    }

    /// Like [`Self::mint`], for a client that may have shown a token, which this one will not outlive.
    pub fn mint_for(
        &self,
        holder: Option<&Claims>,
        block_id: u64,
        access: Access,
        now_ms: u64,
    ) -> Token {
        let expiry_ms = now_ms.saturating_add(LIFETIME.as_millis() as u64);
        let identifier = Identifier {
            expiry_ms: holder.map_or(expiry_ms, |it| it.expires_ms.min(expiry_ms)),
            block_id,
            access: access as i32,
            grant: holder.map(|it| control::encode(&it.grant).unwrap_or_default()),
        };
        self.complete(identifier.encode_to_vec())
    }

    /// Whether `identifier` is a block token's. It starts with a field's tag, and a user's with zero.
    pub fn is_identifier(identifier: &[u8]) -> bool {
        identifier.first().is_some_and(|&first| first != 0)
    }

    /// The token that has `identifier`, against which a caller's proof is checked.
    pub fn complete(&self, identifier: Vec<u8>) -> Token {
        Token {
            password: self.sign(&identifier).to_vec(),
            identifier,
            kind: KIND.to_owned(),
            service: String::new(),
        }
    }

    /// Checks that `token` allows `access` to the block.
    pub fn verify(&self, token: &Token, block_id: u64, access: Access, now_ms: u64) -> Result<()> {
        let is_signed = bool::from(self.sign(&token.identifier)[..].ct_eq(&token.password));
        let refuse = |problem| Err(denied(format!("the token for blk_{block_id} {problem}")));
        let identifier = is_signed.then(|| Identifier::decode(&token.identifier[..]).ok());
        let allows = |it: &Identifier| it.block_id == block_id && it.access >= access as i32;
        let Some(identifier) = identifier.flatten().filter(allows) else {
            return refuse("does not allow this");
        };
        if now_ms > identifier.expiry_ms {
            return refuse("has expired");
        }
        let Some((validity, grant)) = self.validity.as_ref().zip(identifier.grant) else {
            return Ok(());
        };
        let grant = control::decode(&grant)?;
        match (validity.0.borrow().check(grant), grant) {
            // A task reads on while the namenode restarts, and waits to hear of its job again.
            (Err(error), Grant::Task(_)) if error.kind() == ErrorKind::Retriable => Ok(()),
            (verdict, _) => verdict,
        }
    }

    fn sign(&self, identifier: &[u8]) -> [u8; 32] {
        blake3::keyed_hash(&self.key, identifier).into()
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
