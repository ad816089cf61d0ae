//! `allocate_vlan`: takes the pool values that the new resource still lacks.

use std::sync::Arc;

use trunkline_domain::{
    Reason, Refusal,
    id::ResourceId,
    inventory::Inventory,
    net::{Prefix, VlanId},
    paths,
    peering::Addresses,
    pool::{Pool, PoolKind},
    resource::{Access, Change, Handoff, Placement, Spec},
};
use trunkline_entities::{
    Error, Result, Tx,
    clusters::{self, ClusterState},
    resources::{self, pools},
};

use super::{lock_both_clusters, pins, put_back, shown};
use crate::engine::Step;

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
    // `schedule_port` has taken a pinned one with the ports.
    if trunk.service_vlan.is_none() {
        let taker = PoolAllocator::new(step, placement, &owner, true).await?;
        trunk.service_vlan = Some(
            taker
                .vlan(Pool::of_cluster(PoolKind::ServiceVlan, &placement.cluster))
                .await?,
        );
    }
    if let Change::Rewire { connections, .. } = change
        && !connections.is_empty()
    {
        let taker = PoolAllocator::new(step, placement, &owner, true).await?;
        let followers: Vec<_> = connections
            .iter()
            .map(|follower| &follower.resource().id)
            .collect();
        let vlans = taker
            .take_for(
                &followers,
                Pool::of_cluster(PoolKind::HandoffVlan, &placement.cluster),
            )
            .await?;
        for (follower, vlan) in connections.iter_mut().zip(vlans) {
            let Some(Spec::Connection(connection)) = follower.spec_mut() else {
                continue;
            };
            connection.handoff = Some(Handoff {
                cluster: placement.cluster.clone(),
                vlan: read_vlan(&vlan)?,
            });
        }
    }
    step.output(serde_json::json!({"took": shown(&change.values_gained())}));
    Ok(())
}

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
    let taker = PoolAllocator::new(step, &placement, &owner, arriving).await?;
    pins::take(&step.tx, &taker.inventory, change, &change.pinned()).await?;

    let Some(Spec::Connection(connection)) = change.spec_mut() else {
        return Err(Error::internal("not a connection"));
    };
    if connection.vlan.is_none() {
        connection.vlan = Some(taker.vlan(Pool::tenant_vlans(&connection.trunk)).await?);
    }
    if connection
        .handoff
        .as_ref()
        .is_none_or(|handoff| handoff.cluster != placement.cluster)
    {
        connection.handoff = Some(taker.handoff(&placement).await?);
    }
    if let Access::Public(public) = &mut connection.access {
        if connection.addresses.is_none() {
            connection.addresses = Some(Addresses::allotted(
                taker.prefix(PoolKind::PublicSubnet).await?,
            ));
        }
        public.nat_addresses.truncate(public.nat_count.into());
        while public.nat_addresses.len() < public.nat_count.into() {
            public
                .nat_addresses
                .push(taker.prefix(PoolKind::NatAddress).await?.net().addr());
        }
    }
    step.output(serde_json::json!({"took": shown(&change.gained().values)}));
    Ok(())
}

pub async fn free(step: &mut Step, change: &mut Change) -> Result<()> {
    let kinds: Vec<_> = PoolKind::ALL
        .iter()
        .copied()
        .filter(|kind| *kind != PoolKind::Port)
        .collect();
    put_back(step, change, &kinds).await
}

pub fn require_in_service(
    inventory: &Inventory,
    head: &ClusterState,
    placement: &Placement,
) -> Result<(), Refusal> {
    let skipped = head.skipped();
    let parts = paths::parts(inventory, placement);
    let Some(device) = paths::devices(&parts).find(|device| skipped.contains(device)) else {
        return Ok(());
    };
    let state = if head.behind().contains(device) {
        "does not answer"
    } else {
        "is out of service"
    };
    let message = format!(
        "{device} {state}, so nothing new is placed on it. Use another trunk, or try later."
    );
    Err(Refusal::new(Reason::DeviceOutOfService, message))
}

/// Takes values under the cluster's lock, which also keeps the inventory's ranges as they are.
struct PoolAllocator<'a> {
    tx: &'a Tx,
    inventory: Arc<Inventory>,
    owner: &'a ResourceId,
}

impl<'a> PoolAllocator<'a> {
    /// `arriving` says that the owner is new on these devices, which must then be in service.
    async fn new(
        step: &'a Step,
        placement: &Placement,
        owner: &'a ResourceId,
        arriving: bool,
    ) -> Result<Self> {
        let head = clusters::lock(&step.tx, &placement.cluster)
            .await?
            .ok_or_else(|| Error::internal("the cluster is gone"))?;
        let inventory = step.store.inventory_of(&step.tx, &head).await?;
        if arriving {
            require_in_service(&inventory, &head, placement)?;
        }
        Ok(Self {
            tx: &step.tx,
            inventory,
            owner,
        })
    }

    async fn vlan(&self, pool: Pool) -> Result<VlanId> {
        read_vlan(&self.take(pool).await?)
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

    /// One value for each of these owners.
    async fn take_for(&self, owners: &[&ResourceId], pool: Pool) -> Result<Vec<String>> {
        let values = pools::take_any(self.tx, &pool, &self.inventory, owners).await?;
        if values.len() == owners.len() {
            return Ok(values);
        }
        let taken = pools::in_pool(self.tx, &pool).await?;
        let limbo = taken
            .iter()
            .filter(|taken| taken.state == trunkline_domain::pool::PoolState::Limbo)
            .count();
        let figures = format!("{} are Busy and {limbo} in Limbo", taken.len() - limbo);
        let advice = if limbo > 0 {
            "Try again when those are released."
        } else {
            "Ask support to widen it."
        };
        let message = format!(
            "The {} pool of {} has no Free value: {figures}. {advice}",
            pool.kind.noun(),
            pool.scope
        );
        Err(Refusal::new(Reason::PoolExhausted, message).into())
    }
}

fn read_vlan(value: &str) -> Result<VlanId> {
    let number: i64 = value
        .parse()
        .map_err(|_| Error::internal("a VLAN is not a number"))?;
    Ok(number.try_into()?)
}
