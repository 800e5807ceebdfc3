//! Who may call: the cluster's secret, and the OS user behind a loopback socket.

mod secret;

pub use secret::Secret;
