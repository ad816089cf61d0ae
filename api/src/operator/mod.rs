//! NetInfra's routes.

mod clusters;
mod handoffs;
mod inventory;
mod migration;

pub fn routes() -> impl poem_openapi::OpenApi {
    (inventory::InventoryRoutes, clusters::Clusters, handoffs::Handoffs, migration::Migration)
}
