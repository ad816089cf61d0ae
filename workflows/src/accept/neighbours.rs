//! Checks what an order depends on: its parents, the unfinished changes to related resources, and
//! its devices.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Caller, Permission},
    inventory::Inventory,
    resource::{Change, Footprint, Resource, Resources},
};
use trunkline_entities::{
    Result, Tx, clusters, operations,
    resources::{self, StoredResource},
};

use super::holding::require_active;
use crate::steps::{allocate::require_options_supported, allocator::require_in_service};

/// Takes a shared lock on the new resource's parents, and returns those that it may use. A parent
/// that the resource did not have before must be ACTIVE, in the same organization and editable by
/// the caller. Otherwise this adds a fault.
pub async fn lock_parents(
    tx: &Tx,
    caller: &Caller,
    change: &Change,
    gained: &Footprint,
    faults: &mut Faults,
) -> Result<Vec<StoredResource>> {
    let wanted: Vec<_> = Footprint::of(change.after())
        .parents
        .into_keys()
        .map(|parent| parent.id)
        .collect();
    let mut parents = resources::lock_shared(tx, &wanted).await?;
    for (reference, field) in &gained.parents {
        let visible = |parent: &&StoredResource| {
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

/// Returns the related resources that other operations hold, as they will be if those operations
/// succeed.
pub async fn as_if_succeeded(
    tx: &Tx,
    related: &[StoredResource],
    own: &Change,
) -> Result<Resources> {
    let mut pending = Resources::new();
    let others = related
        .iter()
        .filter(|stored| stored.resource.id != own.resource().id);
    for holder in others.filter_map(|stored| stored.held_by.as_ref()) {
        let Some(operation) = operations::get(tx, holder).await? else {
            continue;
        };
        let change: Change = serde_json::from_value(operation.state)?;
        pending.extend(
            change
                .after()
                .map(|after| (after.id.clone(), after.clone())),
        );
    }
    Ok(pending)
}

/// Refuses to move a connection off a suspended trunk. A suspension stops the trunk's connections,
/// so only a caller who could lift it may move them.
pub async fn require_not_leaving_suspended_trunk(
    tx: &Tx,
    caller: &Caller,
    change: &Change,
) -> Result<()> {
    let leaving = change
        .before()
        .and_then(|before| before.spec.connection())
        .filter(|_| change.moves_connection());
    let Some(connection) = leaving else {
        return Ok(());
    };
    let trunks = resources::lock_shared(tx, [&connection.trunk.0]).await?;
    // A suspension that is still being deployed counts too.
    let pending = as_if_succeeded(tx, &trunks, change).await?;
    let is_suspended = |trunk: &&Resource| {
        trunk
            .spec
            .trunk()
            .is_some_and(|trunk| trunk.suspension.is_some())
    };
    let current = trunks.iter().map(|stored| &stored.resource);
    let suspended = current.chain(pending.values()).find(is_suspended);
    match suspended {
        Some(trunk) if !caller.may(Permission::Repair, trunk.target()) => {
            let description = format!(
                "The {trunk} is suspended, so its connections stay on it. Ask support to resume it."
            );
            Err(Refusal::field("trunkConnectionId", Reason::TrunkSuspended, description).into())
        }
        _ => Ok(()),
    }
}

/// Refuses to put a connection on a trunk whose devices are behind or out of service, and refuses
/// options for which its edge's software is too old. The `allocate_vlan` step checks the first again
/// under the cluster's lock.
pub async fn require_usable_path(
    tx: &Tx,
    inventory: &Inventory,
    change: &Change,
    related: &Resources,
) -> Result<()> {
    let Some(connection) = change.after().and_then(|after| after.spec.connection()) else {
        return Ok(());
    };
    let before = change.before().and_then(|before| before.spec.connection());
    let is_arriving = before.is_none() || change.moves_connection();
    if !is_arriving && before.is_some_and(|before| before.bgp_options == connection.bgp_options) {
        return Ok(());
    }
    let trunk = related.get(&connection.trunk.0);
    let placement = trunk.and_then(|trunk| trunk.spec.trunk()?.placement.as_ref());
    let Some(placement) = placement else {
        return Ok(());
    };
    if let Some(cluster_state) = clusters::get(tx, &placement.cluster).await? {
        if is_arriving {
            require_in_service(inventory, &cluster_state, placement)?;
        }
        require_options_supported(inventory, &cluster_state, placement, connection)?;
    }
    Ok(())
}
