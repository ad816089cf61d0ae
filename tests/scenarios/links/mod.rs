//! Tests what helps a tenant to bring a link up, to find out why it is down, and to trust its
//! second path.

mod failover;
mod ipv6;
mod setup_documents;
mod troubleshooting;
