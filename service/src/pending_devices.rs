//! Finds the devices that lack a change because deploys skip them.

use std::collections::BTreeSet;

use trunkline_domain::{access::Permission, id::DeviceName, paths, resource::Resource};
use trunkline_entities::{
    clusters::missed_changes::{self, MissedChange},
    resources,
};

use crate::{Context, Result};

/// Returns the devices' names to staff. Anyone else gets only the ids of their PoPs.
pub(crate) async fn show_pending(
    context: &Context,
    devices: Vec<DeviceName>,
) -> Result<Vec<String>> {
    let names: BTreeSet<_> = devices.into_iter().collect();
    if names.is_empty() || context.may(Permission::Inspect) {
        return Ok(names.iter().map(ToString::to_string).collect());
    }
    let inventory = context.require_inventory().await?;
    let pop = |name| {
        let (cluster, _) = inventory.device(name)?;
        Some(inventory.pop_of(&cluster.id)?.id.to_string())
    };
    let pops: BTreeSet<_> = names.iter().filter_map(pop).collect();
    Ok(pops.into_iter().collect())
}

/// Returns the changes to a trunk, or to a connection and its trunk, that some device lacks.
pub(crate) async fn missed_changes(
    context: &Context,
    resource: &Resource,
) -> Result<Vec<MissedChange>> {
    let trunk = resource
        .spec
        .connection()
        .map(|connection| &connection.trunk.0);
    let ids: Vec<_> = [&resource.id].into_iter().chain(trunk).collect();
    Ok(missed_changes::of_resources(context.db(), ids).await?)
}

/// Says whether a device that carries the link lacks a change that has taken effect. A device that
/// the link has since left does not count.
pub(crate) async fn has_stale_config(context: &Context, resource: &Resource) -> Result<bool> {
    let mut missed = missed_changes(context, resource).await?;
    missed.retain(|change| !change.awaited);
    if missed.is_empty() {
        return Ok(false);
    }
    let trunk_id = resource
        .spec
        .connection()
        .map_or(&resource.id, |connection| &connection.trunk.0);
    let trunk = resources::get(context.db(), trunk_id).await?;
    let Some(placement) = trunk.and_then(|stored| stored.resource.spec.trunk()?.placement.clone())
    else {
        return Ok(false);
    };
    let inventory = context.require_inventory().await?;
    let parts = paths::parts(&inventory, &placement);
    Ok(paths::devices(&parts).any(|device| missed.iter().any(|change| change.device == *device)))
}
