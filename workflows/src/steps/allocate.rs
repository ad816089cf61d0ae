//! The `allocate_vlan` step, which takes the pool values that the new resource still lacks.

use trunkline_domain::{
    Faults, Refusal,
    inventory::Inventory,
    net::{Prefix, TenantTag, VlanId},
    peering::Addresses,
    pool::{Pool, PoolKind},
    resource::{Access, Change, Connection, Handoff, Placement, Spec},
};
use trunkline_entities::{Error, Result, clusters::ClusterState, resources};

use super::{allocator::Allocator, free_unpublished, lock_both_clusters, pins, values_as_json};
use crate::engine::{Batch, Step};

/// Allocates a trunk's service VLAN, and a hand-off VLAN for each connection that moves with the
/// trunk to another cluster.
pub async fn service_vlan(step: &mut Step, change: &mut Change) -> Result<()> {
    lock_both_clusters(step, change).await?;
    let owner = change.resource().id.clone();
    let Some(Spec::Trunk(trunk)) = change.spec_mut() else {
        return Err(Error::internal("not a trunk"));
    };
    let placement = &trunk
        .placement
        .clone()
        .ok_or_else(|| Error::internal("the trunk has no port"))?;
    let lock = async || {
        let allocator = Allocator::lock(&step.tx, &step.store, [&placement.cluster].into()).await?;
        allocator.require_in_service(placement)?;
        Result::<_>::Ok(allocator)
    };
    // `schedule_port` has already taken a pinned service VLAN, together with the ports.
    if trunk.service_vlan.is_none() {
        let pool = Pool::of_cluster(PoolKind::ServiceVlan, &placement.cluster);
        let vlans = lock().await?.take(&[(pool, owner)]).await?;
        trunk.service_vlan = Some(parse_vlan(&vlans[0])?);
    }
    if let Change::Rewire { connections, .. } = change
        && !connections.is_empty()
    {
        let pool = Pool::of_cluster(PoolKind::HandoffVlan, &placement.cluster);
        let followers = connections.iter().map(|it| it.resource().id.clone());
        let wanted = Vec::from_iter(followers.map(|id| (pool.clone(), id)));
        let vlans = lock().await?.take(&wanted).await?;
        for (follower, vlan) in connections.iter_mut().zip(vlans) {
            assign(connection_of(follower)?, placement, pool.kind, &vlan)?;
        }
    }
    step.output(serde_json::json!({"took": values_as_json(&change.values_gained())}));
    Ok(())
}

/// Allocates a connection's VLAN, its hand-off VLAN and, for a public connection, its addresses.
pub async fn connection_values(mut batch: Batch<'_, Change>) -> Result<()> {
    batch.members.retain(|(_, change)| {
        change.before().map(|before| &before.spec) != change.after().map(|after| &after.spec)
    });
    if batch.members.is_empty() {
        return Ok(());
    }
    let mut placements = Vec::new();
    for (step, change) in &mut batch.members {
        placements.push(placement_of(step, connection_of(change)?).await?);
    }
    // `compile_config` will lock a connection's old cluster too, and it may come first in the lock order.
    let old_clusters = (batch.members.iter())
        .filter_map(|(_, change)| change.before()?.spec.connection()?.handoff.as_ref())
        .map(|handoff| &handoff.cluster);
    let clusters = old_clusters
        .chain(placements.iter().map(|it| &it.cluster))
        .collect();
    let allocator = Allocator::lock(&batch.tx, &batch.store, clusters).await?;

    let mut wanted = Vec::new();
    for ((_, change), placement) in batch.members.iter_mut().zip(&placements) {
        if change.before().is_none() || change.moves_connection() {
            allocator.require_in_service(placement)?;
        }
        pins::take(&batch.tx, &allocator.inventory, change, &change.pinned()).await?;
        let owner = change.resource().id.clone();
        let pools = lacking(connection_of(change)?, placement);
        wanted.extend(pools.into_iter().map(|pool| (pool, owner.clone())));
    }
    let values = allocator.take(&wanted).await?;

    for ((step, change), placement) in batch.members.into_iter().zip(&placements) {
        for ((pool, owner), value) in wanted.iter().zip(&values) {
            if *owner == change.resource().id {
                assign(connection_of(change)?, placement, pool.kind, value)?;
            }
        }
        if let Access::Public(public) = &mut connection_of(change)?.access {
            public.nat_addresses.truncate(public.nat_count.into());
        }
        step.output(serde_json::json!({"took": values_as_json(&change.gained().values)}));
    }
    Ok(())
}

fn connection_of(change: &mut Change) -> Result<&mut Connection> {
    match change.spec_mut() {
        Some(Spec::Connection(connection)) => Ok(connection),
        _ => Err(Error::internal("not a connection")),
    }
}

async fn placement_of(step: &Step, connection: &Connection) -> Result<Placement> {
    let trunk = match step.related.get(&connection.trunk.0) {
        Some(trunk) => Some(trunk.clone()),
        None => (resources::get(&step.tx, &connection.trunk.0).await?).map(|it| it.resource),
    };
    let placement = trunk.and_then(|trunk| trunk.spec.trunk()?.placement.clone());
    placement.ok_or_else(|| Error::internal("the connection's trunk has no port"))
}

/// Returns a pool for each value that the connection still needs at this placement.
fn lacking(connection: &Connection, placement: &Placement) -> Vec<Pool> {
    let mut pools = Vec::new();
    if connection.vlan.is_none() {
        pools.push(Pool::tenant_vlans(&connection.trunk));
    }
    if connection.handoff.as_ref().map(|it| &it.cluster) != Some(&placement.cluster) {
        pools.push(Pool::of_cluster(PoolKind::HandoffVlan, &placement.cluster));
    }
    if let Access::Public(public) = &connection.access {
        if connection.addresses.is_none() {
            pools.push(Pool::public(PoolKind::PublicSubnet));
        }
        let missing = public.nat_addresses.len()..public.nat_count.into();
        pools.extend(missing.map(|_| Pool::public(PoolKind::NatAddress)));
    }
    pools
}

fn assign(
    connection: &mut Connection,
    placement: &Placement,
    kind: PoolKind,
    value: &str,
) -> Result<()> {
    match (kind, &mut connection.access) {
        (PoolKind::TenantVlan, _) => connection.vlan = Some(TenantTag::Vlan(parse_vlan(value)?)),
        (PoolKind::HandoffVlan, _) => {
            connection.handoff = Some(Handoff {
                cluster: placement.cluster.clone(),
                vlan: parse_vlan(value)?,
            })
        }
        (PoolKind::PublicSubnet, _) => {
            connection.addresses = Some(Addresses::allotted(value.parse()?))
        }
        (PoolKind::NatAddress, Access::Public(public)) => public
            .nat_addresses
            .push(value.parse::<Prefix>()?.net().addr()),
        _ => return Err(Error::internal(format!("this connection takes no {kind}"))),
    }
    Ok(())
}

/// Undoes the step. Ports are left to `schedule::free_port`.
pub async fn free(step: &mut Step, change: &mut Change) -> Result<()> {
    let kinds: Vec<_> = PoolKind::ALL
        .iter()
        .copied()
        .filter(|kind| *kind != PoolKind::Port)
        .collect();
    free_unpublished(step, change, &kinds).await
}

/// Refuses a placement whose edge cannot carry out one of the connection's options.
pub fn require_options_supported(
    inventory: &Inventory,
    cluster_state: &ClusterState,
    placement: &Placement,
    connection: &Connection,
) -> Result<(), Refusal> {
    let mut faults = Faults::default();
    if let Some(edge) = inventory.edge_of(&placement.device) {
        let survey = cluster_state.notes.surveys.get(&edge.name);
        connection.check_support(inventory, placement, survey, &mut faults);
    }
    faults.into_result()
}

fn parse_vlan(value: &str) -> Result<VlanId> {
    let number: i64 = value
        .parse()
        .map_err(|_| Error::internal("a VLAN is not a number"))?;
    Ok(number.try_into()?)
}
