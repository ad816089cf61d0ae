//! Tests what helps a tenant to bring a link up, to find out why it is down, and to trust its
//! second path.

pub mod diversity;
mod failover;
mod ipv6;
mod pairs;
mod peering_options;
mod resiliency;
mod setup_documents;
mod troubleshooting;
