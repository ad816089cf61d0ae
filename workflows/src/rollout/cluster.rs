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

pub async fn lock_cluster(store: &Store, cluster: &ClusterId) -> Result<(Tx, ClusterState)> {
    let tx = store.begin().await?;
    let head = found(cluster, clusters::lock(&tx, cluster).await?)?;
    Ok((tx, head))
}

pub async fn lock_as_holder(
    store: &Store,
    cluster: &ClusterId,
    epoch: Epoch,
) -> Result<(Tx, ClusterState, Arc<Inventory>)> {
    let (tx, mut head) = lock_cluster(store, cluster).await?;
    if head.epoch != epoch || head.lease.is_none() {
        return Err(lease_lost(&head, epoch).into());
    }
    head.last_contact_at = Some(head.now);
    let inventory = store.inventory_of(&tx, &head).await?;
    Ok((tx, head, inventory))
}

pub fn lease_lost(head: &ClusterState, epoch: Epoch) -> Refusal {
    Refusal::new(
        Reason::LeaseLost,
        format!(
            "The lease of epoch {epoch} on {} has ended. Take a new one.",
            head.id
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

pub fn all_but(layout: &Cluster, excused: BTreeSet<DeviceName>) -> impl Iterator<Item = &Device> {
    layout
        .devices
        .iter()
        .filter(move |device| !excused.contains(&device.name))
}

pub fn layout<'a>(inventory: &'a Inventory, cluster: &ClusterId) -> Result<&'a Cluster> {
    found(cluster, inventory.cluster(cluster))
}

pub fn found<T>(cluster: &ClusterId, value: Option<T>) -> Result<T> {
    Ok(value.ok_or_else(|| Refusal::not_found("cluster", cluster.as_str()))?)
}
