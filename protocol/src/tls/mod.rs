//! TLS for HTTP that leaves the machine.
//!
//! A cluster has one authority, its own or its operator's, which vouches for every host. Clients
//! trust that authority alone, and know it from the setting [`keys::TLS_PINNED`].

mod authority;

pub use authority::Authority;

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, RootCertStore, ServerConfig};

use crate::settings::keys;
use crate::{Context, Error, Result, Settings};

/// A client's settings. The system's authorities are not among those it trusts.
pub fn client_config(settings: &Settings) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(Error::other)?;
    let builder = builder.with_root_certificates(roots(settings)?);
    Ok(builder.with_no_client_auth())
}

/// A server's settings, if this host has a certificate.
pub fn server_config(settings: &Settings) -> Result<Option<ServerConfig>> {
    let Some(certificate) = settings
        .get(keys::TLS_CERTIFICATE_FILE)
        .filter(|it| !it.is_empty())
    else {
        return Ok(None);
    };
    let key_file = settings.require(keys::TLS_KEY_FILE)?;
    let key = PrivateKeyDer::from_pem_file(key_file).map_err(Error::invalid);
    let key = key.context(|| format!("cannot read an unencrypted PEM key from {key_file}"))?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(Error::other)?
        .with_no_client_auth()
        .with_single_cert(certificates(certificate.as_ref())?, key);
    let unfit = |error| Error::invalid(format!("{key_file} is no key for {certificate}: {error}"));
    config.map(Some).map_err(unfit)
}

/// Checks that this host has a certificate that the cluster's clients would accept from `host`.
pub fn check_certificate(settings: &Settings, host: &str) -> Result<()> {
    server_config(settings)?;
    let file = settings.require(keys::TLS_CERTIFICATE_FILE)?;
    let chain = certificates(file.as_ref())?;
    let verifier = WebPkiServerVerifier::builder_with_provider(roots(settings)?.into(), provider());
    let name = ServerName::try_from(host).map_err(Error::invalid)?;
    let verified = verifier.build().map_err(Error::other)?.verify_server_cert(
        &chain[0],
        &chain[1..],
        &name,
        &[],
        UnixTime::now(),
    );
    let unfit = |error| Error::invalid(format!("{file} cannot serve {host}: {}", explain(&error)));
    verified.map(drop).map_err(unfit)
}

/// The value of [`keys::TLS_PINNED`] that trusts the authorities in a PEM file.
pub fn pin(file: &Path) -> Result<String> {
    let certificates = certificates(file)?;
    let encoded = certificates.iter().map(|der| BASE64_STANDARD.encode(der));
    Ok(encoded.collect::<Vec<_>>().join(","))
}

/// The pinned authorities in the form that other programs read. Empty if there are none.
pub fn pinned_pem(settings: &Settings) -> String {
    let mut pem = String::new();
    for encoded in pinned(settings) {
        pem += "-----BEGIN CERTIFICATE-----\n";
        for line in encoded.as_bytes().chunks(64) {
            pem.extend([&*String::from_utf8_lossy(line), "\n"]);
        }
        pem += "-----END CERTIFICATE-----\n";
    }
    pem
}

/// Why a peer's certificate was refused, in an operator's terms.
pub(crate) fn explain(error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => {
            "its certificate is from another cluster, or an authority that this one has not pinned"
                .to_owned()
        }
        other => other.to_string(),
    }
}

fn provider() -> Arc<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "ring lacks only post-quantum key exchange, and builds in seconds"
    )]
    let mut provider = ring::default_provider();
    // The shuffle's bytes all pass through this, and it has four rounds fewer than AES-256.
    let quickest = ring::cipher_suite::TLS13_AES_128_GCM_SHA256;
    provider.cipher_suites.sort_by_key(|it| *it != quickest);
    Arc::new(provider)
}

fn pinned(settings: &Settings) -> impl Iterator<Item = &str> {
    let list = settings.get(keys::TLS_PINNED).unwrap_or_default();
    list.split_terminator(',')
}

fn roots(settings: &Settings) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for encoded in pinned(settings) {
        let der = BASE64_STANDARD.decode(encoded).map_err(Error::invalid);
        let added = der.and_then(|der| roots.add(der.into()).map_err(Error::invalid));
        added.context(|| format!("{} is damaged", keys::TLS_PINNED))?;
    }
    Ok(roots)
}

/// One certificate or more.
fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let found = match read {
        Ok(found) if found.is_empty() => Err(Error::invalid("it has none")),
        found => found.map_err(Error::invalid),
    };
    found.context(|| format!("cannot read PEM certificates from {}", file.display()))
}
