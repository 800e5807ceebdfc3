//! Howdah's job API and record engine.
