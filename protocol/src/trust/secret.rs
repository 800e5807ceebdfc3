//! The secret that daemons and job submitters show.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use subtle::ConstantTimeEq;

use crate::settings::keys;
use crate::{Context, Error, Result, Settings};

/// The cluster's secret. Its `Debug` form hides it, so that it stays out of logs.
#[derive(Clone)]
pub struct Secret(Arc<str>);

impl Secret {
    /// A new random secret.
    pub fn generate() -> Result<Self> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Error::other)?;
        let hex: String = random.iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self(hex.into()))
    }

    /// Reads the file that [`keys::SECRET_FILE`] names.
    pub fn load(settings: &Settings) -> Result<Self> {
        let path = Path::new(settings.require(keys::SECRET_FILE)?);
        let what = || format!("cannot read the cluster's secret {}", path.display());
        match fs::read_to_string(path).context(what)?.trim() {
            "" => Err(Error::corrupt("the file is empty")).context(what),
            text => Ok(Self(text.into())),
        }
    }

    /// The text to store or send.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Whether `shown` is this secret, in time that does not depend on where they differ.
    pub fn matches(&self, shown: &[u8]) -> bool {
        self.0.as_bytes().ct_eq(shown).into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
