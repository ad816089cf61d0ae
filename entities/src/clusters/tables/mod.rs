//! The sea-orm entities of clusters and their config queues.

pub mod cluster;
pub mod comparison;
pub mod config_change;
pub mod config_version;
pub mod drift_finding;
pub mod missed_change;
