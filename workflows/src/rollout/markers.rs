//! Checks the markers that an agent has read from a cluster's devices.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use trunkline_domain::{
    Reason, Refusal,
    id::{DeviceName, InstallationId},
    inventory::Cluster,
    listed,
    marker::Marker,
};
use trunkline_entities::{
    Result, Tx,
    accounts::audit::{self, Event},
    clusters::{self, ClusterState, inventory},
};

use super::{absence::AUDIT_SUBJECT, cluster::devices_except};

/// Returns the transaction if this database can have written all the markers. Otherwise it pauses
/// the cluster, commits, and refuses.
pub async fn require_own_markers(
    tx: Tx,
    state: &mut ClusterState,
    mut markers: BTreeMap<DeviceName, Marker>,
) -> Result<Tx> {
    let installation = inventory::marked_as(&tx).await?;
    markers.retain(|device, marker| is_unknown(state, &installation, device, marker));
    if markers.is_empty() {
        return Ok(tx);
    }
    let devices = listed(markers.keys());
    let message = format!(
        "{} is now paused: this database cannot have written the config on {devices}.",
        state.id
    );
    tracing::error!(
        "{message} Was it restored from a backup, or is the device in use for something else?"
    );
    let event = Event::new("cluster.Pause", &state.id)
        .changing(None, Some(json!({"strangeMarkers": markers})))?;
    audit::record(&tx, &AUDIT_SUBJECT.parse()?, event).await?;
    state.paused = true;
    state.notes.paused_by = None;
    state.notes.strange_markers = markers;
    clusters::save(&tx, state).await?;
    tx.commit().await?;
    Err(Refusal::new(Reason::ClusterPaused, message).into())
}

/// Refuses unless the cluster is running and the agent has sent markers for exactly the devices
/// that are not `excluded`.
pub fn require_ready(
    state: &ClusterState,
    inventory_cluster: &Cluster,
    excluded: BTreeSet<DeviceName>,
    markers: &BTreeMap<DeviceName, Marker>,
) -> Result<(), Refusal> {
    if state.paused {
        return Err(Refusal::new(
            Reason::ClusterPaused,
            format!("{} is paused.", state.id),
        ));
    }
    let expected: BTreeSet<_> = devices_except(inventory_cluster, excluded)
        .map(|device| &device.name)
        .collect();
    if !markers.keys().eq(expected.iter().copied()) {
        let message = format!("Send a marker for each of: {}.", listed(expected));
        return Err(Refusal::new(Reason::DevicesChanged, message));
    }
    Ok(())
}

/// Whether this database cannot have written the marker. That happens when the database was
/// restored from a backup.
fn is_unknown(
    state: &ClusterState,
    installation: &InstallationId,
    device: &DeviceName,
    marker: &Marker,
) -> bool {
    let accepted = state
        .notes
        .accepted_markers
        .get(device)
        .map_or(0, |accepted| accepted.version);
    marker.installation != *installation
        || marker.epoch > state.epoch
        || marker.version > state.queue.dirty.max(accepted)
}
