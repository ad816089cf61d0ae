//! Finds and locks a cluster, and builds its config. Every part of the rollout starts here.

use std::{collections::BTreeSet, sync::Arc};

use trunkline_domain::{
    Reason, Refusal,
    config::{ClusterConfig, Piece, Topology},
    id::{ClusterId, DeviceName},
    inventory::{Cluster, Device, Inventory},
    marker::Epoch,
    peering::Sealed,
};
use trunkline_entities::{
    Result, Store, Tx,
    clusters::{self, ClusterState},
};

/// A cluster that is locked in `tx` for the holder of its lease.
pub struct LeasedCluster {
    pub tx: Tx,
    pub state: ClusterState,
    pub inventory: Arc<Inventory>,
}

/// Begins a transaction and locks the cluster in it.
pub async fn lock_cluster(store: &Store, cluster: &ClusterId) -> Result<(Tx, ClusterState)> {
    let tx = store.begin().await?;
    let state = require_found(cluster, clusters::lock(&tx, cluster).await?)?;
    Ok((tx, state))
}

/// Locks the cluster for the agent that holds the lease of `epoch`, and notes the agent's contact
/// in the state. Refuses if that lease was released or replaced.
pub async fn lock_as_holder(
    store: &Store,
    cluster: &ClusterId,
    epoch: Epoch,
) -> Result<LeasedCluster> {
    let (tx, mut state) = lock_cluster(store, cluster).await?;
    if state.epoch != epoch || state.lease.is_none() {
        return Err(lease_lost(&state, epoch).into());
    }
    state.last_contact_at = Some(state.now);
    let inventory = store.inventory_of(&tx, &state).await?;
    Ok(LeasedCluster {
        tx,
        state,
        inventory,
    })
}

pub fn lease_lost(state: &ClusterState, epoch: Epoch) -> Refusal {
    Refusal::new(
        Reason::LeaseLost,
        format!(
            "The lease of epoch {epoch} on {} has ended. Take a new one.",
            state.id
        ),
    )
}

pub fn decrypt_config(
    store: &Store,
    topology: Topology,
    pieces: Vec<Piece<Sealed>>,
) -> Result<ClusterConfig> {
    let pieces = pieces
        .into_iter()
        .map(|piece| piece.map_key(|key| store.cipher().open(&key)));
    Ok(ClusterConfig::new(
        topology,
        pieces.collect::<Result<Vec<_>>>()?,
    ))
}

pub fn devices_except(
    inventory_cluster: &Cluster,
    excluded: BTreeSet<DeviceName>,
) -> impl Iterator<Item = &Device> {
    inventory_cluster
        .devices
        .iter()
        .filter(move |device| !excluded.contains(&device.name))
}

pub fn find_in_inventory<'a>(inventory: &'a Inventory, cluster: &ClusterId) -> Result<&'a Cluster> {
    require_found(cluster, inventory.cluster(cluster))
}

pub fn require_found<T>(cluster: &ClusterId, value: Option<T>) -> Result<T> {
    Ok(value.ok_or_else(|| Refusal::not_found("cluster", cluster.as_str()))?)
}
