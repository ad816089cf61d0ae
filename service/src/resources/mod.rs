//! Reads and changes the tenants' resources. Every change goes through `ordering`.

pub mod catalog;
pub mod changing;
pub mod customer_config;
pub mod evacuation;
pub mod failover_tests;
mod filtering;
pub mod letter;
pub mod maintenances;
pub(crate) mod ordering;
mod patch;
mod pins;
pub(crate) mod placed;
pub mod reading;
pub mod records;
pub mod routing;
pub mod static_routes;
pub mod subnets;
pub mod tickets;
pub mod trunk_repairs;
pub mod trunks;
