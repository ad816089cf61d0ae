//! Lists every command of the form `trunkline <resource> <verb>`, as data.

mod admin;
mod billing;
mod connection;
mod events;
mod filters;
mod link;
mod maintenance;
mod netinfra;
mod offer;
mod operation;
mod pinning;
mod resource;
mod routing;
mod trunk;

pub use resource::{COLLECTIONS, Collection};

use super::verb::Noun;

/// Returns the nouns in the order in which `--help` lists them.
pub fn nouns() -> Vec<Noun> {
    let mut nouns = vec![
        trunk::trunk(),
        trunk::ticket(),
        offer::noun(),
        connection::private_connection(),
        connection::public_connection(),
        routing::routing_instance(),
        routing::network(),
        routing::subnet(),
        operation::noun(),
        maintenance::noun(),
    ];
    nouns.extend(events::nouns());
    nouns.extend(netinfra::nouns());
    nouns.push(billing::noun());
    nouns.extend(admin::nouns());
    nouns
}
