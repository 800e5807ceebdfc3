//! Howdah's job state and scheduling.
