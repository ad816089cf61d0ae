//! Scenarios that inject faults inside one process: in steps, in deliveries and on devices.

mod batches;
mod behind;
mod cancel;
mod checker;
mod dead_device;
pub mod example;
mod leases;
mod manual_agent;
mod matrix;
mod model;
mod moves;
mod rejection;
mod retry;
mod snapshot;
pub mod trap;
mod upgrade;
mod waiting;

pub use manual_agent::ManualAgent;
pub use snapshot::Snapshot;

pub const AMS: &str = "ams-1-a";
pub const FRA: &str = "fra-1-a";
pub const EDGE: &str = "ams-edge-1";
pub const ACCESS: &str = "ams-access-1";
