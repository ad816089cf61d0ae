//! The network as NetInfra describes and runs it, and the agent's calls.

pub mod agent;
pub mod handoffs;
pub mod inventory;
pub mod migration;
pub mod ports;
pub mod status;
