//! Replaces the inventory. An edit is refused if it removes something that is in use, or causes an
//! outage that the caller has not accepted.

use std::collections::{BTreeMap, HashSet};

use trunkline_domain::{
    Faults, Reason, Refusal,
    config::Topology,
    id::{ClusterId, DeviceName, OrganizationId, Subject},
    inventory::{Difference, Inventory},
    listed,
    pool::{Pool, PoolKind, PoolState, PoolValue, PortMark, port_name},
    quota::Measure,
    resource::{Change, Resource},
};
use trunkline_entities::{
    Error, Result, Tx,
    accounts::audit::{self, Event},
    clusters::{self, ClusterState, inventory, versions},
    operations,
    reports::overview,
    resources::{self, offers, pools, port_marks},
};

use super::{absence, partners, renames};
use crate::{
    engine::{Engine, signals::Topic},
    steps::pins,
};

/// Who makes an edit, and which consequences they accept.
#[derive(Clone, Copy)]
pub struct EditOptions<'a> {
    pub by: &'a Subject,
    pub validate_only: bool,
    pub accept_outage: bool,
    /// Refuses an edit that removes anything. It is set when the edit comes from a file that may be
    /// truncated.
    pub refuse_removal: bool,
}

/// What an edit changed or, with `validate_only`, would change.
pub struct EditResult {
    pub differences: Vec<Difference>,
    /// The paths of the entries that the edit removes.
    pub removed: Vec<String>,
    pub outages: Vec<Outage>,
    /// The clusters whose devices get new config.
    pub republished: Vec<ClusterId>,
}

/// A connection that an edit interrupts, or withdraws prefixes from.
pub struct Outage {
    pub connection: Resource,
    /// The connection's folder, written as `organization/folder`.
    pub folder_name: String,
    pub cause: String,
}

/// Edits the stored inventory.
#[derive(Clone)]
pub struct InventoryEditor {
    pub(super) engine: Engine,
}

impl InventoryEditor {
    /// Replaces the inventory with what `edit` makes of the current one. A lock keeps out other
    /// edits and new orders meanwhile.
    pub async fn edit(
        &self,
        options: EditOptions<'_>,
        edit: impl FnOnce(Option<&Inventory>) -> Result<Inventory> + Send,
    ) -> Result<EditResult> {
        let tx = self.engine.store.begin().await?;
        let before = self.engine.store.lock_inventory(&tx).await?;
        let after = edit(before.as_deref())?.completed(before.as_deref());
        self.replace_inventory(tx, before.as_deref(), &after, options)
            .await
    }

    /// Applies the changes that an agent's file has had since its last push, and keeps those made
    /// through the API. With `mirror` the devices already have the file, so it replaces the whole
    /// inventory.
    pub async fn push(&self, by: &Subject, file: &Inventory, mirror: bool) -> Result<EditResult> {
        let tx = self.engine.store.begin().await?;
        let before = self.engine.store.lock_inventory(&tx).await?;
        let mut conflicts = Faults::default();
        let after = match before.as_deref().filter(|_| !mirror) {
            None if mirror => file.clone().spelled_out(),
            None => file.clone().completed(None),
            // At the first push nothing tells which side is newer, so the file counts as unchanged.
            Some(live) => {
                let last_pushed = inventory::last_pushed(&tx).await?;
                let [base, file] = [last_pushed.as_ref().unwrap_or(file), file]
                    .map(|pushed| pushed.clone().completed(Some(live)));
                live.merged(&base, &file, &mut conflicts)?
            }
        };
        conflicts.into_result()?;
        inventory::record_pushed(&tx, file).await?;
        let options = EditOptions {
            by,
            validate_only: false,
            accept_outage: mirror,
            refuse_removal: false,
        };
        self.replace_inventory(tx, before.as_deref(), &after, options)
            .await
    }

    async fn replace_inventory(
        &self,
        tx: Tx,
        stored: Option<&Inventory>,
        after: &Inventory,
        options: EditOptions<'_>,
    ) -> Result<EditResult> {
        // With the new names on both sides, a rename is no removal.
        let renames = stored
            .map(|stored| after.renames_since(stored))
            .unwrap_or_default();
        renames::require_listed_once(after, &renames)?;
        let renamed = stored.map(|stored| stored.clone().with_names(&renames));
        let before = renamed.as_ref();
        let after = &after.clone().with_names(&renames);
        let differences = check_and_compare(before.cloned(), after.clone()).await?;
        let removed = differences.iter().flat_map(Difference::removed).collect();
        let mut edited = EditResult {
            differences,
            removed,
            outages: Vec::new(),
            republished: Vec::new(),
        };
        if stored != Some(after) {
            let mut states = clusters::lock_all(&tx).await?;
            if let Some((stored, before)) = stored.zip(before) {
                renames::apply(&tx, options.by, stored, &renames, &mut states).await?;
                let dependants = affected_resources(&tx, before, after).await?;
                require_unused(&tx, before, after, &dependants).await?;
                edited.outages = outages(&tx, before, after, &dependants).await?;
                edited.require_accepted(options)?;
                mark_former_joints(&tx, before, after).await?;
                edited.republished = republish(&tx, states, stored, after).await?;
            }
            inventory::replace(&tx, after).await?;
            let old: BTreeMap<_, _> = edited
                .differences
                .iter()
                .map(|part| (&part.path, &part.before))
                .collect();
            let new: BTreeMap<_, _> = edited
                .differences
                .iter()
                .map(|part| (&part.path, &part.after))
                .collect();
            let event =
                Event::new("inventory.Update", "inventory").changing(Some(old), Some(new))?;
            audit::record(&tx, options.by, event).await?;
        }
        if !options.validate_only {
            tx.commit().await?;
            for cluster in &edited.republished {
                self.engine.signal(Topic::cluster(cluster));
            }
        }
        Ok(edited)
    }
}

impl EditResult {
    fn require_accepted(&self, options: EditOptions) -> Result<(), Refusal> {
        if !self.outages.is_empty() && !options.accept_outage {
            let mut by_cause = BTreeMap::<_, Vec<_>>::new();
            for Outage {
                connection,
                folder_name,
                cause,
            } in &self.outages
            {
                let name = Some(connection.name.as_str()).filter(|name| !name.is_empty());
                let named = name.map(|name| format!(" ({name})")).unwrap_or_default();
                by_cause
                    .entry(cause)
                    .or_default()
                    .push(format!("{connection}{named} of {folder_name}"));
            }
            let affected = by_cause.iter().map(|(cause, affected)| {
                format!("This cuts off {}, since {cause}. ", listed(affected))
            });
            let mut description: String = affected.collect();
            if !self.removed.is_empty() {
                description += &format!("It removes {}. ", listed(&self.removed));
            }
            description += "Mend the edit, or set this to go ahead.";
            return Err(Refusal::field(
                "acceptOutage",
                Reason::OutageNotAccepted,
                description,
            ));
        }
        if !self.removed.is_empty() && options.refuse_removal {
            let description = format!(
                "The file may be cut off, and it removes {}. If that is meant, set this, or end the file with a line \
                 of three dots: ...",
                listed(&self.removed)
            );
            return Err(Refusal::field(
                "acceptRemoval",
                Reason::RemovalNotAccepted,
                description,
            ));
        }
        Ok(())
    }
}

/// Validates the new inventory and returns its differences from the old one. With thousands of
/// ports this would block an async thread, so it runs on a blocking thread. It does not queue
/// behind other heavy work, because every order waits for the edit's lock meanwhile.
async fn check_and_compare(before: Option<Inventory>, after: Inventory) -> Result<Vec<Difference>> {
    let compared = tokio::task::spawn_blocking(move || {
        let mut faults = Faults::default();
        after.check(&mut faults);
        faults.into_result()?;
        Ok(after.differences_from(before.as_ref())?)
    });
    compared
        .await
        .map_err(|error| Error::internal(error.to_string()))?
}

/// Returns every resource that the edit may affect, both as it is and as an unfinished operation
/// will leave it.
async fn affected_resources(
    tx: &Tx,
    before: &Inventory,
    after: &Inventory,
) -> Result<Vec<Resource>> {
    // Read the operations first. If one finishes between the two reads, the second read sees its
    // resource.
    let unfinished = operations::unfinished(tx).await?.into_iter();
    let pending = unfinished.filter_map(|operation| {
        serde_json::from_value::<Change>(operation.state)
            .ok()?
            .after()
            .cloned()
    });
    let mut dependants: Vec<Resource> = pending.collect();
    let lost_zones = before
        .zones
        .iter()
        .filter(|zone| !after.zones.contains(zone))
        .collect();
    dependants.extend(
        resources::relying_on_inventory(tx, lost_zones)
            .await?
            .into_iter()
            .map(|stored| stored.resource),
    );
    Ok(dependants)
}

async fn outages(
    tx: &Tx,
    before: &Inventory,
    after: &Inventory,
    dependants: &[Resource],
) -> Result<Vec<Outage>> {
    // A trunk that is being moved has two placements.
    let mut placements = BTreeMap::<_, Vec<_>>::new();
    for resource in dependants {
        if let Some(placement) = resource
            .spec
            .trunk()
            .and_then(|trunk| trunk.placement.as_ref())
        {
            placements.entry(&resource.id).or_default().push(placement);
        }
    }
    let cause = |resource: &Resource| {
        let connection = resource.spec.connection()?;
        placements
            .get(&connection.trunk.0)?
            .iter()
            .find_map(|placement| after.outage(before, connection, placement))
    };
    let affected: BTreeMap<_, _> = dependants
        .iter()
        .filter_map(|resource| Some((&resource.id, (resource, cause(resource)?))))
        .collect();
    let folders: Vec<_> = affected
        .values()
        .map(|(resource, _)| &resource.folder_id)
        .collect();
    let folder_names = overview::folder_names(tx, Some(folders)).await?;
    let outage = |(resource, cause): (&Resource, String)| Outage {
        connection: resource.clone(),
        folder_name: folder_names
            .get(resource.folder_id.as_str())
            .cloned()
            .unwrap_or_default(),
        cause,
    };
    Ok(affected.into_values().map(outage).collect())
}

/// Marks each port that stops being a partner's joint as cabled, on clusters with `confirm_unplug`.
/// The port goes to the pool or to another partner, and the fibre may still be plugged in.
async fn mark_former_joints(tx: &Tx, before: &Inventory, after: &Inventory) -> Result<()> {
    for partner in &before.partners {
        let ports = partner
            .joints
            .iter()
            .flat_map(|joint| joint.all_ports().iter().map(|port| (&joint.device, port)));
        let former = ports.filter(|(device, port)| {
            let remains = after.device(device).is_some_and(|(cluster, device)| {
                cluster.confirm_unplug && device.port(port).is_some()
            });
            remains
                && after
                    .joint(device, port)
                    .is_none_or(|(owner, _)| owner.id != partner.id)
        });
        let ports: Vec<_> = former
            .map(|(device, port)| port_name(device, port))
            .collect();
        if !ports.is_empty() {
            port_marks::set(
                tx,
                ports,
                PortMark::Cabled,
                &format!("Given up by partner {}.", partner.id),
            )
            .await?;
        }
    }
    Ok(())
}

/// Publishes a version on each cluster whose devices need new config, and returns those clusters.
async fn republish(
    tx: &Tx,
    states: Vec<ClusterState>,
    before: &Inventory,
    after: &Inventory,
) -> Result<Vec<ClusterId>> {
    let mut republished = Vec::new();
    for mut state in states {
        let old = before
            .cluster(&state.id)
            .map(|cluster| before.topology(cluster));
        let new = after
            .cluster(&state.id)
            .map(|cluster| after.topology(cluster));
        let gone = |device: &DeviceName| {
            new.as_ref()
                .is_none_or(|topology| topology.device(device).is_none())
        };
        for device in state.notes.absent.clone().into_keys() {
            if gone(&device) {
                absence::forget(tx, &mut state, &device).await?;
            }
        }
        if state.notes.surveys.keys().any(gone) {
            state.notes.surveys.retain(|device, _| !gone(device));
            clusters::save(tx, &state).await?;
        }
        let is_unchanged = |new: &Topology| old.as_ref().is_some_and(|old| old.deploys_like(new));
        if new.as_ref().is_some_and(|new| !is_unchanged(new)) {
            state.forget_failures();
            clusters::save(tx, &state).await?;
            versions::publish_empty(tx, &state.id).await?;
            republished.push(state.id);
        }
    }
    Ok(republished)
}

/// Refuses an edit that removes something that a resource, a taken pool value, a joint's sold
/// capacity or an unfinished operation still needs.
async fn require_unused(
    tx: &Tx,
    before: &Inventory,
    after: &Inventory,
    dependants: &[Resource],
) -> Result<()> {
    let mut faults = Faults::default();
    for resource in dependants {
        after.check_keeps_dependencies(before, resource, &mut faults);
    }
    after.check_keeps_support(before, dependants, &mut faults);
    check_pool_values(tx, after, &mut faults).await?;
    check_joint_capacity(tx, after, &mut faults).await?;
    check_new_joint_members(tx, before, after, &mut faults).await?;
    partners::check_edit(tx, before, after, &mut faults).await?;
    check_removed_clusters(tx, before, after, &mut faults).await?;
    Ok(faults.into_result()?)
}

/// Adds a fault for each Busy or Limbo value that the new inventory does not offer. A Limbo value
/// may go if only devices hold it, and the edit removes them all.
async fn check_pool_values(tx: &Tx, after: &Inventory, faults: &mut Faults) -> Result<()> {
    let mut offered: BTreeMap<Pool, HashSet<String>> = BTreeMap::new();
    for taken in pools::all(tx).await? {
        let pool = &taken.value.pool;
        let leaves_with_devices = taken.state == PoolState::Limbo
            && taken.operation.is_none()
            && taken
                .devices
                .iter()
                .all(|device| after.device(device).is_none());
        if pool.kind == PoolKind::TenantVlan || leaves_with_devices {
            continue;
        }
        let values = offered
            .entry(pool.clone())
            .or_insert_with(|| pool.values(after).collect());
        if !values.contains(&taken.value.value) {
            let description = format!(
                "The {} is {} for {}. Keep it until it is Free.",
                taken.value, taken.state, taken.resource
            );
            let kind = pool.kind.as_str().to_lowercase();
            let field = format!("{kind}[{}][{}]", pool.scope, taken.value.value);
            faults.add(field, Reason::ResourceInUse, description);
        }
    }
    Ok(())
}

/// Adds a fault for each port that would join a partner's live LAG although it is marked or hand-built.
async fn check_new_joint_members(
    tx: &Tx,
    before: &Inventory,
    after: &Inventory,
    faults: &mut Faults,
) -> Result<()> {
    let sold = offers::committed_capacity(tx).await?;
    for (_, joint) in after.joints() {
        let is_live = sold.get(&Measure::JointMbps.on(joint.name())) > Some(&0);
        let Some((cluster, _)) = after.device(&joint.device).filter(|_| is_live) else {
            continue;
        };
        let is_new = |port: &&_| before.joint(&joint.device, port).is_none();
        for port in joint.all_ports().iter().filter(is_new) {
            let port = PoolValue::port(&cluster.id, &joint.device, port);
            if let Some(why) = pins::why_unusable(tx, &port, &OrganizationId::operator()).await? {
                faults.add(
                    format!("joints[{}]", joint.name()),
                    Reason::ResourceInUse,
                    why,
                );
            }
        }
    }
    Ok(())
}

/// Adds a fault for each joint whose new limit is below the capacity that is sold or on offer.
async fn check_joint_capacity(tx: &Tx, after: &Inventory, faults: &mut Faults) -> Result<()> {
    for (meter, sold) in offers::committed_capacity(tx).await? {
        let limit = after.joint_limit(&meter.scope).unwrap_or(0);
        if sold > limit {
            let description = format!(
                "{sold} Mbit/s are sold or offered on this joint, which would allow {limit}. Keep its speed and ratio."
            );
            let field = format!("joints[{}]", meter.scope);
            faults.add(field, Reason::ResourceInUse, description);
        }
    }
    Ok(())
}

/// Adds a fault for each removed cluster on which an unfinished operation has published.
async fn check_removed_clusters(
    tx: &Tx,
    before: &Inventory,
    after: &Inventory,
    faults: &mut Faults,
) -> Result<()> {
    for cluster in before.clusters() {
        if after.cluster(&cluster.id).is_none()
            && let Some(operation) = versions::any_unfinished(tx, &cluster.id).await?
        {
            let description = format!(
                "Operation {operation} has published on this cluster. Wait until it is done."
            );
            let field = format!("clusters[{}]", cluster.id);
            faults.add(field, Reason::ResourceInUse, description);
        }
    }
    Ok(())
}
