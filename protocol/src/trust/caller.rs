//! On loopback, a caller is the OS user who owns the connecting socket.
//!
//! Names and groups come from the system's user database, which may be a network service: async
//! code calls these functions from a blocking thread.

use std::env;
use std::net::SocketAddr;

use crate::{Context, Error, ErrorKind, Result, os};

/// The OS user at the other end of a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    uid: u32,
    name: String,
}

impl Caller {
    /// The caller on the connection that we accepted at `local` from `peer`.
    pub fn of(local: SocketAddr, peer: SocketAddr) -> Result<Self> {
        let uid = peer_uid(local, peer)?;
        let name = user_name(uid)?;
        Ok(Self { uid, name })
    }

    /// The OS user's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether this is root, or the owner of the cluster that this process belongs to.
    pub fn is_superuser(&self) -> bool {
        self.uid == 0 || self.uid == uzers::get_effective_uid()
    }

    /// The name under which the caller acts. Only a superuser may claim another's.
    pub fn act_as(&self, claimed: Option<&str>) -> Result<String> {
        match claimed {
            None | Some("") => Ok(self.name.clone()),
            Some(name) if name == self.name || self.is_superuser() => Ok(name.to_owned()),
            Some(name) => Err(Error::new(
                ErrorKind::AccessDenied,
                format!(
                    "Permission denied: the OS user {} may not act as {name:?}",
                    self.name
                ),
            )),
        }
    }
}

/// The uid behind the connection that we accepted at `local` from `peer`.
pub fn peer_uid(local: SocketAddr, peer: SocketAddr) -> Result<u32> {
    let owner = os::socket_owner(peer, local).context(|| format!("cannot tell who {peer} is"))?;
    owner.ok_or_else(|| {
        let message = format!("Permission denied: no user of this machine holds {peer} open");
        Error::new(ErrorKind::AccessDenied, message)
    })
}

/// The OS user that this process runs as.
pub fn current_user() -> Result<String> {
    user_name(uzers::get_effective_uid())
}

/// The name that this process gives to a file system: `HADOOP_USER_NAME`, or else its own.
pub fn claimed_user() -> Result<String> {
    match env::var("HADOOP_USER_NAME") {
        Ok(name) if !name.is_empty() => Ok(name),
        _ => current_user(),
    }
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
        let (uid, name) = (uzers::get_effective_uid() + 1, "ada".to_owned());
        let caller = Caller { uid, name };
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
