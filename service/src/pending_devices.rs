//! The devices that lack a change because deploys skip them.

use std::collections::BTreeSet;

use trunkline_domain::{access::Permission, id::DeviceName, paths, resource::Resource};
use trunkline_entities::{
    clusters::missed_changes::{self, Missed},
    resources,
};

use crate::{Context, Result};

/// Staff see the devices' names, and anyone else their PoPs.
pub(crate) async fn show_pending(
    context: &Context,
    devices: Vec<DeviceName>,
) -> Result<Vec<String>> {
    let names: BTreeSet<_> = devices.into_iter().collect();
    if names.is_empty() || context.require(Permission::Inspect).is_ok() {
        return Ok(names.iter().map(ToString::to_string).collect());
    }
    let inventory = context.store().require_inventory(context.db()).await?;
    let pop = |name| {
        Some(
            inventory
                .pop_of(&inventory.device(name)?.0.id)?
                .id
                .to_string(),
        )
    };
    let pops: BTreeSet<_> = names.iter().filter_map(pop).collect();
    Ok(pops.into_iter().collect())
}

/// The changes to a trunk, or to a connection and its trunk, that a device lacks.
pub(crate) async fn missed_changes(context: &Context, resource: &Resource) -> Result<Vec<Missed>> {
    let trunk = resource
        .spec
        .connection()
        .map(|connection| &connection.trunk.0);
    Ok(missed_changes::of_resources(
        context.db(),
        [&resource.id].into_iter().chain(trunk).collect::<Vec<_>>(),
    )
    .await?)
}

/// Whether a device that carries it now lacks a change that has taken effect. One that it has left does not count.
pub(crate) async fn has_stale_config(context: &Context, resource: &Resource) -> Result<bool> {
    let mut missed = missed_changes(context, resource).await?;
    missed.retain(|it| !it.awaited);
    if missed.is_empty() {
        return Ok(false);
    }
    let trunk_id = resource
        .spec
        .connection()
        .map_or(&resource.id, |connection| &connection.trunk.0);
    let trunk = resources::get(context.db(), trunk_id).await?;
    let Some(placement) = trunk.and_then(|it| it.resource.spec.trunk()?.placement.clone()) else {
        return Ok(false);
    };
    let inventory = context.store().require_inventory(context.db()).await?;
    let parts = paths::parts(&inventory, &placement);
    Ok(paths::devices(&parts).any(|device| missed.iter().any(|it| it.device == *device)))
}
