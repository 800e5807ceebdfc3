//! The file that `HADOOP_TOKEN_FILE_LOCATION` names, in Hadoop's format.
//!
//! ```text
//! "HDTS" | 0 | count | (alias, token)… | count | (alias, bytes)…
//! ```
//!
//! Java's clients choose a token by its kind and its service's address, so the one token stands there
//! under each. The second list is for keys. It holds the way to the cluster, which stock clients ignore.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::{env, fs, io};

use formats::writable::{read_vint, write_vint};

use super::token::{KIND, put_bytes, put_token, take_bytes, take_token};
use super::{Claims, Secret};
use crate::hdfs::Token;
use crate::settings::keys;
use crate::{Context, Error, Result, Settings, control, net};

/// The environment variable that names token files, as in Hadoop.
pub const TOKEN_FILE_ENV: &str = "HADOOP_TOKEN_FILE_LOCATION";

const MAGIC: &[u8] = b"HDTS";
/// Hadoop's Writable format, which every release reads.
const FORMAT: u8 = 0;
/// The alias of our own entry, which ends with its version.
const DIRECTIONS: &str = "howdah.directions.v";
const VERSION: &str = "1";

/// A token, and all that a host needs to reach and verify its cluster.
pub struct TokenFile {
    /// The token.
    pub token: Token,
    /// The cluster's addresses and its pinned certificate.
    pub directions: Settings,
    /// The OS user who owns the cluster, and so may listen on its ports.
    pub(super) owner: u32,
}

impl TokenFile {
    /// The file for a `token` of the cluster that has these `settings` and this `secret`.
    pub fn new(token: Token, settings: &Settings, secret: &Secret) -> Self {
        Self {
            token,
            directions: control::directions(settings),
            owner: secret.owner(),
        }
    }

    /// The file that [`keys::TOKEN_FILE`] names, if any.
    pub fn of(settings: &Settings) -> Result<Option<Self>> {
        let path = settings.get(keys::TOKEN_FILE);
        path.map_or(Ok(None), |path| Self::read(path.as_ref()))
    }

    /// The first of Howdah's files that [`TOKEN_FILE_ENV`] lists, with its absolute path.
    pub(crate) fn from_env() -> Result<Option<(String, Self)>> {
        let list = env::var(TOKEN_FILE_ENV).unwrap_or_default();
        for path in list.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            if let Some(file) = Self::read(path.as_ref()).context(|| TOKEN_FILE_ENV)? {
                let path = std::path::absolute(path)?.display().to_string();
                return Ok(Some((path, file)));
            }
        }
        Ok(None)
    }

    /// Reads a token file. One that Hadoop made gives `None`.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let read = || Self::parse(&fs::read(path)?);
        read().context(|| format!("cannot read the token file {}", path.display()))
    }

    /// What the token says.
    pub fn claims(&self) -> Result<Claims> {
        Claims::parse(&self.token.identifier)
    }

    /// Whether the token is meant for the namenode at `address`.
    pub fn is_for(&self, address: &str) -> bool {
        namenode_of(&self.directions).is_some_and(|own| {
            own == address || resolve(&own).any(|own| resolve(address).any(|it| it == own))
        })
    }

    /// The file's contents.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let namenode = namenode_of(&self.directions).unwrap_or_default();
        let http = self.directions.get(keys::HTTP_ADDRESS).unwrap_or_default();
        let uses = [
            (KIND, &*namenode),
            ("SWEBHDFS delegation", http),
            ("WEBHDFS delegation", http),
        ];
        let mut bytes = [MAGIC, &[FORMAT]].concat();
        write_vint(uses.len() as i64, &mut bytes);
        for (kind, address) in uses {
            let resolved = resolve(address).next();
            let service = resolved.map_or(address.to_owned(), |it| it.to_string());
            put_bytes(format!("{kind} {service}").as_bytes(), &mut bytes);
            let token = Token {
                kind: kind.to_owned(),
                service,
                ..self.token.clone()
            };
            put_token(&token, &mut bytes);
        }
        write_vint(1, &mut bytes);
        put_bytes([DIRECTIONS, VERSION].concat().as_bytes(), &mut bytes);
        put_bytes(
            &control::encode(&(&self.directions, self.owner))?,
            &mut bytes,
        );
        Ok(bytes)
    }

    fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        let damaged = || Error::corrupt("it is damaged: copy it again, as a binary file");
        let (tokens, keys) = match bytes.strip_prefix(MAGIC) {
            Some([FORMAT, lists @ ..]) => parse_lists(lists).map_err(|_| damaged())?,
            Some([_, ..]) => return Ok(None),
            _ => {
                return Err(Error::invalid(
                    "it is not a token file: `howdah token issue USER --file FILE` writes one",
                ));
            }
        };
        let ours = keys
            .into_iter()
            .find_map(|(alias, value)| Some((alias.strip_prefix(DIRECTIONS.as_bytes())?, value)));
        let Some((version, value)) = ours else {
            return Ok(None);
        };
        if version != VERSION.as_bytes() {
            return Err(Error::invalid(format!(
                "it has version {}, from a newer Howdah",
                version.escape_ascii()
            )));
        }
        let (directions, owner) = control::decode(value).map_err(|_| damaged())?;
        let token = tokens.into_iter().find(|token| token.kind == KIND);
        Ok(Some(Self {
            token: token.ok_or_else(damaged)?,
            directions,
            owner,
        }))
    }
}

type Key<'a> = (&'a [u8], &'a [u8]);

fn parse_lists(mut input: &[u8]) -> io::Result<(Vec<Token>, Vec<Key<'_>>)> {
    let input = &mut input;
    let tokens = (0..read_vint(input)?).map(|_| take_bytes(input).and_then(|_| take_token(input)));
    let tokens = tokens.collect::<io::Result<_>>()?;
    let keys = (0..read_vint(input)?).map(|_| Ok((take_bytes(input)?, take_bytes(input)?)));
    Ok((tokens, keys.collect::<io::Result<_>>()?))
}

/// The `host:port` of the default file system, if that is HDFS.
pub fn namenode_of(settings: &Settings) -> Option<String> {
    let authority = settings.get(keys::DEFAULT_FS)?.strip_prefix("hdfs://")?;
    Some(net::namenode_address(authority.trim_end_matches('/')))
}

pub(super) fn resolve(address: &str) -> impl Iterator<Item = SocketAddr> + use<> {
    address.to_socket_addrs().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trust::{Grant, Signer};

    #[test]
    fn a_file_is_read_whole_or_refused() {
        let secret = Secret::generate().unwrap();
        let claims = Claims::lasting(
            "ada",
            Grant::Host {
                is_superuser: false,
            },
        );
        let mut settings = Settings::default();
        settings.set(keys::DEFAULT_FS, "hdfs://localhost:9000/");
        settings.set(keys::SECRET_FILE, "/secret");
        let file = TokenFile::new(Signer::new(&secret).sign(&claims), &settings, &secret);
        let bytes = file.to_bytes().unwrap();

        let read = TokenFile::parse(&bytes).unwrap().unwrap();
        assert_eq!(read.claims().unwrap(), claims);
        assert_eq!(read.directions.get(keys::SECRET_FILE), None);
        assert!(read.is_for("127.0.0.1:9000") && !read.is_for("127.0.0.1:9001"));
        for length in 0..bytes.len() {
            assert!(TokenFile::parse(&bytes[..length]).is_err(), "{length}");
        }
        assert!(TokenFile::parse(b"HDTS\0\0\0").unwrap().is_none());
    }
}
