//! Puts a cluster's config on its devices. It knows nothing of the API, the queue or leases.
//!
//! A renderer turns a `ClusterConfig` into a device's text, and two texts into a patch; both are pure. A driver reads
//! and writes one device. [`Devices`] makes one transaction of a cluster's writes.

mod annet;
mod driver;
mod failure;
mod layout;
mod linux;
mod removals;
mod renderer;
mod sensors;
mod sim;
mod ssh;
#[cfg(test)]
mod tests;
mod transaction;
mod vendor;

pub use annet::install_annet;
pub use failure::{Failure, FailureKind};
pub use renderer::{patch, preview, render};
pub use sensors::{AuthProtocol, PrivProtocol, Readings, Sensors, Snmp, SnmpSettingError};
pub use sim::{SimFaults, SimState, Simulator};
pub use transaction::{Access, Commands, Deployed, Devices, Preview};
