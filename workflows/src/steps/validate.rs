//! The `validate` step. It checks the request's rules again, because the inventory or related
//! resources may have changed since the order was accepted.

use trunkline_domain::{
    Faults,
    id::ResourceId,
    resource::{Change, Footprint, Resources, RuleContext},
};
use trunkline_entities::{
    Db, Result,
    resources::{self, StoredResource, relations},
};

use crate::engine::Step;

pub async fn validate(step: &mut Step, change: &mut Change) -> Result<()> {
    if change.after().is_none() {
        return Ok(());
    }
    let inventory = step.store.require_inventory(&step.tx).await?;
    let mut faults = Faults::default();
    RuleContext {
        inventory: &inventory,
        related: &related(&step.tx, change).await?,
    }
    .check(change, &mut faults);
    Ok(faults.into_result()?)
}

/// Returns the resource's old and new parents. For a connection it also returns the routing
/// instance and that instance's members.
pub async fn related(db: &impl Db, change: &Change) -> Result<Resources> {
    let mut ids: Vec<ResourceId> = Vec::new();
    for resource in [change.before(), change.after()] {
        ids.extend(
            Footprint::of(resource)
                .parents
                .into_keys()
                .map(|parent| parent.id),
        );
    }
    let mut related = resources::by_id(resources::get_many(db, &ids).await?);
    for part in change.all() {
        related.extend(resources::by_id(
            routing_instance_and_members(db, part).await?,
        ));
    }
    Ok(related)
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
