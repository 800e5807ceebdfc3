//! Who may call: the cluster's secret, and the OS user behind a loopback socket.

mod caller;
mod secret;

pub use caller::{Caller, claimed_user, current_user, groups_of, peer_uid};
pub use secret::Secret;
