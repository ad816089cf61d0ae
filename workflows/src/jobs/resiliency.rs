//! Watches the present resiliency of the routing instances that have several connections.

use trunkline_entities::{Result, Store, events::conditions, resources};

use crate::{accept::redundancy, events};

pub async fn run(store: &Store) -> Result<()> {
    if !store.is_up() {
        return Ok(());
    }
    let ids = conditions::routing_instances(store.db()).await?;
    // Other work on this thread gets its turn between two batches.
    for batch in ids.chunks(50) {
        let inventory = store.require_inventory(store.db()).await?;
        let mut instances = resources::get_many(store.db(), batch).await?;
        instances.retain(|stored| stored.held_by.is_none());
        let instances = Vec::from_iter(instances.into_iter().map(|stored| stored.resource));
        let reports = redundancy::telling_reports(store.db(), &inventory, &instances).await?;
        events::record_resiliency(store, &reports).await?;
    }
    Ok(())
}
