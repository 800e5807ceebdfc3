//! Settings that are not for a screen that others can see.

use protocol::Settings;

/// Anywhere in a name: Azure's, for one, goes on with the account's host.
const PARTS: [&str; 10] = [
    "accesskey",
    "accountkey",
    "apikey",
    "credential",
    "encryptionkey",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
];
/// Only at its end, since harmless names hold these too.
const ENDINGS: [&str; 2] = ["pass", "token"];

pub(super) fn redacted(settings: &Settings) -> Settings {
    let mut shown = settings.clone();
    for (key, value) in settings.iter() {
        if names_secret(key) || holds_password(value) {
            shown.set(key, "(hidden)");
        }
    }
    shown
}

fn names_secret(key: &str) -> bool {
    let name = key.to_lowercase().replace(['.', '_', '-'], "");
    PARTS.iter().any(|part| name.contains(part)) || ENDINGS.iter().any(|end| name.ends_with(end))
}

/// As a database's URL or a command line may.
fn holds_password(value: &str) -> bool {
    let after_schemes = value.split("://").skip(1);
    let mut logins =
        after_schemes.filter_map(|rest| rest.split(['/', ',', ' ']).next()?.split_once('@'));
    logins.any(|(login, _)| login.contains(':')) || value.to_lowercase().contains("password=")
}
