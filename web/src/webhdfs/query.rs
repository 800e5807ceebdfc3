//! A request's path and parameters.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use axum::http::Uri;
use client::fs::path::normalize;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use protocol::{Error, Result};

use super::{DATA, PREFIX};

/// Everything but the characters that no part of a URL reserves.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Parameters by their names in lower case. An empty one counts as absent.
pub(super) struct Query(BTreeMap<String, String>);

/// The file that a URL names. In this part of a URL, `+` is itself.
pub(super) fn path(uri: &Uri) -> Result<String> {
    let path = decode(uri.path().strip_prefix(PREFIX).unwrap_or_default())?;
    Ok(normalize(&format!("/{path}")))
}

pub(crate) fn encode_path(path: &str) -> String {
    const IN_PATH: &AsciiSet = &RESERVED.remove(b'/');
    utf8_percent_encode(path, IN_PATH).to_string()
}

impl Query {
    pub fn parse(uri: &Uri) -> Result<Self> {
        let mut parameters = BTreeMap::new();
        for pair in uri.query().unwrap_or_default().replace('+', " ").split('&') {
            if let Some((name, value)) = pair.split_once('=').filter(|(_, value)| !value.is_empty())
            {
                parameters.insert(decode(name)?.to_ascii_lowercase(), decode(value)?);
            }
        }
        Ok(Self(parameters))
    }

    /// The same parameters, for the request that moves the bytes.
    pub fn for_data_step(&self) -> String {
        let kept = self
            .0
            .iter()
            .filter(|(name, _)| ![DATA, "noredirect"].contains(&name.as_str()));
        let encode = |text| utf8_percent_encode(text, RESERVED);
        let pairs = kept.map(|(name, value)| format!("{}={}&", encode(name), encode(value)));
        format!("{}{DATA}=true", pairs.collect::<String>())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn require(&self, name: &str) -> Result<&str> {
        self.text(name)
            .ok_or_else(|| invalid(name, "it is missing"))
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.read(name, |text| {
            text.to_ascii_lowercase().parse().map_err(Error::invalid)
        })
    }

    pub fn number<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.read(name, |text| text.parse().map_err(Error::invalid))
    }

    /// Milliseconds since the epoch, where -1 leaves a time as it is.
    pub fn time(&self, name: &str) -> Result<Option<u64>> {
        Ok(self
            .number::<i64>(name)?
            .and_then(|time| time.try_into().ok()))
    }

    pub fn permission(&self) -> Result<Option<u16>> {
        self.read("permission", |text| {
            let mode = u16::from_str_radix(text, 8)
                .ok()
                .filter(|&mode| mode <= 0o1777);
            mode.ok_or_else(|| Error::invalid("expected an octal number up to 1777"))
        })
    }

    /// Whether the comma-separated list in `name` has `word`.
    pub fn lists(&self, name: &str, word: &str) -> bool {
        let mut words = self.text(name).unwrap_or_default().split(',');
        words.any(|listed| listed.trim().eq_ignore_ascii_case(word))
    }

    /// Java's clients write `null` for a value that they leave to the server.
    fn read<T>(&self, name: &str, read: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let text = self.text(name).filter(|&text| text != "null");
        let value = text
            .map(|text| read(text).map_err(|error| invalid(name, format_args!("{text}: {error}"))));
        value.transpose()
    }
}

/// A path given in the parameter `name`.
pub(super) fn absolute(name: &str, path: &str) -> Result<String> {
    if !path.starts_with('/') {
        return Err(invalid(
            name,
            format_args!("{path} is not an absolute path"),
        ));
    }
    Ok(normalize(path))
}

pub(super) fn invalid(name: &str, reason: impl Display) -> Error {
    Error::invalid(format!(
        "Invalid value for webhdfs parameter \"{name}\": {reason}"
    ))
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded
        .map_err(|_| Error::invalid(format!("{text} is not UTF-8")))?
        .into_owned())
}
