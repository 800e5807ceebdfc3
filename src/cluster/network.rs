//! Where a host's daemons listen once `--listen` has opened them, and the certificate they show.
//!
//! ```text
//! tls/authority.key       the key with which the cluster vouches for its hosts
//! tls/own-authority.pem   its certificate, on the master
//! tls/authority.pem       every authority that the cluster trusts, for browsers, curl and Java
//! tls/host.pem            this host's certificate and key, unless the operator brings others
//! ```

use std::fs;
use std::net::{IpAddr, ToSocketAddrs, UdpSocket};
use std::path::{Path, PathBuf};

use protocol::settings::keys;
use protocol::tls::{self, Authority};
use protocol::{Context, Error, Result, Settings, disk, net};
use serde::{Deserialize, Serialize};

use super::Cluster;

pub(super) const LOOPBACK: &str = "127.0.0.1";
const EVERYWHERE: &str = "0.0.0.0";

/// The PEM file of the operator's own authority, which is pinned beside the cluster's.
pub(super) const AUTHORITY_FILE: &str = "howdah.tls.authority.file";

/// A host's place on a network.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Network {
    /// What `--listen` was given.
    pub listen: String,
    /// The name or address that other hosts dial.
    pub host: String,
}

impl Network {
    /// What `--listen` means today. Loopback is no network. A joining host knows its `master`.
    pub fn find(listen: &str, master: Option<&str>) -> Result<Option<Self>> {
        let find = || {
            let ip = resolve(listen)?;
            let host = if ip.is_unspecified() {
                master.map_or_else(first_address, address_towards)?
            } else if !ip.is_loopback() && net::is_local(ip) {
                listen.to_owned()
            } else if !ip.is_loopback() {
                return Err(Error::invalid(format!("{ip} is no address of this host")));
            } else if listen == "localhost" || listen == ip.to_string() {
                return Ok(None);
            } else {
                return Err(Error::invalid(format!(
                    "here that name means {ip}, which no other host can reach: give an IP address"
                )));
            };
            let listen = listen.to_owned();
            Ok(Some(Self { listen, host }))
        };
        find().context(|| format!("cannot listen on {listen}"))
    }

    /// Tells a node's daemons where to listen. A port that `settings` name is kept.
    pub fn apply(&self, settings: &mut Settings) {
        for key in [keys::DATANODE_ADDRESS, keys::TASKTRACKER_ADDRESS] {
            settings.set(
                key,
                with_host(settings.get(key).unwrap_or(":0"), &self.host),
            );
        }
        if self.listen == EVERYWHERE {
            settings.set(keys::BIND_HOST, EVERYWHERE);
        }
    }

    /// Sees to it that this host has a certificate that the cluster trusts, and adds it and the
    /// pinned authorities to `settings`. A host that `has_joined` keeps its master's pins.
    pub fn certify(
        &self,
        cluster: &Cluster,
        has_joined: bool,
        settings: &mut Settings,
    ) -> Result<()> {
        let authority = cluster.authority(has_joined)?;
        let trusted = cluster.tls_file("authority.pem");
        if !has_joined {
            pin_authorities(&authority, &cluster.tls_file("own-authority.pem"), settings)?;
        }
        let pem = tls::pinned_pem(settings);
        if !fs::read_to_string(&trusted).is_ok_and(|old| old == pem) {
            disk::write_durably(&trusted, pem.as_bytes())?;
        }
        if settings
            .get(keys::TLS_CERTIFICATE_FILE)
            .is_some_and(|it| !it.is_empty())
        {
            return tls::check_certificate(settings, &self.host);
        }
        let own = cluster.tls_file("host.pem");
        settings.set(keys::TLS_CERTIFICATE_FILE, own.display());
        settings.set(keys::TLS_KEY_FILE, own.display());
        tls::check_certificate(settings, &self.host).or_else(|_| {
            let names = [&self.host, "localhost", LOOPBACK].map(str::to_owned);
            disk::write_durably(&own, authority.issue_pem(names.into())?.as_bytes())
        })
    }
}

impl Cluster {
    /// The cluster's own authority. A master makes it when it first needs one.
    pub(super) fn authority(&self, has_joined: bool) -> Result<Authority> {
        let file = self.tls_file("authority.key");
        if !has_joined && !file.exists() {
            self.keep_authority(&Authority::generate()?.key_pem())?;
        }
        let read = || Authority::from_key_pem(&fs::read_to_string(&file)?);
        read().context(|| format!("cannot read {}", file.display()))
    }

    pub(super) fn keep_authority(&self, key_pem: &str) -> Result<()> {
        disk::create_private_dir(&self.dir.join("tls"))?;
        disk::write_durably(&self.tls_file("authority.key"), key_pem.as_bytes())
    }

    fn tls_file(&self, name: &str) -> PathBuf {
        self.dir.join("tls").join(name)
    }
}

/// `address`, which may begin with a scheme, with another host before its port.
pub(super) fn with_host(address: &str, host: &str) -> String {
    let (scheme, authority) = address.split_at(address.find("://").map_or(0, |at| at + 3));
    match authority.rsplit_once(':') {
        Some((_, port)) => format!("{scheme}{host}:{port}"),
        None => address.to_owned(),
    }
}

/// The address of this host that leads to `master` (`host:port`). Nothing is sent.
pub(super) fn address_towards(master: &str) -> Result<String> {
    let source = || -> Result<_> {
        let socket = UdpSocket::bind((EVERYWHERE, 0))?;
        socket.connect(master)?;
        Ok(socket.local_addr()?.ip().to_string())
    };
    source().context(|| format!("cannot reach {master}"))
}

/// A signature is new each time, so the cluster's own certificate is made once and kept in `file`.
fn pin_authorities(own: &Authority, file: &Path, settings: &mut Settings) -> Result<()> {
    if !file.exists() {
        disk::write_durably(file, own.certificate_pem()?.as_bytes())?;
    }
    let mut pins = vec![tls::pin(file)?];
    if let Some(operators) = settings.get(AUTHORITY_FILE).filter(|it| !it.is_empty()) {
        pins.push(tls::pin(operators.as_ref())?);
    }
    settings.set(keys::TLS_PINNED, pins.join(","));
    Ok(())
}

/// HDFS's protocol joins a datanode's address and port with a bare colon, which rules IPv6 out.
fn resolve(host: &str) -> Result<IpAddr> {
    let expected = || Error::invalid("expected an IPv4 address or a host name, with no port");
    if host.contains([':', '/']) {
        return Err(expected());
    }
    let mut found = (host, 0).to_socket_addrs()?.map(|address| address.ip());
    found.find(IpAddr::is_ipv4).ok_or_else(expected)
}

/// A container with no network is still reached on loopback.
fn first_address() -> Result<String> {
    let mut interfaces = if_addrs::get_if_addrs()?.into_iter();
    let first = interfaces.find(|it| it.is_oper_up() && !it.is_loopback() && it.ip().is_ipv4());
    Ok(first.map_or(LOOPBACK.to_owned(), |it| it.ip().to_string()))
}
