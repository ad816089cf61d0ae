//! The tenants' routes.

mod catalog;
mod connections;
mod customer_config;
mod diagnosis;
mod failover;
mod health;
mod letter;
mod looking_glass;
mod maintenances;
mod network_verbs;
mod networks;
mod operations;
mod routing_instances;
mod routing_verbs;
mod standard;
mod tickets;
mod trunk_repairs;
mod trunks;

use poem_openapi::OpenApi;

pub fn routes() -> impl OpenApi {
    (
        (
            trunks::TrunkRoutes,
            trunks::TrunkExtras,
            tickets::Tickets,
            catalog::Catalog,
            health::Healths,
        ),
        (
            connections::PrivateConnectionRoutes,
            connections::PrivateExtras,
            connections::PublicConnectionRoutes,
        ),
        (
            routing_instances::RoutingInstanceRoutes,
            routing_verbs::RoutingVerbs,
        ),
        (
            networks::NetworkRoutes,
            networks::SubnetRoutes,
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
            maintenances::MaintenanceRoutes,
        ),
    )
}
