//! The tenants' routes.

mod catalog;
mod changing;
mod collection;
mod connections;
mod customer_config;
mod diagnosis;
mod failover;
mod health;
mod letter;
mod looking_glass;
mod maintenances;
mod mutation;
mod network_verbs;
mod networks;
mod operations;
mod patch;
mod peering;
mod pending;
mod pins;
mod placed;
mod reading;
mod routing_instances;
mod routing_verbs;
mod standard;
mod tickets;
mod trunk_repairs;
mod trunks;

pub use collection::View;
pub use operations::describe;
use poem_openapi::OpenApi;
pub use routing_instances::vpc_info;

pub fn routes() -> impl OpenApi {
    (
        (
            trunks::Trunks,
            trunks::TrunkExtras,
            tickets::Tickets,
            catalog::Catalog,
            health::Healths,
        ),
        (
            connections::PrivateConnections,
            connections::PrivateExtras,
            connections::PublicConnections,
        ),
        (
            routing_instances::RoutingInstances,
            routing_verbs::RoutingVerbs,
        ),
        (
            networks::Networks,
            networks::Subnets,
            network_verbs::NetworkVerbs,
            operations::Operations,
        ),
        (
            letter::Letters,
            customer_config::CustomerConfigs,
            looking_glass::LookingGlasses,
            diagnosis::Diagnoses,
        ),
        (
            failover::FailoverTests,
            trunk_repairs::TrunkRepairs,
            maintenances::Maintenances,
        ),
    )
}
