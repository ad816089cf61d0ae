//! The network as NetInfra describes and runs it, and the calls that agents make.

pub mod agent;
pub mod baselines;
pub mod capacity;
pub mod controls;
pub mod inventory;
pub mod mirrors;
pub mod ports;
pub mod snapshot;
pub mod status;
