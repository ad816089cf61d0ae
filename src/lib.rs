//! The code of the `trunkline` program: the server, the development setup and the command-line
//! client. It is a library so that the tests can use it too.

pub mod cli;
pub mod command;
mod database;
pub mod dev;
mod integrations;
pub mod local;
mod serve;
pub mod server;
