//! `schedule_port`: gives a new trunk its ports, and a partner trunk its share of the joint. A pinned service VLAN
//! is taken here too, since an update has no later step that could.

use serde_json::json;
use trunkline_domain::{
    Reason, Refusal,
    id::OrganizationId,
    placement::{self, Candidate},
    pool::{Pool, PoolKind, port_name},
    quota::{Measure, Usage},
    resource::{Change, Placement, Spec, Trunk},
};
use trunkline_entities::{Error, Result, clusters, pools, quotas};

use super::{allocate::require_in_service, pins, put_back};
use crate::engine::Step;

pub async fn schedule_port(step: &mut Step, change: &mut Change) -> Result<()> {
    let (organization, pinned) = (change.resource().organization_id.clone(), change.pinned());
    let old = change.before().and_then(|before| before.spec.trunk()?.placement.clone());
    let Some(Spec::Trunk(trunk)) = change.spec_mut() else { return Err(Error::internal("only a trunk has ports")) };
    let placement = match trunk.placement.clone() {
        Some(placement) => placement,
        None => trunk.placement.insert(place(step, trunk, &organization).await?).clone(),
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
    let ids: Vec<_> =
        inventory.pop(&trunk.pop).iter().flat_map(|pop| &pop.clusters).map(|cluster| cluster.id.clone()).collect();
    let heads = clusters::lock_many(tx, &ids).await?;
    let inventory = step.store.require_inventory(tx).await?;

    let mut candidates = Vec::new();
    for head in &heads {
        let in_pop =
            inventory.pop(&trunk.pop).and_then(|pop| pop.clusters.iter().find(|cluster| cluster.id == head.id));
        let Some(cluster) = in_pop else { continue };
        let [ports, vlans] = [PoolKind::Port, PoolKind::ServiceVlan].map(|kind| Pool::of_cluster(kind, &head.id));
        let (ports, service_vlans) = (pools::in_pool(tx, &ports).await?, pools::in_pool(tx, &vlans).await?);
        candidates.push(Candidate {
            cluster,
            taken: ports.into_iter().chain(service_vlans).map(|taken| taken.value).collect(),
            out_of_service: head.out_of_service(),
            sibling_trunks: pools::trunks_on(tx, &head.id, organization).await?,
        });
    }
    let joints = inventory.partners.iter().flat_map(|partner| &partner.joints);
    let joints: Vec<_> = joints.map(|joint| port_name(&joint.device, &joint.port)).collect();
    Ok(placement::place(trunk, &inventory, &candidates, &quotas::of_scopes(tx, joints).await?)?)
}

async fn reserve_share(step: &Step, change: &Change, placement: &Placement) -> Result<()> {
    let Some((meter, amount)) = share(change).pop_first() else { return Ok(()) };
    // The lock keeps the joint's limit as it is.
    clusters::lock(&step.tx, &placement.cluster).await?;
    let inventory = step.store.require_inventory(&step.tx).await?;
    let joint = placement.ports.first().and_then(|port| inventory.joint(&placement.device, port));
    let (_, joint) = joint.ok_or_else(|| Refusal::new(Reason::NoFreePort, "The partner's joint is gone."))?;
    let used = quotas::reserve(&step.tx, &meter, amount).await?;
    if used > inventory.joint_mbps(joint).0.into() {
        return Err(placement::joint_is_full(&inventory, joint, used - amount, amount).into());
    }
    Ok(())
}

fn share(change: &Change) -> Usage {
    change.gained().usage.into_iter().filter(|(meter, _)| meter.measure == Measure::JointMbps).collect()
}
