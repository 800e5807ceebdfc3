//! The authority that a cluster makes for itself.

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};

use crate::{Error, Result};

/// A key that vouches for a cluster's hosts. Its certificates do not expire, so that neither time
/// nor a wrong clock parts hosts that have joined.
pub struct Authority(KeyPair);

impl Authority {
    /// A new authority, on the curve P-256, which every browser and JVM accepts.
    pub fn generate() -> Result<Self> {
        KeyPair::generate().map(Self).map_err(Error::other)
    }

    /// The authority whose [`Self::key_pem`] is `pem`.
    pub fn from_key_pem(pem: &str) -> Result<Self> {
        KeyPair::from_pem(pem).map(Self).map_err(Error::corrupt)
    }

    /// Its private key.
    pub fn key_pem(&self) -> String {
        self.0.serialize_pem()
    }

    /// A certificate of the authority itself, for clients to trust.
    pub fn certificate_pem(&self) -> Result<String> {
        let certificate = self.params().self_signed(&self.0);
        Ok(certificate.map_err(Error::other)?.pem())
    }

    /// A certificate for a server with these host names or IP addresses, followed by its key.
    pub fn issue_pem(&self, names: Vec<String>) -> Result<String> {
        let issue = || {
            let key = KeyPair::generate()?;
            let mut params = CertificateParams::new(names)?;
            let subject = &mut params.distinguished_name;
            subject.push(DnType::CommonName, "Howdah host");
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            params.use_authority_key_identifier_extension = true;
            let certificate = params.signed_by(&key, &Issuer::new(self.params(), &self.0))?;
            Ok::<_, rcgen::Error>(certificate.pem() + &key.serialize_pem())
        };
        issue().map_err(Error::other)
    }

    /// The name follows from the key, so that a browser can hold several clusters' authorities.
    fn params(&self) -> CertificateParams {
        let digest = blake3::hash(self.0.public_key_raw()).to_hex();
        let mut params = CertificateParams::default();
        let name = format!("Howdah cluster {digest:.12}");
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params
    }
}
