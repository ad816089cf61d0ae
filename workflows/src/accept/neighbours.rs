//! What an order leans on: its parents, the changes under way beside it, and its devices.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Caller, Permission},
    inventory::Inventory,
    resource::{Change, Footprint, Resource, Resources},
};
use trunkline_entities::{
    Result, Tx, clusters, operations,
    resources::{self, Stored},
};

use super::require_active;
use crate::steps::allocate::require_in_service;

/// Returns the parents that the new resource may use. Those that it did not have before must be ACTIVE and the caller's.
pub async fn pin_parents(
    tx: &Tx,
    caller: &Caller,
    change: &Change,
    gained: &Footprint,
    faults: &mut Faults,
) -> Result<Vec<Stored>> {
    let wanted: Vec<_> = Footprint::of(change.after())
        .parents
        .into_keys()
        .map(|parent| parent.id)
        .collect();
    let mut parents = resources::lock_shared(tx, &wanted).await?;
    for (reference, field) in &gained.parents {
        let visible = |parent: &&Stored| {
            let resource = &parent.resource;
            resource.id == reference.id
                && resource.kind() == reference.kind
                && caller.may(Permission::View, resource.target())
        };
        let usable = match parents.iter().find(visible) {
            None => Err(Refusal::not_found(
                &reference.kind.noun(),
                reference.id.as_str(),
            )),
            Some(parent)
                if parent.resource.organization_id != change.resource().organization_id =>
            {
                let message = format!(
                    "The {} belongs to another organization. Use one of the same.",
                    parent.resource
                );
                Err(Refusal::new(Reason::OtherOrganization, message))
            }
            Some(parent) => caller
                .require(Permission::Edit, parent.resource.target())
                .and_then(|()| require_active(parent)),
        };
        if let Err(refusal) = usable {
            faults.add(field, refusal.reason, refusal.message);
            parents.retain(|parent| parent.resource.id != reference.id);
        }
    }
    Ok(parents)
}

/// What unfinished operations are making of the other resources.
pub async fn becoming(tx: &Tx, related: &[Stored], own: &Change) -> Result<Resources> {
    let mut becoming = Resources::new();
    let others = related
        .iter()
        .filter(|stored| stored.resource.id != own.resource().id);
    for holder in others.filter_map(|stored| stored.held_by.as_ref()) {
        let Some(operation) = operations::get(tx, holder).await? else {
            continue;
        };
        let change: Change = serde_json::from_value(operation.state)?;
        becoming.extend(
            change
                .after()
                .map(|after| (after.id.clone(), after.clone())),
        );
    }
    Ok(becoming)
}

/// A suspension stops a trunk's connections, so only those who could end it may take one elsewhere.
pub async fn require_no_escape(tx: &Tx, caller: &Caller, change: &Change) -> Result<()> {
    let leaving = change
        .before()
        .and_then(|before| before.spec.connection())
        .filter(|_| change.moves_connection());
    let Some(connection) = leaving else {
        return Ok(());
    };
    let trunks = resources::lock_shared(tx, [&connection.trunk.0]).await?;
    // A suspension that is still being deployed counts too.
    let becoming = becoming(tx, &trunks, change).await?;
    let is_suspended = |trunk: &&Resource| {
        trunk
            .spec
            .trunk()
            .is_some_and(|trunk| trunk.suspension.is_some())
    };
    match trunks
        .iter()
        .map(|stored| &stored.resource)
        .chain(becoming.values())
        .find(is_suspended)
    {
        Some(trunk) if !caller.may(Permission::Repair, trunk.target()) => {
            let description = format!(
                "The {trunk} is suspended, so its connections stay on it. Ask support to resume it."
            );
            Err(Refusal::field("trunkConnectionId", Reason::TrunkSuspended, description).into())
        }
        _ => Ok(()),
    }
}

/// `allocate_vlan` looks again, under the cluster's lock.
pub async fn require_path_in_service(
    tx: &Tx,
    inventory: &Inventory,
    change: &Change,
    related: &Resources,
) -> Result<()> {
    let arriving = change
        .after()
        .filter(|_| change.before().is_none() || change.moves_connection());
    let placement = arriving.and_then(|after| {
        related
            .get(&after.spec.connection()?.trunk.0)?
            .spec
            .trunk()?
            .placement
            .as_ref()
    });
    let Some(placement) = placement else {
        return Ok(());
    };
    let head = clusters::get(tx, &placement.cluster).await?;
    Ok(head.map_or(Ok(()), |head| {
        require_in_service(inventory, &head, placement)
    })?)
}
