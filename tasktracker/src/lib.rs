//! Howdah's worker processes and shuffle service.
