//! Handles a resource whose kind is known only at run time, by passing it to its collection.

use serde_json::Value;
use trunkline_domain::{
    access::Permission,
    resource::{Answer, Change, Kind, Resource},
};

use super::{connections, maintenances, networks, routing_instances, tickets, trunks};
use crate::{
    Result,
    messages::collection::{Collection, View},
};

/// Returns the message of a resource of any kind, as if its status were ACTIVE.
pub fn show_any(view: &View, resource: &Resource) -> Result<Value> {
    let show = match resource.kind() {
        Kind::Trunk => View::json::<trunks::Trunks>,
        Kind::PrivateConnection => View::json::<connections::PrivateConnections>,
        Kind::PublicConnection => View::json::<connections::PublicConnections>,
        Kind::RoutingInstance => View::json::<routing_instances::RoutingInstances>,
        Kind::Network => View::json::<networks::Networks>,
        Kind::Subnet => View::json::<networks::Subnets>,
        Kind::Maintenance => View::json::<maintenances::Maintenances>,
        Kind::Ticket => return Ok(serde_json::to_value(tickets::show(resource))?),
    };
    show(view, resource)
}

/// Returns the permission that ordering a change takes.
pub(crate) fn permission_for(change: &Change) -> Permission {
    let answer = change
        .resource()
        .spec
        .ticket()
        .and_then(|ticket| ticket.answer.as_ref());
    match change.resource().kind() {
        Kind::Trunk => trunks::Trunks::permission(change),
        Kind::PublicConnection => connections::PublicConnections::permission(change),
        Kind::Maintenance => maintenances::Maintenances::permission(change),
        Kind::Ticket if matches!(answer, Some((Answer::Rejected(_), _))) => Permission::Provision,
        _ => Permission::Edit,
    }
}

/// Returns the name to show for a resource. A ticket goes by the name of the trunk that it asks
/// for.
pub fn display_name(resource: &Resource) -> &str {
    resource
        .spec
        .ticket()
        .map_or(&resource.name, |ticket| &ticket.trunk_name)
        .as_str()
}
