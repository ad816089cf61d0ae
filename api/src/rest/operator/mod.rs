//! NetInfra's routes.

mod capacity;
mod clusters;
mod inventory;
mod migration;
mod ports;

pub fn routes() -> impl poem_openapi::OpenApi {
    (
        inventory::InventoryRoutes,
        clusters::Clusters,
        ports::Ports,
        capacity::CapacityRoutes,
        migration::Migration,
    )
}
