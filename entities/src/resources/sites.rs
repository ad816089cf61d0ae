//! Finds the links that depend on some of a cluster's devices.

use std::collections::BTreeSet;

use trunkline_domain::{
    id::{FolderId, ResourceId},
    inventory::Inventory,
    resource::{Resource, Site},
};

use super::{by_id, get_many, on_cluster};
use crate::{Db, Result};

/// Returns the trunks and connections that pass through a site, in `folders` or else in all folders.
pub async fn links_through(
    db: &impl Db,
    inventory: &Inventory,
    site: &Site,
    folders: Option<&[FolderId]>,
) -> Result<Vec<Resource>> {
    let carried = by_id(on_cluster(db, &site.cluster, true, folders).await?);
    let trunk_ids: BTreeSet<_> = carried.values().map(trunk_of).collect();
    // A connection's trunk may be in a folder that was not asked for.
    let mut trunks = by_id(get_many(db, trunk_ids).await?);
    trunks.retain(|_, trunk| {
        let placement = trunk
            .spec
            .trunk()
            .and_then(|trunk| trunk.placement.as_ref());
        placement.is_some_and(|placement| site.covers(inventory, placement))
    });
    let affected: Vec<_> = carried
        .into_values()
        .filter(|resource| trunks.contains_key(trunk_of(resource)))
        .collect();
    Ok(affected)
}

/// Returns a connection's trunk, or a trunk itself.
pub fn trunk_of(link: &Resource) -> &ResourceId {
    let connection = link.spec.connection();
    connection.map_or(&link.id, |connection| &connection.trunk.0)
}
