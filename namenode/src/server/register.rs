//! The register of issued tokens, in the file `tokens` of the namenode's directory.
//!
//! ```text
//! version: u8 | the register, as MessagePack | crc32 of both, little-endian
//! ```
//!
//! It is small and seldom changes, so each change replaces it. It holds no passwords.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use protocol::control::{decode, encode};
use protocol::trust::calls::{Entry, Issue, Revoke};
use protocol::trust::{Claims, Grant};
use protocol::{Context, Error, ErrorKind, Result, disk};
use serde::{Deserialize, Serialize};

const VERSION: u8 = 1;
const MAX_TOKENS: usize = 10_000;
const MAX_NAME_BYTES: usize = 255;
const DAY_MS: u64 = 24 * 60 * 60 * 1000;
const MAX_LIFETIME: Duration = Duration::from_millis(3660 * DAY_MS);

#[derive(Clone, Serialize, Deserialize)]
pub struct Register {
    /// Random, and part of each token.
    pub name: u32,
    last_id: u32,
    pub entries: Vec<Entry>,
}

impl Register {
    /// Reads the register at `path`. With none there, it is a new one.
    pub fn load(path: &Path) -> Result<Self> {
        let load = || match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self {
                // Hadoop's clients read it as a signed number.
                name: getrandom::u32().map_err(Error::other)? >> 1,
                last_id: 0,
                entries: Vec::new(),
            }),
            bytes => Self::parse(&bytes?),
        };
        load().context(|| format!("cannot read {}", path.display()))
    }

    pub fn store(&self, path: &Path) -> Result<()> {
        let mut bytes = [vec![VERSION], encode(self)?].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        disk::write_durably(path, &bytes)
    }

    pub fn issue(&mut self, call: Issue, now_ms: u64) -> Result<Claims> {
        let Issue {
            user,
            jobs,
            lifetime,
        } = call;
        let is_odd = |letter: char| letter.is_control() || letter.is_whitespace() || letter == '/';
        if !(1..=MAX_NAME_BYTES).contains(&user.len()) || user.contains(is_odd) {
            return Err(Error::invalid(format!(
                "{user:?} is not a user's name: expected up to {MAX_NAME_BYTES} bytes, with no space or slash"
            )));
        }
        if lifetime.is_zero() || lifetime > MAX_LIFETIME {
            return Err(Error::invalid(
                "a token's lifetime must be above zero, and at most ten years",
            ));
        }
        // The day's grace keeps a token revoked on a host whose clock is behind.
        self.entries
            .retain(|it| it.claims.expires_ms + DAY_MS > now_ms);
        if self.entries.len() >= MAX_TOKENS {
            return Err(Error::invalid(format!(
                "{MAX_TOKENS} tokens are listed, which is the limit; each goes a day after it expires"
            )));
        }
        self.last_id += 1;
        let (register, id) = (self.name, self.last_id);
        let claims = Claims {
            user,
            grant: Grant::Issued { register, id, jobs },
            issued_ms: now_ms,
            expires_ms: now_ms + lifetime.as_millis() as u64,
        };
        self.entries.push(Entry {
            id,
            claims: claims.clone(),
            is_revoked: false,
        });
        Ok(claims)
    }

    /// Returns the tokens that were named. If one is unknown, none is revoked.
    pub fn revoke(&mut self, call: &Revoke) -> Result<Vec<Entry>> {
        let is_named = |entry: &Entry| match call {
            Revoke::Ids(ids) => ids.contains(&entry.id),
            Revoke::User(user) => entry.claims.user == *user,
        };
        let is_unknown = |id: &&u32| self.entries.iter().all(|entry| entry.id != **id);
        let missing = match call {
            Revoke::Ids(ids) => ids
                .iter()
                .find(is_unknown)
                .map(|id| format!("there is no token {id}")),
            Revoke::User(user) => {
                (!self.entries.iter().any(is_named)).then(|| format!("{user:?} has no token"))
            }
        };
        if let Some(missing) = missing {
            return Err(Error::new(ErrorKind::NotFound, missing));
        }
        let named = self.entries.iter_mut().filter(|entry| is_named(entry));
        let revoked = named.map(|entry| {
            entry.is_revoked = true;
            entry.clone()
        });
        Ok(revoked.collect())
    }

    pub fn revoked(&self) -> BTreeSet<u32> {
        let revoked = self.entries.iter().filter(|entry| entry.is_revoked);
        revoked.map(|entry| entry.id).collect()
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        match bytes.split_last_chunk() {
            Some((all @ [VERSION, register @ ..], sum))
                if crc32fast::hash(all).to_le_bytes() == *sum =>
            {
                decode(register)
            }
            Some(([version, ..], _)) if *version > VERSION => Err(Error::new(
                ErrorKind::Unsupported,
                format!("it has version {version}, from a newer Howdah"),
            )),
            _ => Err(Error::corrupt(
                "it is damaged: remove it, which revokes every token",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn issue(register: &mut Register, user: &str, now_ms: u64) -> Result<Claims> {
        let (user, jobs, lifetime) = (user.to_owned(), false, Duration::from_secs(1));
        register.issue(
            Issue {
                user,
                jobs,
                lifetime,
            },
            now_ms,
        )
    }

    #[test]
    fn a_revocation_is_kept_until_a_day_after_the_token_expires() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("tokens");
        let mut register = Register::load(&path).unwrap();
        for user in ["ada", "bob", "ada"] {
            issue(&mut register, user, 0).unwrap();
        }
        assert!(register.revoke(&Revoke::Ids(vec![2, 4])).is_err());
        register.revoke(&Revoke::User("ada".into())).unwrap();
        register.store(&path).unwrap();

        let mut register = Register::load(&path).unwrap();
        issue(&mut register, "cy", DAY_MS).unwrap();
        assert_eq!(register.revoked(), [1, 3].into());
        issue(&mut register, "cy", DAY_MS + 1000).unwrap();
        let ids: Vec<_> = register.entries.iter().map(|entry| entry.id).collect();
        assert_eq!(ids, [4, 5]);
    }

    #[test]
    fn no_damage_goes_unnoticed() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("tokens");
        let mut register = Register::load(&path).unwrap();
        issue(&mut register, "ada", 0).unwrap();
        register.store(&path).unwrap();
        let bytes = fs::read(&path).unwrap();
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1;
            assert!(Register::parse(&flipped).is_err() && Register::parse(&bytes[..at]).is_err());
        }
    }
}
