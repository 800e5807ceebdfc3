//! Howdah's status pages and WebHDFS.
