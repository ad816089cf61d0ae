//! Replaces the inventory, unless that would take away something that is in use, or hurt a customer unasked.

use std::collections::{BTreeMap, HashSet};

use trunkline_domain::{
    Faults, Reason, Refusal,
    id::{ClusterId, Subject},
    inventory::{Difference, Inventory},
    listed,
    pool::{Pool, PoolKind, PoolState, PortMark, port_name},
    quota::Measure,
    resource::{Change, Resource},
};
use trunkline_entities::{
    Error, Result, Tx,
    accounts::audit::{self, Event},
    clusters::{self, ClusterState, inventory, versions},
    operations,
    reports::overview,
    resources::{self, pools, port_marks, quotas},
};

use crate::engine::{Engine, signals::Topic};

/// Who edits, and what they have agreed to.
#[derive(Clone, Copy)]
pub struct EditOptions<'a> {
    pub by: &'a Subject,
    pub validate_only: bool,
    pub accept_outage: bool,
    /// Set if the edit comes from a file that may be cut off, so that it may remove nothing.
    pub refuse_removal: bool,
}

pub struct Edited {
    pub differences: Vec<Difference>,
    /// The paths of all that the inventory no longer has.
    pub removed: Vec<String>,
    pub outages: Vec<Outage>,
    /// The clusters whose devices get new config.
    pub republished: Vec<ClusterId>,
}

/// A connection that an edit interrupts, or withdraws prefixes from.
pub struct Outage {
    pub connection: Resource,
    /// As `organization/folder`.
    pub folder_name: String,
    pub cause: String,
}

/// Edits the stored inventory.
#[derive(Clone)]
pub struct InventoryEditor {
    pub(super) engine: Engine,
}

impl InventoryEditor {
    /// `edit` gets the current inventory, under a lock that keeps out other edits and new orders.
    pub async fn edit(
        &self,
        options: EditOptions<'_>,
        edit: impl FnOnce(Option<&Inventory>) -> Result<Inventory> + Send,
    ) -> Result<Edited> {
        let tx = self.engine.store.begin().await?;
        let before = self.engine.store.lock_inventory(&tx).await?;
        let after = edit(before.as_deref())?;
        self.replace_inventory(tx, before.as_deref(), &after, options)
            .await
    }

    /// Makes the changes that an agent's file has had since its last push, and keeps those made through the API.
    /// With `mirror` the devices have the file already, so it replaces the inventory whole.
    pub async fn push(&self, by: &Subject, file: &Inventory, mirror: bool) -> Result<Edited> {
        let tx = self.engine.store.begin().await?;
        let before = self.engine.store.lock_inventory(&tx).await?;
        let mut conflicts = Faults::default();
        let after = match before.as_deref().filter(|_| !mirror) {
            None => file.clone(),
            // At a first push nothing tells which side is the newer, so the file counts as unchanged.
            Some(live) => live.merged(
                inventory::last_pushed(&tx).await?.as_ref().unwrap_or(file),
                file,
                &mut conflicts,
            )?,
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
        before: Option<&Inventory>,
        after: &Inventory,
        options: EditOptions<'_>,
    ) -> Result<Edited> {
        let differences = check_and_compare(before.cloned(), after.clone()).await?;
        let removed = differences.iter().flat_map(Difference::removed).collect();
        let mut edited = Edited {
            differences,
            removed,
            outages: Vec::new(),
            republished: Vec::new(),
        };
        if before != Some(after) {
            let heads = clusters::lock_all(&tx).await?;
            if let Some(before) = before {
                let users = users(&tx, before, after).await?;
                require_unused(&tx, before, after, &users).await?;
                edited.outages = outages(&tx, before, after, &users).await?;
                edited.require_accepted(options)?;
                mark_former_joints(&tx, before, after).await?;
                edited.republished = republish(&tx, heads, before, after).await?;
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
            edited
                .republished
                .iter()
                .for_each(|cluster| self.engine.signal(Topic::cluster(cluster)));
        }
        Ok(edited)
    }
}

impl Edited {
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
            let hit = by_cause
                .iter()
                .map(|(cause, hit)| format!("This cuts off {}, since {cause}. ", listed(hit)));
            let mut description: String = hit.collect();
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

/// With thousands of ports this would hold up an async thread. It does not wait among other heavy work, since every order
/// waits for the edit's lock meanwhile.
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

/// Every resource that the edit may concern, as it is and as an unfinished operation will leave it.
async fn users(tx: &Tx, before: &Inventory, after: &Inventory) -> Result<Vec<Resource>> {
    // Operations first: one that finishes between the two reads is then seen in the second.
    let unfinished = operations::unfinished(tx).await?.into_iter();
    let becoming = unfinished.filter_map(|operation| {
        serde_json::from_value::<Change>(operation.state)
            .ok()?
            .after()
            .cloned()
    });
    let mut users: Vec<Resource> = becoming.collect();
    let lost_zones = before
        .zones
        .iter()
        .filter(|zone| !after.zones.contains(zone))
        .collect();
    users.extend(
        resources::relying_on_inventory(tx, lost_zones)
            .await?
            .into_iter()
            .map(|stored| stored.resource),
    );
    Ok(users)
}

async fn outages(
    tx: &Tx,
    before: &Inventory,
    after: &Inventory,
    users: &[Resource],
) -> Result<Vec<Outage>> {
    // A trunk that is being moved has two places.
    let mut placements = BTreeMap::<_, Vec<_>>::new();
    for user in users {
        if let Some(placement) = user.spec.trunk().and_then(|trunk| trunk.placement.as_ref()) {
            placements.entry(&user.id).or_default().push(placement);
        }
    }
    let cause = |user: &Resource| {
        let connection = user.spec.connection()?;
        placements
            .get(&connection.trunk.0)?
            .iter()
            .find_map(|placement| after.outage(before, connection, placement))
    };
    let hit: BTreeMap<_, _> = users
        .iter()
        .filter_map(|user| Some((&user.id, (user, cause(user)?))))
        .collect();
    let folders: Vec<_> = hit.values().map(|(user, _)| &user.folder_id).collect();
    let folder_names = overview::folder_names(tx, Some(folders)).await?;
    let outage = |(user, cause): (&Resource, String)| Outage {
        connection: user.clone(),
        folder_name: folder_names
            .get(user.folder_id.as_str())
            .cloned()
            .unwrap_or_default(),
        cause,
    };
    Ok(hit.into_values().map(outage).collect())
}

/// A port that stops being a partner's joint goes to the pool or to another partner, perhaps with the fibre still in it.
async fn mark_former_joints(tx: &Tx, before: &Inventory, after: &Inventory) -> Result<()> {
    for partner in &before.partners {
        let former = partner.joints.iter().filter(|joint| {
            let home = after.device(&joint.device);
            let remains = home.is_some_and(|(cluster, it)| {
                cluster.confirm_unplug && it.port(&joint.port).is_some()
            });
            remains
                && after
                    .joint(&joint.device, &joint.port)
                    .is_none_or(|(owner, _)| owner.id != partner.id)
        });
        let ports: Vec<_> = former
            .map(|joint| port_name(&joint.device, &joint.port))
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
    heads: Vec<ClusterState>,
    before: &Inventory,
    after: &Inventory,
) -> Result<Vec<ClusterId>> {
    let mut republished = Vec::new();
    for mut head in heads {
        let [old, new] =
            [before, after].map(|inventory| Some(inventory.topology(inventory.cluster(&head.id)?)));
        let gone = |device: &trunkline_domain::id::DeviceName| {
            new.as_ref()
                .is_none_or(|topology| topology.device(device).is_none())
        };
        for device in head.notes.absent.clone().into_keys() {
            if gone(&device) {
                crate::rollout::absence::end(tx, &mut head, &device).await?;
            }
        }
        if new.is_some() && new != old {
            head.start_afresh();
            clusters::save(tx, &head).await?;
            versions::publish(tx, &head.id, None, &[]).await?;
            republished.push(head.id);
        }
    }
    Ok(republished)
}

async fn require_unused(
    tx: &Tx,
    before: &Inventory,
    after: &Inventory,
    users: &[Resource],
) -> Result<()> {
    let mut faults = Faults::default();
    users
        .iter()
        .for_each(|user| after.check_keeps(before, user, &mut faults));

    let mut offered: BTreeMap<Pool, HashSet<String>> = BTreeMap::new();
    for taken in pools::all(tx)
        .await?
        .into_iter()
        .filter(|taken| taken.value.pool.kind != PoolKind::TenantVlan)
    {
        let pool = &taken.value.pool;
        let leaves_with_devices = taken.state == PoolState::Limbo
            && taken.operation.is_none()
            && taken
                .devices
                .iter()
                .all(|device| after.device(device).is_none());
        if !leaves_with_devices
            && !offered
                .entry(pool.clone())
                .or_insert_with(|| pool.values(after).collect())
                .contains(&taken.value.value)
        {
            let description = format!(
                "The {} is {} for {}. Keep it until it is Free.",
                taken.value, taken.state, taken.resource
            );
            faults.add(
                format!(
                    "{}[{}][{}]",
                    pool.kind.as_str().to_lowercase(),
                    pool.scope,
                    taken.value.value
                ),
                Reason::ResourceInUse,
                description,
            );
        }
    }
    for (meter, sold) in quotas::all(tx)
        .await?
        .into_iter()
        .filter(|(meter, _)| meter.measure == Measure::JointMbps)
    {
        if let Some(limit) = after
            .joint_limit(&meter.scope)
            .filter(|limit| sold > *limit)
        {
            let description = format!(
                "{sold} Mbit/s are sold on this joint, which would allow {limit}. Keep its speed and ratio."
            );
            faults.add(
                format!("joints[{}]", meter.scope),
                Reason::ResourceInUse,
                description,
            );
        }
    }
    for cluster in before
        .clusters()
        .filter(|cluster| after.cluster(&cluster.id).is_none())
    {
        if let Some(operation) = versions::any_unfinished(tx, &cluster.id).await? {
            let description = format!(
                "Operation {operation} has published on this cluster. Wait until it is done."
            );
            faults.add(
                format!("clusters[{}]", cluster.id),
                Reason::ResourceInUse,
                description,
            );
        }
    }
    Ok(faults.into_result()?)
}
