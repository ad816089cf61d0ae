//! Holds the resources that an order changes, so that no other order can change them until its
//! operation ends.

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
    resources::{self, StoredResource, offers, relations},
};

use super::changed_meanwhile;

/// Refuses a change to a resource that an operation holds.
pub fn require_active(stored: &StoredResource) -> Result<(), Refusal> {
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
    let changes_folder = change
        .before()
        .is_some_and(|before| before.folder_id != resource.folder_id);
    if changes_folder && !folders::pin(tx, &resource.folder_id).await? {
        return Err(changed_meanwhile());
    }
    if let Some(ticket) = change.approved_ticket() {
        hold_ticket(tx, ticket, operation).await?;
    }
    if let Some(offer) = change.accepted_offer() {
        offers::lock(tx, offer)
            .await?
            .require_open(trunkline_domain::now())?;
        offers::set_trunk(tx, offer, Some(&resource.id)).await?;
    }
    let Some(before) = change.before() else {
        let inserted = resources::insert(tx, resource, operation).await?;
        return inserted.then_some(()).ok_or_else(changed_meanwhile);
    };

    let instances = affected_instances(tx, change).await?;
    for id in &instances {
        lock_active(tx, id).await?;
        resources::hold(tx, id, Status::Updating, operation).await?;
    }
    for follower in change.dependent_changes().iter().filter_map(Change::before) {
        lock_unchanged(tx, follower).await?;
        resources::hold(tx, &follower.id, Status::Updating, operation).await?;
    }
    let stored = lock_unchanged(tx, before).await?;
    if affected_instances(tx, change).await? != instances {
        return Err(changed_meanwhile());
    }
    // A trunk that leaves its cluster must take all its connections along, including one that was
    // ordered after this change was computed.
    let cluster =
        |resource: &Resource| Some(resource.spec.trunk()?.placement.as_ref()?.cluster.clone());
    if matches!(change, Change::Rewire { .. }) && cluster(before) != cluster(resource) {
        let connections = relations::neighbours(tx, std::slice::from_ref(&before.id)).await?;
        if connections.len() != change.dependent_changes().len() {
            return Err(changed_meanwhile());
        }
    }
    if change.after().is_none() {
        require_deletable(tx, &stored).await?;
    } else if changes_folder {
        relations::dependants(tx, &before.id, true)
            .await?
            .iter()
            .try_for_each(require_active)?;
    }
    resources::hold(tx, &before.id, change.status(), operation).await
}

/// Holds the pending ticket that the change approves.
async fn hold_ticket(tx: &Tx, id: &ResourceId, operation: &OperationId) -> Result<()> {
    let stored = lock_active(tx, id).await?;
    let ticket = stored
        .resource
        .spec
        .ticket()
        .ok_or_else(changed_meanwhile)?;
    ticket.require_pending(trunkline_domain::now())?;
    resources::hold(tx, id, Status::Updating, operation).await
}

/// Returns the routing instances of the connections that move to another trunk or cluster.
async fn affected_instances(tx: &Tx, change: &Change) -> Result<BTreeSet<ResourceId>> {
    let mut instances = BTreeSet::new();
    let own_move = change.moves_connection().then_some(change);
    for moving in change.dependent_changes().iter().chain(own_move) {
        let instance = relations::routing_instance_of(tx, &moving.resource().id).await?;
        instances.extend(instance.map(|stored| stored.resource.id));
    }
    Ok(instances)
}

/// Locks a resource, and refuses the order if the resource differs from `as_read`. The change was
/// computed from a read without a lock.
async fn lock_unchanged(tx: &Tx, as_read: &Resource) -> Result<StoredResource> {
    let stored = lock_active(tx, &as_read.id).await?;
    if stored.resource == *as_read {
        Ok(stored)
    } else {
        Err(changed_meanwhile())
    }
}

/// Locks a resource, and refuses the order if the resource is gone or an operation holds it.
async fn lock_active(tx: &Tx, id: &ResourceId) -> Result<StoredResource> {
    let stored = resources::lock(tx, id)
        .await?
        .ok_or_else(changed_meanwhile)?;
    require_active(&stored)?;
    Ok(stored)
}

async fn require_deletable(
    tx: &Tx,
    StoredResource { resource, .. }: &StoredResource,
) -> Result<()> {
    if resource.deletion_protection {
        let message =
            format!("The {resource} is protected. Set deletionProtection to false first.");
        return Err(Refusal::new(Reason::DeletionProtected, message).into());
    }
    let dependants = relations::dependants(tx, &resource.id, false).await?;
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
