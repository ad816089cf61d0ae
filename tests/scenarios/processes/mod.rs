//! Starts, kills and freezes the real programs.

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
