//! The tenants' routes.

mod catalog;
mod connections;
mod customer_config;

mod failover;
mod maintenances;
mod monitoring;
mod networks;
mod operations;
mod routing_instances;

mod standard;
mod tickets;
mod trunk_repairs;
mod trunks;

use poem_openapi::OpenApi;

pub fn routes() -> impl OpenApi {
    // The tuples are nested only because poem-openapi limits their length.
    (
        (
            trunks::TrunkRoutes,
            trunks::TrunkExtras,
            tickets::Tickets,
            catalog::Catalog,
            monitoring::HealthRoutes,
        ),
        (
            connections::PrivateConnectionRoutes,
            connections::PrivateConnectionExtras,
            connections::PublicConnectionRoutes,
        ),
        (
            routing_instances::RoutingInstanceRoutes,
            routing_instances::RoutingVerbs,
        ),
        (
            networks::NetworkRoutes,
            networks::SubnetRoutes,
            networks::NetworkVerbs,
            operations::Operations,
        ),
        (
            customer_config::CustomerConfigs,
            monitoring::LookingGlassRoutes,
            monitoring::DiagnosisRoutes,
        ),
        (
            failover::FailoverTests,
            trunk_repairs::TrunkRepairs,
            maintenances::MaintenanceRoutes,
        ),
    )
}
