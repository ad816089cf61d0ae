//! Checks the ports, VLANs and addresses that a plan takes from one resource and gives to another.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::ResourceId,
    inventory::Inventory,
    pool::{PoolKind, PoolValue},
    resource::{Change, Resource},
};

use super::{Forecast, Obstacle};

/// Finds the resources that wait for a value in vain, because its holder waits for them in turn.
pub fn deadlocks(forecast: &Forecast) -> Vec<Obstacle> {
    let mut waiting = prerequisites(forecast);
    loop {
        let unfinished: BTreeSet<_> = waiting.keys().copied().collect();
        waiting.retain(|_, awaited| awaited.iter().any(|id| unfinished.contains(id)));
        if waiting.len() == unfinished.len() {
            break;
        }
    }
    let mut obstacles = Vec::new();
    for id in waiting.keys() {
        for (value, holder) in handovers(forecast, &forecast.changes[*id]) {
            if waiting.contains_key(&holder.id) {
                let problem = format!(
                    " cannot have the {value}, since {} cannot give it up first. Go through a free one, in two edits.",
                    forecast.names.label(&holder.id)
                );
                obstacles.push(forecast.obstacle(id, problem));
            }
        }
    }
    obstacles
}

/// Finds the ports that go to another organization. Such a port is marked CABLED when it is given
/// up, and a person must clear that mark.
pub fn cabled_ports(forecast: &Forecast, inventory: &Inventory) -> Vec<Obstacle> {
    let is_marked_when_freed = |value: &PoolValue| {
        let mut clusters = inventory.clusters();
        value.pool.kind == PoolKind::Port
            && clusters
                .any(|cluster| cluster.id.as_str() == value.pool.scope && cluster.confirm_unplug)
    };
    let mut obstacles = Vec::new();
    for (id, change) in &forecast.changes {
        for (value, holder) in handovers(forecast, change) {
            let changes_owner = holder.organization_id != change.resource().organization_id;
            if changes_owner && is_marked_when_freed(&value) {
                let problem = format!(
                    " cannot have the {value}, since the fibre of {} may still be plugged in. \
                     Free the port in one edit, and clear its CABLED mark before the next.",
                    forecast.names.label(&holder.id)
                );
                obstacles.push(forecast.obstacle(id, problem));
            }
        }
    }
    obstacles
}

/// Returns each value that the change takes from another resource, with that resource.
pub fn handovers<'a>(forecast: &Forecast<'a>, change: &Change) -> Vec<(PoolValue, &'a Resource)> {
    let values = change.gained().values.into_iter();
    values
        .filter_map(|value| forecast.holder_of(&value).map(|holder| (value, holder)))
        .collect()
}

/// Maps each changed resource to those whose changes must come before its own.
fn prerequisites<'f>(forecast: &'f Forecast) -> BTreeMap<&'f ResourceId, Vec<ResourceId>> {
    let mut awaited = BTreeMap::<_, Vec<_>>::new();
    let trunk_of = |state: Option<&Resource>| {
        let trunk = &state?.spec.connection()?.trunk.0;
        forecast.changes.get_key_value(trunk)
    };
    for (id, change) in &forecast.changes {
        let holders = handovers(forecast, change).into_iter();
        let holder_ids = holders.map(|(_, holder)| holder.id.clone());
        awaited.entry(id).or_default().extend(holder_ids);
        // A connection needs its new trunk to exist, and its old trunk can go only after it has
        // left.
        if let Some((trunk, Change::Create { .. })) = trunk_of(change.after()) {
            awaited.entry(id).or_default().push(trunk.clone());
        }
        if let Some((trunk, Change::Delete { .. })) = trunk_of(change.before()) {
            awaited.entry(trunk).or_default().push(id.clone());
        }
    }
    awaited
}
