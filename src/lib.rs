//! The parts of the `trunkline` command, which the tests use too.

pub mod cli;
pub mod command;
mod database;
pub mod dev;
pub mod local;
mod serve;
pub mod server;
