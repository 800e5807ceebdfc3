//! Settings under Hadoop's names, from `*-site.xml` and `-D`.

pub mod keys;
mod site;
#[cfg(test)]
mod tests;
mod xml;

pub use site::{LOCAL_CONF_DIR, SITE_FILES, howdah_dir};

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The rack of a node that names none.
pub const DEFAULT_RACK: &str = "/default-rack";

/// A set of `key=value` settings. A deprecated key is stored under its current name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Sets `key`, replacing an earlier value.
    pub fn set(&mut self, key: &str, value: impl Display) {
        self.0
            .insert(keys::current(key).to_owned(), value.to_string());
    }

    /// Unsets `key`.
    pub fn remove(&mut self, key: &str) {
        self.0.remove(keys::current(key));
    }

    /// Applies the `key=value` of a `-D` option.
    pub fn define(&mut self, definition: &str) -> Result<()> {
        let (key, value) = definition
            .split_once('=')
            .ok_or_else(|| Error::invalid(format!("-D {definition}: expected key=value")))?;
        self.set(key.trim(), value);
        Ok(())
    }

    /// Lays `overrides` over these settings.
    pub fn merge(&mut self, overrides: &Self) {
        self.0.extend(overrides.0.clone());
    }

    /// Every setting, in key order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    /// The value of `key`, as it was written.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(keys::current(key)).map(String::as_str)
    }

    /// The value of a key that has no default.
    pub fn require(&self, key: &str) -> Result<&str> {
        self.get(key)
            .ok_or_else(|| Error::invalid(format!("the setting {key} is missing")))
    }

    /// A number or any other parsed value.
    pub fn parse_or<T: FromStr<Err: Display>>(&self, key: &str, default: T) -> Result<T> {
        self.read_or(key, default, |value| value.parse().map_err(Error::invalid))
    }

    /// `true` or `false`, in any case.
    pub fn flag_or(&self, key: &str, default: bool) -> Result<bool> {
        self.read_or(key, default, |value| {
            value.to_lowercase().parse().map_err(Error::invalid)
        })
    }

    /// A number of bytes, with an optional binary suffix as in `128m`.
    pub fn size_or(&self, key: &str, default: u64) -> Result<u64> {
        self.read_or(key, default, |value| {
            let value = value.to_lowercase();
            let (digits, power) = "kmgtpe"
                .chars()
                .zip(1..)
                .find_map(|(suffix, power)| Some((value.strip_suffix(suffix)?, power)))
                .unwrap_or((&value, 0));
            let size = digits.parse::<u64>().ok();
            size.and_then(|size| size.checked_mul(1024_u64.pow(power)))
                .ok_or_else(|| Error::invalid("expected a size such as 1048576 or 128m"))
        })
    }

    /// This node's rack, as Hadoop's clients want it: with a slash before it and none after.
    pub fn rack(&self) -> String {
        let rack = self.get(keys::NODE_RACK).unwrap_or_default();
        match rack.trim().trim_matches('/') {
            "" => DEFAULT_RACK.to_owned(),
            rack => format!("/{rack}"),
        }
    }

    fn read_or<T>(&self, key: &str, default: T, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        self.get(key).map_or(Ok(default), |value| {
            read(value.trim()).map_err(|error| Error::invalid(format!("{key}={value}: {error}")))
        })
    }
}
