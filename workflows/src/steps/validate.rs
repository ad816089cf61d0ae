//! The `validate` step. It checks the request's rules again, because the inventory or related
//! resources may have changed since the order was accepted.

use std::collections::BTreeSet;

use trunkline_domain::{
    Faults,
    id::ResourceId,
    resource::{Change, Footprint, Resources, RuleContext},
};
use trunkline_entities::{
    Db, Result,
    resources::{self, StoredResource, relations},
};

use crate::engine::Batch;

pub async fn validate(mut batch: Batch<'_, Change>) -> Result<()> {
    batch.members.retain(|(_, change)| change.after().is_some());
    if batch.members.is_empty() {
        return Ok(());
    }
    let inventory = batch.store.require_inventory(&batch.tx).await?;
    let changes = Vec::from_iter(batch.members.iter().map(|(_, change)| &**change));
    let related = related_to_each(&batch.tx, &changes).await?;
    for ((step, change), related) in batch.members.into_iter().zip(related) {
        let mut faults = Faults::default();
        RuleContext {
            inventory: &inventory,
            related: &related,
        }
        .check(change, &mut faults);
        faults.into_result()?;
        step.related = related;
    }
    Ok(())
}

/// Returns the resource's old and new parents. For a connection it also returns the routing
/// instance and that instance's members.
pub async fn related(db: &impl Db, change: &Change) -> Result<Resources> {
    Ok(related_to_each(db, &[change]).await?.remove(0))
}

async fn related_to_each(db: &impl Db, changes: &[&Change]) -> Result<Vec<Resources>> {
    let ids = Vec::from_iter(changes.iter().map(|change| parent_ids(change)));
    let all_ids = BTreeSet::from_iter(ids.iter().flatten());
    let parents = resources::by_id(resources::get_many(db, all_ids).await?);
    let mut all_related = Vec::new();
    for (change, ids) in changes.iter().zip(&ids) {
        let own = ids.iter().filter_map(|id| parents.get(id));
        let mut related: Resources = own.map(|it| (it.id.clone(), it.clone())).collect();
        for part in change.all() {
            related.extend(resources::by_id(
                routing_instance_and_members(db, part).await?,
            ));
        }
        all_related.push(related);
    }
    Ok(all_related)
}

fn parent_ids(change: &Change) -> Vec<ResourceId> {
    let parents = [change.before(), change.after()].map(|it| Footprint::of(it).parents.into_keys());
    parents.into_iter().flatten().map(|it| it.id).collect()
}

/// Returns an existing connection's routing instance and all of its members. Returns nothing for
/// any other resource.
pub async fn routing_instance_and_members(
    db: &impl Db,
    change: &Change,
) -> Result<Vec<StoredResource>> {
    let Some(connection) = change
        .before()
        .filter(|before| before.spec.connection().is_some())
    else {
        return Ok(Vec::new());
    };
    let Some(instance) = relations::routing_instance_of(db, &connection.id).await? else {
        return Ok(Vec::new());
    };
    let members = instance
        .resource
        .spec
        .routing_instance()
        .map(|instance| instance.connections.clone())
        .unwrap_or_default();
    let members: Vec<_> = members.into_iter().map(|id| id.0).collect();
    let members = resources::get_many(db, &members).await?;
    Ok(members.into_iter().chain([instance]).collect())
}
