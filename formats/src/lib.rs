//! Hadoop's file formats and compression codecs.
