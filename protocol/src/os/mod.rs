//! The calls that only Linux has, in one place so that another system can follow.

mod socket_owner;

pub use socket_owner::socket_owner;
