//! Every command.

mod admin;
mod link;
mod maintenance;
mod netinfra;
mod tenant;

use super::verb::Noun;

/// The resources that have names: the noun, the collection, and what starts an id.
pub const COLLECTIONS: [(&str, &str, &str); 8] = [
    ("trunk", "/cic/v1/trunkConnections", "trk"),
    ("private-connection", "/cic/v1/privateConnections", "prc"),
    ("public-connection", "/cic/v1/publicConnections", "pbc"),
    (
        "routing-instance",
        "/cloudrouter/v1/routingInstances",
        "rti",
    ),
    ("network", "/vpc/v1/networks", "net"),
    ("subnet", "/vpc/v1/subnets", "sub"),
    ("ticket", "/cic/v1/trunkConnectionTickets", "tkt"),
    ("maintenance", "/inventory/v1/maintenances", "mnt"),
];

pub fn nouns() -> Vec<Noun> {
    [
        tenant::nouns(),
        vec![maintenance::noun()],
        netinfra::nouns(),
        admin::nouns(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
