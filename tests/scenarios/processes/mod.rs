//! The real programs, started, killed and frozen.

mod billing;
mod chaos;
mod clocks;
mod commands;
mod connections;
mod dev;
mod entities;
mod failover;
mod hints;
mod linking;
mod locks;
mod logs;
mod outages;
mod postgres;
mod sentinel;
mod shutdown;
mod statements;
mod valkey;
