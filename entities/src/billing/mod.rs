//! Works out what tenants owe from what they have.
//!
//! An operation's last step opens and closes `spans`. Once a trunk has an activation, metering cuts
//! its spans into hourly `records`. The records are also the outbox towards the billing system.

pub mod activations;
pub mod contracts;
pub mod egress;
pub mod items;
pub mod periods;
pub mod prices;
pub mod records;
pub mod spans;
pub(crate) mod tables;
