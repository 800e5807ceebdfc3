//! Runs unmodified Hadoop jars. User code links against Apache's own client jars, and the bridge in
//! `bridge/` calls it; scheduling, shuffle, retries and counters are those of every other job.
//!
//! ```text
//! howdah jar ◀─socket─▶ driver JVM                       driver.rs, calls.rs
//!     │
//! jobtracker ─▶ tasktracker ─▶ worker ◀─socket─▶ JVM     job.rs, jvm.rs
//! ```
//!
//! The promises:
//!
//! - A jar gives the part files and record counters that it gives on Hadoop.
//! - No static field, thread or file passes from one task to the next, though the JVM does.
//! - Nothing else needs Java. The binary carries the bridge's sources, and builds them on first use.

mod bridge;
mod calls;
mod driver;
mod jdk;
mod job;
mod jvm;
mod sources;
mod wire;

pub use driver::{class_path, run_class, run_jar};
pub use job::JavaJob;

/// The settings by which a driver tells its tasks how to run.
mod keys {
    /// The driver's JDK, which tasks use if their node has it.
    pub const JDK: &str = "howdah.java.jdk";
    /// The folder of the driver's bridge.
    pub const BRIDGE: &str = "howdah.java.bridge";
    /// Whether the bridge and Hadoop's jars travel with the job.
    pub const SHIP: &str = "howdah.java.ship";
    /// Whether a task may share a JVM with others.
    pub const REUSE: &str = "howdah.java.reuse";
    /// The user's classes, an entry a line.
    pub const CLASS_PATH: &str = "howdah.java.class.path";
    /// Whether the engine calls the combiner, as it does for keys that it can sort.
    pub const ENGINE_COMBINES: &str = "howdah.java.engine.combines";
}
