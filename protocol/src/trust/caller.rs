//! Who is at the other end of a connection to the file system or the site.
//!
//! Names and groups come from the system's user database, which may be a network service: async
//! code calls these functions from a blocking thread.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::calls::Identify;
use super::{Claims, Grant, denied};
use crate::control::blocking;
use crate::{Context, Error, Result, net, os};

/// Hadoop's name for a caller who gives none.
const ANONYMOUS: &str = "dr.who";

/// Someone who has been let in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    name: String,
    basis: Basis,
}

/// On what grounds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Basis {
    /// Root or the cluster's owner, on one of its hosts.
    Superuser,
    /// Any other OS user there.
    User,
    /// Anyone at all, where the network is trusted.
    Word,
    Token(Claims),
}

impl Caller {
    /// The OS user of this host on the connection that was accepted at `local` from `peer`.
    pub fn of(local: SocketAddr, peer: SocketAddr) -> Result<Self> {
        let uid = peer_uid(local, peer)?;
        let is_superuser = uid == 0 || uid == uzers::get_effective_uid();
        Ok(Self {
            name: user_name(uid)?,
            basis: if is_superuser {
                Basis::Superuser
            } else {
                Basis::User
            },
        })
    }

    /// The caller on a connection that showed no token. `ask` puts the question to another host.
    pub async fn identify(
        connection: Identify,
        trusts_network: bool,
        ask: impl Future<Output = Result<Option<Self>>>,
    ) -> Result<Self> {
        let Identify { local, peer } = connection;
        let known = if net::is_same_host(local, peer) {
            blocking(move || Self::of(local, peer)).await
        } else {
            let stranger = || {
                denied(format!(
                    "Permission denied: a caller from {} needs a token, which `howdah token issue` makes",
                    peer.ip().to_canonical()
                ))
            };
            ask.await.and_then(|caller| caller.ok_or_else(stranger))
        };
        match known {
            Ok(caller) if caller.is_superuser() => Ok(caller),
            _ if trusts_network => Ok(Self {
                name: known.map_or(ANONYMOUS.to_owned(), |caller| caller.name),
                basis: Basis::Word,
            }),
            _ => known,
        }
    }

    /// The holder of a token that was found to be valid.
    pub fn holding(claims: Claims) -> Self {
        Self {
            name: claims.user.clone(),
            basis: Basis::Token(claims),
        }
    }

    /// The caller's own name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What its token says, if it showed one.
    pub fn token(&self) -> Option<&Claims> {
        match &self.basis {
            Basis::Token(claims) => Some(claims),
            _ => None,
        }
    }

    /// Whether this is root or the cluster's owner, on one of its hosts.
    pub fn is_superuser(&self) -> bool {
        let owners = Grant::Host { is_superuser: true };
        self.basis == Basis::Superuser || self.token().is_some_and(|it| it.grant == owners)
    }

    /// Whether the caller may see and control jobs.
    pub fn may_use_jobs(&self) -> bool {
        self.basis == Basis::Superuser || self.token().is_some_and(|it| it.require_jobs().is_ok())
    }

    /// The name under which the caller acts. A token's holder acts as its user, whatever name the
    /// client sends along. An ordinary OS user may claim no other.
    pub fn act_as(&self, claimed: Option<&str>) -> Result<String> {
        match (claimed, &self.basis) {
            (None | Some(""), _) | (_, Basis::Token(_)) => Ok(self.name.clone()),
            (Some(name), Basis::User) if name != self.name => Err(denied(format!(
                "Permission denied: the OS user {} may not act as {name:?}",
                self.name
            ))),
            (Some(name), _) => Ok(name.to_owned()),
        }
    }
}

/// The uid behind the connection that we accepted at `local` from `peer`.
pub fn peer_uid(local: SocketAddr, peer: SocketAddr) -> Result<u32> {
    let owner = os::socket_owner(peer, local).context(|| format!("cannot tell who {peer} is"))?;
    owner.ok_or_else(|| {
        denied(format!(
            "Permission denied: no user of this machine holds {peer} open"
        ))
    })
}

/// The OS user that this process runs as.
pub fn current_user() -> Result<String> {
    user_name(uzers::get_effective_uid())
}

/// The OS groups of `user`, the primary one first. A name that the OS does not know has none.
pub fn groups_of(user: &str) -> Vec<String> {
    let Some(primary) = uzers::get_user_by_name(user).map(|user| user.primary_group_id()) else {
        return Vec::new();
    };
    let mut groups = uzers::get_user_groups(user, primary).unwrap_or_default();
    groups.sort_by_key(|group| group.gid() != primary);
    let names = groups.iter().filter_map(|group| group.name().to_str());
    names.map(str::to_owned).collect()
}

/// Containers often run under a uid that has no name, which then goes by its number.
fn user_name(uid: u32) -> Result<String> {
    uzers::get_user_by_uid(uid).map_or(Ok(uid.to_string()), |user| {
        let name = user.name().to_str().map(str::to_owned);
        name.ok_or_else(|| Error::invalid(format!("the name of user {uid} is not UTF-8")))
    })
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, TcpListener, TcpStream};

    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_socket_names_its_owner_only_while_it_is_open() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let local = listener.local_addr().unwrap();
        let as_java_dials = (Ipv4Addr::LOCALHOST.to_ipv6_mapped(), local.port()).into();
        for address in [local, as_java_dials] {
            let client = TcpStream::connect(address).unwrap();
            let (_server, peer) = listener.accept().unwrap();
            let caller = Caller::of(local, peer).unwrap();
            assert_eq!(caller.name(), current_user().unwrap());
            assert!(caller.is_superuser());

            drop(client);
            let refusal = peer_uid(local, peer).unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::AccessDenied);
        }
    }

    #[test]
    fn a_listener_on_the_peers_port_is_not_the_peer() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let refusal = peer_uid(address, address).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::AccessDenied);
    }

    #[test]
    fn an_ordinary_user_acts_only_as_itself() {
        let (name, basis) = ("ada".to_owned(), Basis::User);
        let caller = Caller { name, basis };
        assert_eq!(caller.act_as(None).unwrap(), "ada");
        assert_eq!(caller.act_as(Some("ada")).unwrap(), "ada");
        let refusal = caller.act_as(Some("root")).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::AccessDenied);
    }

    #[test]
    fn nobody_is_not_in_roots_group() {
        assert_eq!(groups_of("root")[0], "root");
        assert_eq!(groups_of("nobody").len(), 1);
        assert_eq!(groups_of("no such user"), [""; 0]);
    }
}
