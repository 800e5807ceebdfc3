//! Who may call.
//!
//! Daemons show one another the cluster's [`Secret`]. On the cluster's own hosts, any other [`Caller`]
//! is the OS user who owns the connecting socket. From elsewhere it shows a token: [`Claims`] that a
//! [`Signer`] has signed, which hold for as long as their [`Validity`] says.

mod caller;
pub mod calls;
mod credential;
mod follower;
mod secret;
mod standing;
mod token;
mod token_file;

pub use caller::{Caller, current_user, groups_of, peer_uid};
pub use credential::{Credential, claimed_user, token_for};
pub use follower::Follower;
pub use secret::Secret;
pub use standing::{LiveJobs, Standing, Validity, job_ended};
pub use token::{Claims, Grant, Signer, token_text, wrong_token};
pub use token_file::{TOKEN_FILE_ENV, TokenFile, namenode_of};

use crate::{Error, ErrorKind};

/// A refusal of the caller.
pub fn denied(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::AccessDenied, reason)
}
