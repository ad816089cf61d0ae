//! Lists every workflow, each in a file of its own. The tests generate their fault matrix from this
//! registry, so they cover every workflow.

mod connection_create;
mod connection_delete;
mod connection_update;
mod maintenance_change;
mod record_create;
mod record_delete;
mod record_update;
mod routing_instance_create;
mod routing_instance_delete;
mod routing_instance_update;
mod trunk_create;
mod trunk_delete;
mod trunk_rewire;
mod trunk_update;

use trunkline_domain::resource::{Change, Kind};

use crate::engine::Registry;

pub fn registry() -> Registry {
    Registry::default()
        .with(connection_create::workflow())
        .with(connection_delete::workflow())
        .with(connection_update::workflow())
        .with(maintenance_change::workflow())
        .with(record_create::workflow())
        .with(record_delete::workflow())
        .with(record_update::workflow())
        .with(routing_instance_create::workflow())
        .with(routing_instance_delete::workflow())
        .with(routing_instance_update::workflow())
        .with(trunk_create::workflow())
        .with(trunk_delete::workflow())
        .with(trunk_rewire::workflow())
        .with(trunk_update::workflow())
}

/// Returns the name of the workflow that carries out a change.
pub fn workflow_for(change: &Change) -> String {
    let subject = match change.resource().kind() {
        Kind::Trunk => "trunk",
        Kind::PrivateConnection | Kind::PublicConnection => "connection",
        Kind::RoutingInstance => "routing_instance",
        Kind::Network | Kind::Subnet | Kind::Ticket => "record",
        Kind::Maintenance => return "maintenance.change".to_owned(),
    };
    let action = match change {
        Change::Create { .. } => "create",
        Change::Update { .. } => "update",
        Change::Delete { .. } => "delete",
        Change::Rewire { .. } => "rewire",
    };
    format!("{subject}.{action}")
}
