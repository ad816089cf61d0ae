//! Holds the resources that an order changes, so that no other order can.

use std::collections::BTreeSet;

use trunkline_domain::{
    Reason, Refusal,
    id::{OperationId, ResourceId},
    listed,
    resource::{Change, Resource, Status},
};
use trunkline_entities::{
    Result, Tx,
    accounts::folders,
    resources::{self, Stored},
};

use super::changed_meanwhile;

/// Refuses a change to a resource that an operation holds.
pub fn require_active(stored: &Stored) -> Result<(), Refusal> {
    let Some(holder) = &stored.held_by else {
        return Ok(());
    };
    let message = format!(
        "The {} is {}: operation {holder} holds it. Wait for that, or cancel it.",
        stored.resource, stored.status
    );
    Err(Refusal::new(Reason::ResourceBusy, message))
}

/// Holds every resource whose config the change will write.
pub async fn hold(tx: &Tx, change: &Change, operation: &OperationId) -> Result<()> {
    let resource = change.resource();
    if change
        .before()
        .is_some_and(|before| before.folder_id != resource.folder_id)
        && !folders::pin(tx, &resource.folder_id).await?
    {
        return Err(changed_meanwhile());
    }
    if let Some(id) = change.approves() {
        let stored = resources::lock(tx, id)
            .await?
            .ok_or_else(changed_meanwhile)?;
        require_active(&stored)?;
        stored
            .resource
            .spec
            .ticket()
            .ok_or_else(changed_meanwhile)?
            .require_pending(trunkline_domain::now())?;
        resources::hold(tx, id, Status::Updating, operation).await?;
    }
    let Some(before) = change.before() else {
        return resources::insert(tx, resource, operation)
            .await?
            .then_some(())
            .ok_or_else(changed_meanwhile);
    };

    let instances = instances_concerned(tx, change).await?;
    for id in &instances {
        require_active(
            &resources::lock(tx, id)
                .await?
                .ok_or_else(changed_meanwhile)?,
        )?;
        resources::hold(tx, id, Status::Updating, operation).await?;
    }
    for follower in change.along().iter().filter_map(Change::before) {
        lock_unchanged(tx, follower).await?;
        resources::hold(tx, &follower.id, Status::Updating, operation).await?;
    }
    let stored = lock_unchanged(tx, before).await?;
    if instances_concerned(tx, change).await? != instances {
        return Err(changed_meanwhile());
    }
    // No connection may stay behind on a cluster that its trunk leaves, not even one that has only just been ordered.
    let cluster =
        |resource: &Resource| Some(resource.spec.trunk()?.placement.as_ref()?.cluster.clone());
    if matches!(change, Change::Rewire { .. })
        && cluster(before) != cluster(resource)
        && resources::neighbours(tx, std::slice::from_ref(&before.id))
            .await?
            .len()
            != change.along().len()
    {
        return Err(changed_meanwhile());
    }
    if change.after().is_none() {
        require_deletable(tx, &stored).await?;
    } else if before.folder_id != resource.folder_id {
        resources::dependants(tx, &before.id, true)
            .await?
            .iter()
            .try_for_each(require_active)?;
    }
    resources::hold(tx, &before.id, change.status(), operation).await
}

/// Those of the connections that go to another trunk or cluster.
async fn instances_concerned(tx: &Tx, change: &Change) -> Result<BTreeSet<ResourceId>> {
    let mut instances = BTreeSet::new();
    for moving in change
        .along()
        .iter()
        .chain(change.moves_connection().then_some(change))
    {
        instances.extend(
            resources::routing_instance_of(tx, &moving.resource().id)
                .await?
                .map(|stored| stored.resource.id),
        );
    }
    Ok(instances)
}

/// The change was worked out from an unlocked read.
async fn lock_unchanged(tx: &Tx, as_read: &Resource) -> Result<Stored> {
    let stored = resources::lock(tx, &as_read.id)
        .await?
        .ok_or_else(changed_meanwhile)?;
    require_active(&stored)?;
    if stored.resource == *as_read {
        Ok(stored)
    } else {
        Err(changed_meanwhile())
    }
}

async fn require_deletable(tx: &Tx, Stored { resource, .. }: &Stored) -> Result<()> {
    if resource.deletion_protection {
        let message =
            format!("The {resource} is protected. Set deletionProtection to false first.");
        return Err(Refusal::new(Reason::DeletionProtected, message).into());
    }
    let dependants = resources::dependants(tx, &resource.id, false).await?;
    if dependants.is_empty() {
        return Ok(());
    }
    let users = listed(dependants.iter().map(|dependant| &dependant.resource));
    Err(Refusal::new(
        Reason::ResourceInUse,
        format!("The {resource} is used by {users}. Delete or detach those first."),
    )
    .into())
}
