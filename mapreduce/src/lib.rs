//! Howdah's job API and record engine.
//!
//! A job is an ordinary executable. `howdah jar ./word-count IN OUT` runs its `main`, which ships
//! the executable to the tasktrackers; there the same `main` runs tasks, with the engine linked in.
//!
//! ```
//! use mapreduce::{Emitter, Job, Line, Result, Sum, Text, TextInput};
//!
//! fn tokenize(line: Line, out: &mut Emitter<Text, i64>) -> Result<()> {
//!     for word in line.words() {
//!         out.write(word, &1)?;
//!     }
//!     Ok(())
//! }
//!
//! fn word_count() -> Job<Text, i64> {
//!     mapreduce::job("word count", TextInput, tokenize).combine(Sum).reduce(Sum)
//! }
//!
//! // The program's `main` is `word_count().main()`. A test needs no cluster:
//! assert_eq!(mapreduce::testing::run(&word_count(), "b a b")?, "a\t1\nb\t2\n");
//! # Ok::<(), mapreduce::Error>(())
//! ```
//!
//! The promises:
//!
//! - The same input and settings give the same bytes. A key's values come in the order of the input.
//! - A task keeps to its memory budget, whatever the size or skew of its data.
//! - Output is all or nothing, and is Hadoop's: the same file names, partitions and key order.

mod definition;
mod driver;
pub mod engine;
pub mod input;
mod job;
pub mod keys;
pub mod output;
mod task;
pub mod testing;
pub mod writable;

pub use client::fs;
pub use formats::lines::{Line, Lines};
pub use protocol::jobs::{Counter, Counters};
pub use protocol::{Context, Error, ErrorKind, Result, Settings};

pub use definition::JobDefinition;
pub use driver::{Driver, RunningJob, Submission, exit_code, main};
pub use input::{TextInput, parse};
pub use job::{Emitter, Fold, Identity, Job, JobBuilder, Mapper, Reducer, Sum, Values, job};
pub use task::{TaskContext, is_worker, serve};
pub use writable::{Text, Writable};
