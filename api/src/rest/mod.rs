//! The REST routes, grouped by who calls them.

pub mod admin;
pub mod agent;
pub mod billing;
pub mod key_reads;
pub mod looks;
pub mod metrics;
pub mod monapp;
pub mod operator;
pub mod tenant;
