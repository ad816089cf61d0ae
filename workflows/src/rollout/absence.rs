//! Tracks the devices that deploys skip, so that a dead device does not block the tenants of the
//! others.
//!
//! A device that stops answering is set aside as behind, and returns by itself. A device that a
//! person takes out of service stays out until a person returns it. In both states it may still
//! forward traffic, so the pool values that it may carry are not reused until it has caught up.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use trunkline_domain::{
    id::DeviceName, inventory::Cluster, marker::Version, piece_locations::PieceLocations,
};
use trunkline_entities::{
    Result, Tx,
    accounts::audit::{self, Event},
    clusters::{Absence, ClusterState, DeployFailure, contents, missed_changes},
    resources::pools,
};

/// The subject that the audit log names when the server itself acts on what a device showed.
pub const AUDIT_SUBJECT: &str = "device-watch";

/// Records which devices did not answer an attempt, and sets aside those that have been unreachable
/// for `set_aside_after`.
pub async fn note_unreachable(
    tx: &Tx,
    state: &mut ClusterState,
    inventory_cluster: &Cluster,
    devices: BTreeMap<DeviceName, String>,
    set_aside_after: Duration,
) -> Result<()> {
    state
        .notes
        .unreachable_since
        .retain(|device, _| devices.contains_key(device));
    let skipped = state.skipped();
    for (device, message) in devices {
        if inventory_cluster.device(&device).is_none() || skipped.contains(&device) {
            continue;
        }
        let since = *state
            .notes
            .unreachable_since
            .entry(device.clone())
            .or_insert(state.now);
        if since + set_aside_after <= state.now {
            tracing::error!(cluster = %state.id, %device, "the device does not answer, so deploys now skip it: {message}");
            audit::record(
                tx,
                &AUDIT_SUBJECT.parse()?,
                Event::new("device.SetAside", &device),
            )
            .await?;
            let failure = DeployFailure {
                device: device.clone(),
                rejected: false,
                message,
                since,
            };
            start_skipping(tx, state, inventory_cluster, device, Some(failure)).await?;
        }
    }
    Ok(())
}

/// Updates the state after every device in service has confirmed a deploy. Returned devices count
/// as caught up, and the last failure is cleared unless the search for a bad version goes on.
pub async fn note_deployed(tx: &Tx, state: &mut ClusterState) -> Result<()> {
    for (device, absence) in state.notes.absent.clone() {
        if absence
            .back_at
            .is_some_and(|version| version <= state.queue.deployed)
        {
            forget(tx, state, &device).await?;
        }
    }
    // The marker of a device that is behind stays accepted until that device has taken a deploy
    // too.
    let behind = state.behind();
    state
        .notes
        .accepted_markers
        .retain(|device, _| behind.contains(device));
    if state.queue.search.is_none() {
        state.notes.last_failure = None;
        state.notes.consecutive_backoffs = 0;
        state.notes.retry_at = None;
    }
    Ok(())
}

/// Makes deploys skip the device. With a `failure` the device is behind, and without one it is out
/// of service.
pub async fn start_skipping(
    tx: &Tx,
    state: &mut ClusterState,
    inventory_cluster: &Cluster,
    device: DeviceName,
    failure: Option<DeployFailure>,
) -> Result<()> {
    let was_skipped = state.skipped().contains(&device);
    let new_absence = Absence {
        confirmed: state.queue.deployed,
        may_have: 0,
        back_at: None,
        behind: None,
    };
    let absence = state
        .notes
        .absent
        .entry(device.clone())
        .or_insert(new_absence);
    absence.back_at = None;
    absence.behind = failure;
    if !was_skipped {
        // On a mirrored cluster, the config file's changes reach the devices before they are
        // published here.
        let newest = if state.notes.mirror.is_some() {
            state.queue.last_new
        } else {
            state.queue.dirty
        };
        note_may_have(tx, state, inventory_cluster, &device, newest).await?;
    }
    state.notes.unreachable_since.remove(&device);
    state
        .notes
        .last_failure
        .take_if(|failure| failure.device == device);
    state.forget_failures();
    Ok(())
}

/// Ends the absence of a device that has caught up or has left the inventory, and frees the Limbo
/// values that it held.
pub async fn forget(tx: &Tx, state: &mut ClusterState, device: &DeviceName) -> Result<()> {
    state.notes.absent.remove(device);
    pools::release_device(tx, device).await?;
    missed_changes::forget_device(tx, device).await
}

/// Records that a skipped device may have any version up to `version`. The pool values that it has
/// in those versions cannot become Free until it catches up.
pub async fn note_may_have(
    tx: &Tx,
    state: &mut ClusterState,
    inventory_cluster: &Cluster,
    name: &DeviceName,
    version: Version,
) -> Result<()> {
    let Some(absence) = state.notes.absent.get_mut(name) else {
        return Ok(());
    };
    let Some(device) = inventory_cluster.device(name) else {
        return Ok(());
    };
    absence.may_have = absence.may_have.max(version);
    let pieces = contents::all_contents(tx, &state.id, version).await?;
    let locations = PieceLocations::new(inventory_cluster, &pieces);
    let carried = pieces
        .iter()
        .filter(|piece| locations.devices(piece).contains(name));
    let mut values: BTreeSet<_> = carried.flat_map(|piece| piece.values(&state.id)).collect();
    values.retain(|value| value.may_be_on(&state.id, device));
    pools::record_on_absent_device(tx, name, &values).await
}
