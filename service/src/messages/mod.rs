//! Converts between stored resources and the API's messages. Nothing here checks a permission.

pub mod any_kind;
pub mod collection;
pub mod connections;
pub mod maintenances;
pub mod networks;
pub(crate) mod operations;
pub(crate) mod peering;
pub mod routing_instances;
pub(crate) mod tickets;
pub mod trunks;
