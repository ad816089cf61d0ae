//! Checks the markers that an agent has read from a cluster's devices.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    Reason, Refusal,
    id::{DeviceName, InstallationId},
    inventory::Cluster,
    listed,
    marker::Marker,
};
use trunkline_entities::{
    Result, Tx,
    clusters::{self, ClusterState, inventory},
};

use super::cluster::all_but;

/// Pauses the cluster if this database cannot have written one of the markers. Otherwise it hands the transaction back.
pub async fn require_own_markers(
    tx: Tx,
    head: &mut ClusterState,
    mut markers: BTreeMap<DeviceName, Marker>,
) -> Result<Tx> {
    let installation = inventory::marked_as(&tx).await?;
    markers.retain(|device, marker| is_strange(head, &installation, device, marker));
    if markers.is_empty() {
        return Ok(tx);
    }
    let devices = listed(markers.keys());
    let message = format!(
        "{} is now paused: this database cannot have written the config on {devices}.",
        head.id
    );
    tracing::error!(
        "{message} Was it restored from a backup, or is the device in use for something else?"
    );
    head.paused = true;
    head.notes.strange_markers = markers;
    clusters::save(&tx, head).await?;
    tx.commit().await?;
    Err(Refusal::new(Reason::ClusterPaused, message).into())
}

/// The cluster is not paused, and the agent has read exactly the devices that are not `excused`.
pub fn require_ready(
    head: &ClusterState,
    layout: &Cluster,
    excused: BTreeSet<DeviceName>,
    markers: &BTreeMap<DeviceName, Marker>,
) -> Result<(), Refusal> {
    if head.paused {
        return Err(Refusal::new(
            Reason::ClusterPaused,
            format!("{} is paused.", head.id),
        ));
    }
    let expected: BTreeSet<_> = all_but(layout, excused)
        .map(|device| &device.name)
        .collect();
    if !markers.keys().eq(expected.iter().copied()) {
        let message = format!("Send a marker for each of: {}.", listed(expected));
        return Err(Refusal::new(Reason::DevicesChanged, message));
    }
    Ok(())
}

/// This is what a database that was restored from a backup looks like.
fn is_strange(
    head: &ClusterState,
    installation: &InstallationId,
    device: &DeviceName,
    marker: &Marker,
) -> bool {
    let accepted = head
        .notes
        .accepted_markers
        .get(device)
        .map_or(0, |accepted| accepted.version);
    marker.installation != *installation
        || marker.epoch > head.epoch
        || marker.version > head.queue.dirty.max(accepted)
}
