//! Howdah's built-in jobs.
