//! `schedule_port`: gives a new trunk its ports, and a partner trunk its share of the joint. A pinned service VLAN
//! is taken here too, since an update has no later step that could.

use serde_json::json;
use trunkline_domain::{
    Reason, Refusal,
    id::{DeviceName, OrganizationId},
    inventory::Inventory,
    placement::{self, Candidate},
    pool::{Pool, PoolKind, PoolValue, PortMark, port_name},
    quota::{Measure, Usage},
    resource::{Change, Placement, Spec, Trunk},
};
use trunkline_entities::{
    Db, Error, Result,
    clusters::{self, ClusterState},
    resources::{drains, pools, port_marks, quotas},
};

use super::{allocate::require_in_service, lock_both_clusters, pins, put_back};
use crate::engine::Step;

pub async fn schedule_port(step: &mut Step, change: &mut Change) -> Result<()> {
    lock_both_clusters(step, change).await?;
    let organization = change.resource().organization_id.clone();
    let pinned = change.pinned();
    let old = change
        .before()
        .and_then(|before| before.spec.trunk()?.placement.clone());
    let Some(Spec::Trunk(trunk)) = change.spec_mut() else {
        return Err(Error::internal("only a trunk has ports"));
    };
    let placement = match trunk.placement.clone() {
        Some(mut placement) if trunk.ports_lacking() > 0 => {
            let heads = clusters::lock_many(&step.tx, [&placement.cluster]).await?;
            let inventory = step.store.require_inventory(&step.tx).await?;
            let home = candidates(&step.tx, &inventory, &heads, trunk, &organization)
                .await?
                .pop();
            let home =
                home.ok_or_else(|| Refusal::not_found("cluster", placement.cluster.as_str()))?;
            placement.ports.extend(home.complete(trunk, &inventory)?);
            trunk.placement.insert(placement).clone()
        }
        Some(placement) => placement,
        None => trunk
            .placement
            .insert(place(step, trunk, &organization).await?)
            .clone(),
    };
    if !pinned.is_empty() || old.as_ref() != Some(&placement) {
        let head = clusters::lock(&step.tx, &placement.cluster).await?;
        let head = head.ok_or_else(|| Refusal::not_found("cluster", placement.cluster.as_str()))?;
        let inventory = step.store.inventory_of(&step.tx, &head).await?;
        require_in_service(&inventory, &head, &placement)?;
        // Ports that were just chosen go the same way as pinned ones.
        pins::take(&step.tx, &inventory, change, &change.pinned()).await?;
    }
    reserve_share(step, change, &placement).await?;
    step.output(json!({"clusterId": placement.cluster, "device": placement.device, "ports": placement.ports}));
    Ok(())
}

pub async fn free_port(step: &mut Step, change: &mut Change) -> Result<()> {
    quotas::release(&step.tx, &share(change)).await?;
    put_back(step, change, &[PoolKind::Port, PoolKind::ServiceVlan]).await?;
    // The quota's row comes before the joint's in the lock order.
    step.commit_after();
    Ok(())
}

/// Locks every cluster of the PoP, so that what looks free stays free.
async fn place(step: &Step, trunk: &Trunk, organization: &OrganizationId) -> Result<Placement> {
    let tx = &step.tx;
    let inventory = step.store.require_inventory(tx).await?;
    let ids: Vec<_> = inventory
        .pop(&trunk.pop)
        .iter()
        .flat_map(|pop| &pop.clusters)
        .map(|cluster| cluster.id.clone())
        .collect();
    let heads = clusters::lock_many(tx, &ids).await?;
    let inventory = step.store.require_inventory(tx).await?;
    let candidates = candidates(tx, &inventory, &heads, trunk, organization).await?;
    Ok(placement::place(
        trunk,
        &inventory,
        &candidates,
        &sold(tx, &inventory).await?,
    )?)
}

/// Those of these clusters that are in the trunk's PoP.
pub async fn candidates<'a>(
    db: &impl Db,
    inventory: &'a Inventory,
    heads: &[ClusterState],
    trunk: &Trunk,
    organization: &OrganizationId,
) -> Result<Vec<Candidate<'a>>> {
    let drains = drains::drained_sites(db).await?;
    let mut candidates = Vec::new();
    for head in heads {
        let in_pop = inventory
            .pop(&trunk.pop)
            .and_then(|pop| pop.clusters.iter().find(|cluster| cluster.id == head.id));
        let Some(cluster) = in_pop else { continue };
        let [ports, vlans] =
            [PoolKind::Port, PoolKind::ServiceVlan].map(|kind| Pool::of_cluster(kind, &head.id));
        let taken = pools::in_pool(db, &ports)
            .await?
            .into_iter()
            .chain(pools::in_pool(db, &vlans).await?);
        // Read second: a port is marked in the commit that frees it, so one of the two reads sees it.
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
        candidates.push(Candidate {
            cluster,
            taken: taken.map(|taken| taken.value).chain(marked).collect(),
            cabled_ports,
            out_of_service: head.skipped(),
            drained: cluster
                .devices
                .iter()
                .map(|device| device.name.clone())
                .filter(is_drained)
                .collect(),
            sibling_trunks: pools::trunks_on(db, &head.id, organization).await?,
        });
    }
    Ok(candidates)
}

/// The capacity in use on partners' joints.
pub async fn sold(db: &impl Db, inventory: &Inventory) -> Result<Usage> {
    let joints = inventory
        .partners
        .iter()
        .flat_map(|partner| &partner.joints);
    quotas::of_scopes(
        db,
        joints
            .map(|joint| port_name(&joint.device, &joint.port))
            .collect::<Vec<_>>(),
    )
    .await
}

async fn reserve_share(step: &Step, change: &Change, placement: &Placement) -> Result<()> {
    let Some((meter, amount)) = share(change).pop_first() else {
        return Ok(());
    };
    // The lock keeps the joint's limit as it is.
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
    let port = PoolValue::port(&placement.cluster, &joint.device, &joint.port);
    if arriving
        && let Some(message) =
            pins::unusable(&step.tx, &port, &change.resource().organization_id).await?
    {
        return Err(Refusal::new(Reason::PinTaken, message).into());
    }
    let used = quotas::reserve(&step.tx, &meter, amount).await?;
    if used > inventory.joint_mbps(joint).0.into() {
        return Err(placement::joint_is_full(&inventory, joint, used - amount, amount).into());
    }
    Ok(())
}

fn share(change: &Change) -> Usage {
    change
        .gained()
        .usage
        .into_iter()
        .filter(|(meter, _)| meter.measure == Measure::JointMbps)
        .collect()
}
