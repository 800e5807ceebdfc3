//! The real state machine among simulated datanodes, its storage on a real disk, and its server.

mod absence;
mod admin;
mod cluster;
mod datanode;
mod namespace;
mod permissions;
mod replicas;
mod server;
mod simulation;
mod storage;
mod writer;
mod writing;
