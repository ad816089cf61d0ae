//! The `schedule_port` step, which gives a new trunk its ports, and a partner trunk its share of
//! the joint. It also takes a pinned service VLAN, because `trunk.update` has no later step that
//! could.

use serde_json::json;
use trunkline_domain::{
    Reason, Refusal,
    id::DeviceName,
    inventory::Inventory,
    paths,
    placement::{self, Candidate},
    pool::{Pool, PoolKind, PoolValue, PortMark},
    quota::{Measure, Usage},
    resource::{Change, Joint, Placement, Resource, Spec, Trunk},
};
use trunkline_entities::{
    Db, Error, Result,
    clusters::{self, ClusterState},
    resources::{drains, offers, pools, port_marks, quotas, relations},
};

use super::{
    allocate::require_options_supported, allocator::require_in_service, diversity,
    free_unpublished, lock_both_clusters, pins,
};
use crate::engine::Step;

pub async fn schedule_port(step: &mut Step, change: &mut Change) -> Result<()> {
    lock_both_clusters(step, change).await?;
    if let Some(next) = newly_held_ports(change) {
        take_place(step, change, &next).await?;
        require_diverse(step, change, &next).await?;
        step.output(json!({"clusterId": next.cluster, "device": next.device, "ports": next.ports}));
        return Ok(());
    }
    let resource = change.resource().clone();
    let pinned = change.pinned();
    let old = change
        .before()
        .and_then(|before| before.spec.trunk()?.placement.clone());
    let Some(Spec::Trunk(trunk)) = change.spec_mut() else {
        return Err(Error::internal("only a trunk has ports"));
    };
    let placement = match trunk.placement.clone() {
        Some(mut placement) if trunk.missing_port_count() > 0 => {
            let cluster_states = clusters::lock_many(&step.tx, [&placement.cluster]).await?;
            let inventory = step.store.require_inventory(&step.tx).await?;
            let candidate = candidates(&step.tx, &inventory, &cluster_states, trunk, &resource)
                .await?
                .pop();
            let candidate = candidate
                .ok_or_else(|| Refusal::not_found("cluster", placement.cluster.as_str()))?;
            placement
                .ports
                .extend(candidate.choose_missing_ports(trunk, &inventory)?);
            trunk.placement.insert(placement).clone()
        }
        Some(placement) => placement,
        None => {
            let placement = place(step, trunk, &resource).await?;
            trunk.placement.insert(placement).clone()
        }
    };
    if !pinned.is_empty() || old.as_ref() != Some(&placement) {
        take_place(step, change, &placement).await?;
    }
    require_diverse(step, change, &placement).await?;
    reserve_share(step, change, &placement).await?;
    step.output(json!({"clusterId": placement.cluster, "device": placement.device, "ports": placement.ports}));
    Ok(())
}

/// Undoes `schedule_port`.
pub async fn free_port(step: &mut Step, change: &mut Change) -> Result<()> {
    quotas::release(&step.tx, &joint_share(change)).await?;
    if let Some(offer) = change.accepted_offer() {
        offers::set_placed(&step.tx, offer, false).await?;
    }
    free_unpublished(step, change, &[PoolKind::Port, PoolKind::ServiceVlan]).await?;
    // The next rollback step may lock the quota's row, which comes before the joint's row in the
    // lock order.
    step.commit_after();
    Ok(())
}

/// Returns the place that the change makes a trunk hold for a later cut-over.
fn newly_held_ports(change: &Change) -> Option<Placement> {
    let old = change.before()?.spec.trunk()?;
    let next = change.after()?.spec.trunk()?.relocation.as_ref()?;
    old.relocation.is_none().then(|| next.placement.clone())
}

/// Takes the values that the trunk gains at a place, unless the place cannot carry the trunk.
async fn take_place(step: &Step, change: &Change, placement: &Placement) -> Result<()> {
    let cluster_state = clusters::lock(&step.tx, &placement.cluster).await?;
    let cluster_state =
        cluster_state.ok_or_else(|| Refusal::not_found("cluster", placement.cluster.as_str()))?;
    let inventory = step.store.inventory_of(&step.tx, &cluster_state).await?;
    require_in_service(&inventory, &cluster_state, placement)?;
    let old = change
        .before()
        .and_then(|before| before.spec.trunk()?.placement.as_ref());
    if old.is_some_and(|old| old.device != placement.device) {
        require_connections_supported(
            step,
            &inventory,
            &cluster_state,
            change.resource(),
            placement,
        )
        .await?;
    }
    // `change.pinned()` includes the ports that were just chosen, so they are taken here too.
    pins::take(&step.tx, &inventory, change, &change.pinned()).await
}

/// Refuses to move a trunk behind an edge that cannot carry out its connections' options.
async fn require_connections_supported(
    step: &Step,
    inventory: &Inventory,
    cluster_state: &ClusterState,
    trunk: &Resource,
    placement: &Placement,
) -> Result<()> {
    for stored in relations::neighbours(&step.tx, std::slice::from_ref(&trunk.id)).await? {
        let resource = stored.resource;
        if let Some(connection) = resource.spec.connection()
            && let Err(refusal) =
                require_options_supported(inventory, cluster_state, placement, connection)
        {
            let message = format!("The {resource} would not work there. {}", refusal.message);
            return Err(Refusal::new(refusal.reason, message).into());
        }
    }
    Ok(())
}

/// Refuses a place that staff chose, or a group that the trunk joins, if the group would then share a
/// device.
async fn require_diverse(step: &Step, change: &Change, placement: &Placement) -> Result<()> {
    let trunk = change.resource();
    if trunk.spec.diversity_group().is_none() {
        return Ok(());
    }
    clusters::lock(&step.tx, &placement.cluster).await?;
    let inventory = step.store.require_inventory(&step.tx).await?;
    let others = diversity::possible_members(&step.tx, trunk).await?;
    Ok(paths::require_diverse(&inventory, trunk, &others)?)
}

/// Chooses a switch and ports for a new trunk. It locks every cluster of the PoP, so that a port
/// that it sees as free stays free.
async fn place(step: &Step, trunk: &Trunk, resource: &Resource) -> Result<Placement> {
    let tx = &step.tx;
    let inventory = step.store.require_inventory(tx).await?;
    let ids: Vec<_> = inventory
        .pop(&trunk.pop)
        .iter()
        .flat_map(|pop| &pop.clusters)
        .map(|cluster| cluster.id.clone())
        .collect();
    let cluster_states = clusters::lock_many(tx, &ids).await?;
    let inventory = step.store.require_inventory(tx).await?;
    let candidates = candidates(tx, &inventory, &cluster_states, trunk, resource).await?;
    let sold = match trunk.joint {
        Joint::Partner { .. } => offers::committed_capacity(tx).await?,
        _ => Usage::new(),
    };
    Ok(placement::place(trunk, &inventory, &candidates, &sold)?)
}

/// Describes, for placement, each of the given clusters that is in the trunk's PoP.
pub async fn candidates<'a>(
    db: &impl Db,
    inventory: &'a Inventory,
    cluster_states: &[ClusterState],
    trunk: &Trunk,
    resource: &Resource,
) -> Result<Vec<Candidate<'a>>> {
    let organization = &resource.organization_id;
    let others = diversity::possible_members(db, resource).await?;
    let devices_of_group = paths::devices_of_group(inventory, resource, &others);
    let drains = drains::drained_sites(db).await?;
    let mut candidates = Vec::new();
    for cluster_state in cluster_states {
        let in_pop = inventory.pop(&trunk.pop).and_then(|pop| {
            pop.clusters
                .iter()
                .find(|cluster| cluster.id == cluster_state.id)
        });
        let Some(cluster) = in_pop else { continue };
        let ports = Pool::of_cluster(PoolKind::Port, &cluster_state.id);
        let vlans = Pool::of_cluster(PoolKind::ServiceVlan, &cluster_state.id);
        let taken = pools::in_pool(db, &ports)
            .await?
            .into_iter()
            .chain(pools::in_pool(db, &vlans).await?);
        // Read the marks after the pool. A port is marked in the commit that frees it, so one of
        // the two reads sees that it is unavailable.
        let mut marks = port_marks::all(db).await?;
        marks.retain(|marked| marked.is_on(cluster) && marked.bars(organization));
        let cabled_ports = marks
            .iter()
            .filter(|marked| marked.mark == PortMark::Cabled)
            .count();
        let marked = marks.into_iter().map(|marked| ports.value(marked.port));
        let is_drained = |name: &DeviceName| {
            drains.iter().any(|site| {
                site.cluster == cluster.id
                    && (site.devices.is_empty() || site.devices.contains(name))
            })
        };
        let hand_built = cluster_state.hand_built();
        let hand_built_ports = hand_built.keys().filter(|held| held.pool == ports).count();
        let unavailable = taken.map(|taken| taken.value).chain(marked);
        let unsafe_devices = cluster_state.unsafe_devices();
        candidates.push(Candidate {
            cluster,
            taken: unavailable.chain(hand_built.into_keys()).collect(),
            cabled_ports,
            hand_built_ports,
            out_of_service: &cluster_state.skipped() | &unsafe_devices,
            has_unsafe_devices: !unsafe_devices.is_empty(),
            avoided: cluster
                .devices
                .iter()
                .map(|device| device.name.clone())
                .filter(is_drained)
                .chain(cluster_state.unreachable())
                .collect(),
            devices_of_group: devices_of_group
                .iter()
                .map(|(device, _)| device.clone())
                .collect(),
            sibling_trunks: pools::trunks_on(db, &cluster_state.id, organization).await?,
        });
    }
    Ok(candidates)
}

/// Reserves the capacity that a partner trunk gains on its joint.
async fn reserve_share(step: &Step, change: &Change, placement: &Placement) -> Result<()> {
    let Some((meter, amount)) = joint_share(change).pop_first() else {
        return Ok(());
    };
    // The lock keeps an inventory edit from changing the joint's limit.
    clusters::lock(&step.tx, &placement.cluster).await?;
    let inventory = step.store.require_inventory(&step.tx).await?;
    let joint = placement
        .ports
        .first()
        .and_then(|port| inventory.joint(&placement.device, port));
    let (_, joint) =
        joint.ok_or_else(|| Refusal::new(Reason::NoFreePort, "The partner's joint is gone."))?;
    let arriving = change
        .before()
        .and_then(|before| before.spec.trunk()?.placement.as_ref())
        != Some(placement);
    let organization = &change.resource().organization_id;
    for port in joint.all_ports().iter().filter(|_| arriving) {
        let port = PoolValue::port(&placement.cluster, &joint.device, port);
        if let Some(message) = pins::why_unusable(&step.tx, &port, organization).await? {
            return Err(Refusal::new(Reason::PinTaken, message).into());
        }
    }
    quotas::reserve(&step.tx, &meter, amount).await?;
    if let Some(offer) = change.accepted_offer() {
        offers::set_placed(&step.tx, offer, true).await?;
    }
    let used = offers::committed_capacity(&step.tx).await?[&meter];
    if used > inventory.joint_mbps(joint).0.into() {
        return Err(placement::joint_full_refusal(&inventory, joint, used - amount, amount).into());
    }
    Ok(())
}

/// Returns the capacity that the change gains on a partner's joint.
fn joint_share(change: &Change) -> Usage {
    change
        .gained()
        .usage
        .into_iter()
        .filter(|(meter, _)| meter.measure == Measure::JointMbps)
        .collect()
}
