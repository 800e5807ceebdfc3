//! Howdah's replicas on disk and their write pipeline.
