//! Accepts a change: one transaction checks it, holds the resource, and stores the operation and its idempotency key.

use std::collections::BTreeSet;

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Caller, Permission},
    id::{OperationId, ResourceId},
    inventory::Inventory,
    listed,
    pool::{PoolKind, PoolState, PoolValue},
    resource::{Change, Claim, Footprint, Resource, Resources, Status, World, pin_field},
};
use trunkline_entities::{
    Error, Result, Tx,
    accounts::{folders, organizations},
    claims, clusters, idempotency,
    journal::Entry,
    operations::{self, Operation},
    pools,
    resources::{self, Stored},
};

use crate::{
    Engine, catalog, redundancy,
    steps::{allocate::require_in_service, pins, validate::routing_around},
};

pub struct Order<'a> {
    pub caller: &'a Caller,
    /// What the caller asked for, such as `Create` or `Move`.
    pub verb: &'a str,
    /// Where the request had a fault, this holds a stand-in, so that the remaining faults can still be found.
    pub change: Change,
    pub faults: Faults,
    pub idempotency_key: Option<&'a idempotency::Key>,
    /// Refuses it unless another connection can carry this one's traffic.
    pub needs_other_path: bool,
}

impl Engine {
    pub async fn submit(&self, order: Order<'_>) -> Result<Operation> {
        let tx = self.store.begin().await?;
        let operation = self.accept(&tx, order).await?;
        tx.commit().await?;
        tracing::info!(operation_id = %operation.id, workflow = operation.workflow, "operation accepted");
        self.hints.send(operation.id.clone());
        Ok(operation)
    }

    /// Accepts the order and runs its steps as far as the wait for the devices, in a transaction that never commits.
    pub async fn rehearse(&self, order: Order<'_>) -> Result<(Operation, Vec<Entry>)> {
        let tx = self.store.begin().await?;
        let operation = self.accept(&tx, Order { idempotency_key: None, ..order }).await?;
        let batch = self.run_steps(tx, operation, usize::MAX).await.map_err(|failure| failure.error)?;
        Ok((batch.operation, batch.entries))
    }

    async fn accept(
        &self,
        tx: &Tx,
        Order { caller, verb, change, mut faults, idempotency_key, needs_other_path }: Order<'_>,
    ) -> Result<Operation> {
        let id = OperationId::generate();
        if needs_other_path {
            // Two connections must not each count on the other.
            organizations::take_turn(tx, &change.resource().organization_id).await?;
        }
        let inventory = self.store.share_inventory(tx).await?;
        if needs_other_path && let Some(lack) = redundancy::lack(tx, &inventory, change.resource()).await? {
            faults.add("acceptOutage", Reason::NoOtherPath, format!("{lack} Set this to test anyway."));
        }
        hold(tx, &change, &id).await?;
        let gained = change.gained();
        let mut related = pin_parents(tx, caller, &change, &gained, &mut faults).await?;
        if change.after().is_some() {
            related.extend(routing_around(tx, &change).await?);
            // A neighbour that is changing may end either way, so the change must fit both.
            let becoming = becoming(tx, &related, &change).await?;
            let mut related = resources::by_id(related);
            World { inventory: &inventory, related: &related }.check(&change, &mut faults);
            if !becoming.is_empty() {
                related.extend(becoming);
                World { inventory: &inventory, related: &related }.check(&change, &mut faults);
            }
            take_claims(tx, &change.resource().id, &gained, &mut faults).await?;
            note_taken_pins(tx, &change, &mut faults).await?;
            faults.clone().into_result()?;
            require_path_in_service(tx, &inventory, &change, &related).await?;
        }
        faults.into_result()?;
        let references = claims::refer(&change.resource().id, gained.parents.keys().map(|parent| &parent.id));
        // A repeat that has not clashed with the original yet does so here.
        let key = idempotency_key.map(|key| idempotency::store(key, &id)).unwrap_or_default();

        let (plan, resource) = (self.registry.newest(&catalog::workflow_for(&change))?, change.resource());
        let now = trunkline_domain::now();
        let operation = Operation {
            id,
            workflow: plan.name.to_owned(),
            workflow_version: plan.version,
            verb: verb.to_owned(),
            organization_id: resource.organization_id.clone(),
            folder_id: resource.folder_id.clone(),
            resource_id: resource.id.clone(),
            created_by: caller.subject.clone(),
            created_at: now,
            modified_at: now,
            state: serde_json::to_value(&change)?,
            next_step: plan.forward.first().map(|step| step.name.clone()),
            error: None,
            failures: 0,
            due_at: Some(now),
        };
        operations::insert(tx, &operation, references.and(key)).await?;
        Ok(operation)
    }
}

/// Refuses a change to a resource that an operation holds.
pub fn require_active(stored: &Stored) -> Result<(), Refusal> {
    let Some(holder) = &stored.held_by else { return Ok(()) };
    let message = format!(
        "The {} is {}: operation {holder} holds it. Wait for that, or cancel it.",
        stored.resource, stored.status
    );
    Err(Refusal::new(Reason::ResourceBusy, message))
}

/// Holds every resource whose config the change will write.
async fn hold(tx: &Tx, change: &Change, operation: &OperationId) -> Result<()> {
    let resource = change.resource();
    if change.before().is_some_and(|before| before.folder_id != resource.folder_id)
        && !folders::pin(tx, &resource.folder_id).await?
    {
        return Err(changed_meanwhile());
    }
    if let Some(id) = change.approves() {
        let stored = resources::lock(tx, id).await?.ok_or_else(changed_meanwhile)?;
        require_active(&stored)?;
        stored.resource.spec.ticket().ok_or_else(changed_meanwhile)?.require_pending(trunkline_domain::now())?;
        resources::hold(tx, id, Status::Updating, operation).await?;
    }
    let Some(before) = change.before() else {
        return resources::insert(tx, resource, operation).await?.then_some(()).ok_or_else(changed_meanwhile);
    };

    let instances = instances_concerned(tx, change).await?;
    for id in &instances {
        require_active(&resources::lock(tx, id).await?.ok_or_else(changed_meanwhile)?)?;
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
    let cluster = |resource: &Resource| Some(resource.spec.trunk()?.placement.as_ref()?.cluster.clone());
    if matches!(change, Change::Rewire { .. })
        && cluster(before) != cluster(resource)
        && resources::neighbours(tx, std::slice::from_ref(&before.id)).await?.len() != change.along().len()
    {
        return Err(changed_meanwhile());
    }
    if change.after().is_none() {
        require_deletable(tx, &stored).await?;
    } else if before.folder_id != resource.folder_id {
        resources::dependants(tx, &before.id, true).await?.iter().try_for_each(require_active)?;
    }
    resources::hold(tx, &before.id, change.status(), operation).await
}

/// Those of the connections that go to another trunk or cluster.
async fn instances_concerned(tx: &Tx, change: &Change) -> Result<BTreeSet<ResourceId>> {
    let mut instances = BTreeSet::new();
    for moving in change.along().iter().chain(change.moves_connection().then_some(change)) {
        instances
            .extend(resources::routing_instance_of(tx, &moving.resource().id).await?.map(|stored| stored.resource.id));
    }
    Ok(instances)
}

/// The change was worked out from an unlocked read.
async fn lock_unchanged(tx: &Tx, as_read: &Resource) -> Result<Stored> {
    let stored = resources::lock(tx, &as_read.id).await?.ok_or_else(changed_meanwhile)?;
    require_active(&stored)?;
    if stored.resource == *as_read { Ok(stored) } else { Err(changed_meanwhile()) }
}

async fn require_deletable(tx: &Tx, Stored { resource, .. }: &Stored) -> Result<()> {
    if resource.deletion_protection {
        let message = format!("The {resource} is protected. Set deletionProtection to false first.");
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

/// Returns the parents that the new resource may use. Those that it did not have before must be ACTIVE and the caller's.
async fn pin_parents(
    tx: &Tx,
    caller: &Caller,
    change: &Change,
    gained: &Footprint,
    faults: &mut Faults,
) -> Result<Vec<Stored>> {
    let wanted: Vec<_> = Footprint::of(change.after()).parents.into_keys().map(|parent| parent.id).collect();
    let mut parents = resources::lock_shared(tx, &wanted).await?;
    for (reference, field) in &gained.parents {
        let visible = |parent: &&Stored| {
            let resource = &parent.resource;
            resource.id == reference.id
                && resource.kind() == reference.kind
                && caller.may(Permission::View, resource.target())
        };
        let usable = match parents.iter().find(visible) {
            None => Err(Refusal::not_found(&reference.kind.noun(), reference.id.as_str())),
            Some(parent) if parent.resource.organization_id != change.resource().organization_id => {
                let message = format!("The {} belongs to another organization. Use one of the same.", parent.resource);
                Err(Refusal::new(Reason::OtherOrganization, message))
            }
            Some(parent) => {
                caller.require(Permission::Edit, parent.resource.target()).and_then(|()| require_active(parent))
            }
        };
        if let Err(refusal) = usable {
            faults.add(field, refusal.reason, refusal.message);
            parents.retain(|parent| parent.resource.id != reference.id);
        }
    }
    Ok(parents)
}

/// What unfinished operations are making of the other resources.
async fn becoming(tx: &Tx, related: &[Stored], own: &Change) -> Result<Resources> {
    let mut becoming = Resources::new();
    let others = related.iter().filter(|stored| stored.resource.id != own.resource().id);
    for holder in others.filter_map(|stored| stored.held_by.as_ref()) {
        let Some(operation) = operations::get(tx, holder).await? else { continue };
        let change: Change = serde_json::from_value(operation.state)?;
        becoming.extend(change.after().map(|after| (after.id.clone(), after.clone())));
    }
    Ok(becoming)
}

/// `allocate_vlan` looks again, under the cluster's lock.
async fn require_path_in_service(tx: &Tx, inventory: &Inventory, change: &Change, related: &Resources) -> Result<()> {
    let arriving = change.after().filter(|_| change.before().is_none() || change.moves_connection());
    let placement =
        arriving.and_then(|after| related.get(&after.spec.connection()?.trunk.0)?.spec.trunk()?.placement.as_ref());
    let Some(placement) = placement else { return Ok(()) };
    let head = clusters::get(tx, &placement.cluster).await?;
    Ok(head.map_or(Ok(()), |head| require_in_service(inventory, &head, placement))?)
}

/// Nothing is claimed through a faulty field, so nothing is learnt about a stranger's trunk or network.
async fn take_claims(tx: &Tx, owner: &ResourceId, gained: &Footprint, faults: &mut Faults) -> Result<()> {
    for (claim, field) in &gained.claims {
        if !faults.covers(field)
            && let Some(holder) = claims::claim(tx, owner, claim).await?
        {
            match claim {
                Claim::Name { name, .. } => {
                    faults.add(
                        field,
                        Reason::NameTaken,
                        format!("{holder} in this folder is named {name}. Choose another name."),
                    );
                }
                Claim::Membership(member) => {
                    let description = format!("{member} is in routing instance {holder}. Remove it from there first.");
                    faults.add(field, Reason::AlreadyAttached, description);
                }
            }
        }
    }
    for (claim, field) in &gained.prefixes {
        if !faults.covers(field)
            && !faults.covers("networkId")
            && let Some((holder, held)) = claims::claim_prefix(tx, owner, claim).await?
        {
            let other = if claim.scope == "public" {
                "another organization's addresses".to_owned()
            } else {
                format!("{held} of {holder}")
            };
            faults.add(field, Reason::PrefixTaken, format!("{} overlaps {other}. Use other addresses.", claim.prefix));
        }
    }
    for tag in gained.values.iter().filter(|value| value.pool.kind == PoolKind::TenantVlan) {
        if !faults.covers("trunkConnectionId") && !faults.covers("vlanId") && !pools::take(tx, tag, owner).await? {
            faults.add("vlanId", Reason::VlanTaken, tag_is_taken(tx, tag).await?);
        }
    }
    Ok(())
}

/// Only a look, so that a clash is refused at once. The steps take the values, under the cluster's lock.
async fn note_taken_pins(tx: &Tx, change: &Change, faults: &mut Faults) -> Result<()> {
    for value in change.pinned() {
        if let Some(taken) = pools::get(tx, &value).await? {
            faults.add(pin_field(value.pool.kind), Reason::PinTaken, pins::clash(tx, change, &taken).await?);
        } else if let Some(description) = pins::unusable(tx, &value).await? {
            faults.add(pin_field(value.pool.kind), Reason::PinTaken, description);
        }
    }
    Ok(())
}

async fn tag_is_taken(tx: &Tx, tag: &PoolValue) -> Result<String> {
    let taken = pools::get(tx, tag).await?.ok_or_else(changed_meanwhile)?;
    let state =
        if taken.state == PoolState::Limbo { "is still being removed from the routers for" } else { "is used by" };
    Ok(format!(
        "VLAN {} on this trunk {state} {}. Choose another, or leave vlanId out to get a free one.",
        tag.value, taken.resource
    ))
}

fn changed_meanwhile() -> Error {
    Refusal::new(Reason::ConcurrentChange, "Another request changed this at the same moment. Try again.").into()
}
