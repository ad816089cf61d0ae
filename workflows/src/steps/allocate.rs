//! The `allocate_vlan` step, which takes the pool values that the new resource still lacks.

use std::sync::Arc;

use trunkline_domain::{
    Faults, Reason, Refusal,
    id::ResourceId,
    inventory::Inventory,
    net::{Prefix, TenantTag, VlanId},
    paths,
    peering::Addresses,
    pool::{Pool, PoolKind, PoolState},
    resource::{Access, Change, Connection, Handoff, Placement, Spec},
};
use trunkline_entities::{
    Error, Result, Tx,
    clusters::{self, ClusterState},
    resources::{self, pools},
};

use super::{free_unpublished, lock_both_clusters, pins, values_as_json};
use crate::engine::Step;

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
    // `schedule_port` has already taken a pinned service VLAN, together with the ports.
    if trunk.service_vlan.is_none() {
        let allocator = PoolAllocator::new(step, placement, &owner, true).await?;
        let pool = Pool::of_cluster(PoolKind::ServiceVlan, &placement.cluster);
        trunk.service_vlan = Some(allocator.vlan(pool).await?);
    }
    if let Change::Rewire { connections, .. } = change
        && !connections.is_empty()
    {
        let allocator = PoolAllocator::new(step, placement, &owner, true).await?;
        let followers: Vec<_> = connections
            .iter()
            .map(|follower| &follower.resource().id)
            .collect();
        let pool = Pool::of_cluster(PoolKind::HandoffVlan, &placement.cluster);
        let vlans = allocator.take_for(&followers, pool).await?;
        for (follower, vlan) in connections.iter_mut().zip(vlans) {
            let Some(Spec::Connection(connection)) = follower.spec_mut() else {
                continue;
            };
            connection.handoff = Some(Handoff {
                cluster: placement.cluster.clone(),
                vlan: parse_vlan(&vlan)?,
            });
        }
    }
    step.output(serde_json::json!({"took": values_as_json(&change.values_gained())}));
    Ok(())
}

/// Allocates a connection's VLAN, its hand-off VLAN and, for a public connection, its addresses.
pub async fn connection_values(step: &mut Step, change: &mut Change) -> Result<()> {
    if change.before().map(|before| &before.spec) == change.after().map(|after| &after.spec) {
        return Ok(());
    }
    let owner = change.resource().id.clone();
    let arriving = change.before().is_none() || change.moves_connection();
    let leaving = change
        .before()
        .and_then(|before| Some(before.spec.connection()?.handoff.as_ref()?.cluster.clone()));
    let connection = change
        .resource()
        .spec
        .connection()
        .ok_or_else(|| Error::internal("not a connection"))?;
    let trunk = resources::get(&step.tx, &connection.trunk.0).await?;
    let placement = trunk.and_then(|trunk| trunk.resource.spec.trunk()?.placement.clone());
    let placement =
        placement.ok_or_else(|| Error::internal("the connection's trunk has no port"))?;
    if let Some(leaving) = leaving.filter(|leaving| *leaving != placement.cluster) {
        // `compile_config` will lock the old cluster too, and it may come first in the lock order.
        clusters::lock_many(&step.tx, [&leaving, &placement.cluster]).await?;
    }
    let allocator = PoolAllocator::new(step, &placement, &owner, arriving).await?;
    let inventory = &allocator.inventory;
    pins::take(&step.tx, inventory, change, &change.pinned()).await?;

    let Some(Spec::Connection(connection)) = change.spec_mut() else {
        return Err(Error::internal("not a connection"));
    };
    if connection.vlan.is_none() {
        let vlan = allocator
            .vlan(Pool::tenant_vlans(&connection.trunk))
            .await?;
        connection.vlan = Some(TenantTag::Vlan(vlan));
    }
    if connection
        .handoff
        .as_ref()
        .is_none_or(|handoff| handoff.cluster != placement.cluster)
    {
        connection.handoff = Some(allocator.handoff(&placement).await?);
    }
    if let Access::Public(public) = &mut connection.access {
        if connection.addresses.is_none() {
            let subnet = allocator.prefix(PoolKind::PublicSubnet).await?;
            connection.addresses = Some(Addresses::allotted(subnet));
        }
        public.nat_addresses.truncate(public.nat_count.into());
        while public.nat_addresses.len() < public.nat_count.into() {
            let address = allocator.prefix(PoolKind::NatAddress).await?;
            public.nat_addresses.push(address.net().addr());
        }
    }
    step.output(serde_json::json!({"took": values_as_json(&change.gained().values)}));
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

/// Refuses a placement whose path has a device that is behind, is out of service or has an unsafe
/// setting.
pub fn require_in_service(
    inventory: &Inventory,
    cluster_state: &ClusterState,
    placement: &Placement,
) -> Result<(), Refusal> {
    let skipped = cluster_state.skipped();
    let barred = &skipped | &cluster_state.unsafe_devices();
    let parts = paths::parts(inventory, placement);
    let Some(device) = paths::devices(&parts).find(|device| barred.contains(device)) else {
        return Ok(());
    };
    let state = if cluster_state.behind().contains(device) {
        "does not answer"
    } else if skipped.contains(device) {
        "is out of service"
    } else {
        "has a setting that NetInfra must correct"
    };
    let message = format!(
        "{device} {state}, so nothing new is placed on it. Use another trunk, or try later."
    );
    Err(Refusal::new(Reason::DeviceOutOfService, message))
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

/// Takes pool values under the cluster's lock, which also keeps the inventory's ranges from
/// changing.
struct PoolAllocator<'a> {
    tx: &'a Tx,
    inventory: Arc<Inventory>,
    cluster_state: ClusterState,
    owner: &'a ResourceId,
}

impl<'a> PoolAllocator<'a> {
    /// Locks the cluster. `arriving` means that the owner is new on the placement's devices, which
    /// must then be in service.
    async fn new(
        step: &'a Step,
        placement: &Placement,
        owner: &'a ResourceId,
        arriving: bool,
    ) -> Result<Self> {
        let cluster_state = clusters::lock(&step.tx, &placement.cluster)
            .await?
            .ok_or_else(|| Error::internal("the cluster is gone"))?;
        let inventory = step.store.inventory_of(&step.tx, &cluster_state).await?;
        if arriving {
            require_in_service(&inventory, &cluster_state, placement)?;
        }
        Ok(Self {
            tx: &step.tx,
            inventory,
            cluster_state,
            owner,
        })
    }

    async fn vlan(&self, pool: Pool) -> Result<VlanId> {
        parse_vlan(&self.take(pool).await?)
    }

    async fn handoff(&self, placement: &Placement) -> Result<Handoff> {
        let vlan = self
            .vlan(Pool::of_cluster(PoolKind::HandoffVlan, &placement.cluster))
            .await?;
        Ok(Handoff {
            cluster: placement.cluster.clone(),
            vlan,
        })
    }

    async fn prefix(&self, kind: PoolKind) -> Result<Prefix> {
        Ok(self.take(Pool::public(kind)).await?.parse()?)
    }

    async fn take(&self, pool: Pool) -> Result<String> {
        Ok(self.take_for(&[self.owner], pool).await?.remove(0))
    }

    /// Takes one value for each owner, or refuses if the pool has too few.
    async fn take_for(&self, owners: &[&ResourceId], pool: Pool) -> Result<Vec<String>> {
        let hand_built = self.cluster_state.hand_built();
        let in_pool = hand_built.keys().filter(|held| held.pool == pool);
        let barred: Vec<_> = in_pool.map(|held| held.value.as_str()).collect();
        let values = pools::take_any(self.tx, &pool, &self.inventory, owners, &barred).await?;
        if values.len() == owners.len() {
            return Ok(values);
        }
        let taken = pools::in_pool(self.tx, &pool).await?;
        let limbo = taken
            .iter()
            .filter(|taken| taken.state == PoolState::Limbo)
            .count();
        let mut counts = format!("{} are Busy and {limbo} in Limbo", taken.len() - limbo);
        if !barred.is_empty() {
            counts += &format!(", and hand-built config uses {}", barred.len());
        }
        let advice = if limbo > 0 {
            "Try again when those are released."
        } else {
            "Ask support to widen it."
        };
        let message = format!(
            "The {} pool of {} has no Free value: {counts}. {advice}",
            pool.kind.noun(),
            pool.scope
        );
        Err(Refusal::new(Reason::PoolExhausted, message).into())
    }
}

fn parse_vlan(value: &str) -> Result<VlanId> {
    let number: i64 = value
        .parse()
        .map_err(|_| Error::internal("a VLAN is not a number"))?;
    Ok(number.try_into()?)
}
