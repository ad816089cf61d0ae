//! Devices that deploys skip, so that a dead one does not stop its neighbours' tenants.
//!
//! A device that stops answering is set aside as behind, and returns by itself. One that a person takes out of service
//! stays out until a person returns it. Either may still forward, so the values that it may have are nobody else's until
//! it has caught up.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use trunkline_domain::{
    id::DeviceName, inventory::Cluster, marker::Version, whereabouts::Whereabouts,
};
use trunkline_entities::{
    Result, Tx,
    accounts::audit::{self, Event},
    clusters::{Absence, ClusterState, Trouble, missed_changes, versions},
    resources::pools,
};

/// The subject of what the server does to a device by itself.
pub const WATCHER: &str = "device-watch";

/// Notes which devices did not answer an attempt, and sets aside those that have not for long enough.
pub async fn note_unreachable(
    tx: &Tx,
    head: &mut ClusterState,
    layout: &Cluster,
    devices: BTreeMap<DeviceName, String>,
    set_aside_after: Duration,
) -> Result<()> {
    head.notes
        .unreachable_since
        .retain(|device, _| devices.contains_key(device));
    let skipped = head.skipped();
    for (device, message) in devices {
        if layout.device(&device).is_none() || skipped.contains(&device) {
            continue;
        }
        let since = *head
            .notes
            .unreachable_since
            .entry(device.clone())
            .or_insert(head.now);
        if since + set_aside_after <= head.now {
            tracing::error!(cluster = %head.id, %device, "the device does not answer, so deploys now skip it: {message}");
            audit::record(
                tx,
                &WATCHER.parse()?,
                Event::new("device.SetAside", &device),
            )
            .await?;
            let trouble = Trouble {
                device: device.clone(),
                rejected: false,
                message,
                since,
            };
            leave(tx, head, layout, device, Some(trouble)).await?;
        }
    }
    Ok(())
}

/// Every device in service has confirmed a deploy.
pub async fn confirm(tx: &Tx, head: &mut ClusterState) -> Result<()> {
    for (device, absence) in head.notes.absent.clone() {
        if absence
            .back_at
            .is_some_and(|version| version <= head.queue.deployed)
        {
            end(tx, head, &device).await?;
        }
    }
    // The marker of a device that is behind stays accepted until that device has taken a deploy too.
    let behind = head.behind();
    head.notes
        .accepted_markers
        .retain(|device, _| behind.contains(device));
    if head.queue.search.is_none() {
        head.notes.trouble = None;
        head.notes.setbacks = 0;
        head.notes.retry_at = None;
    }
    Ok(())
}

/// Deploys skip the device from now on. With a `failure` it is behind, and without one it is out of service.
pub async fn leave(
    tx: &Tx,
    head: &mut ClusterState,
    layout: &Cluster,
    device: DeviceName,
    failure: Option<Trouble>,
) -> Result<()> {
    let was_skipped = head.skipped().contains(&device);
    let fresh = Absence {
        confirmed: head.queue.deployed,
        may_have: 0,
        back_at: None,
        behind: None,
    };
    let absence = head.notes.absent.entry(device.clone()).or_insert(fresh);
    absence.back_at = None;
    absence.behind = failure;
    if !was_skipped {
        // A file's changes reach the devices before they are published here.
        let newest = if head.notes.mirror.is_some() {
            head.queue.last_new
        } else {
            head.queue.dirty
        };
        note_may_have(tx, head, layout, &device, newest).await?;
    }
    head.notes.unreachable_since.remove(&device);
    head.notes
        .trouble
        .take_if(|trouble| trouble.device == device);
    head.start_afresh();
    Ok(())
}

/// The device has caught up, or is gone from the inventory.
pub async fn end(tx: &Tx, head: &mut ClusterState, device: &DeviceName) -> Result<()> {
    head.notes.absent.remove(device);
    pools::release_device(tx, device).await?;
    missed_changes::forget_device(tx, device).await
}

/// Keeps the values that the device has in any version up to this one from being Free before it has caught up.
pub async fn note_may_have(
    tx: &Tx,
    head: &mut ClusterState,
    layout: &Cluster,
    name: &DeviceName,
    version: Version,
) -> Result<()> {
    let (Some(absence), Some(device)) = (head.notes.absent.get_mut(name), layout.device(name))
    else {
        return Ok(());
    };
    absence.may_have = absence.may_have.max(version);
    let pieces = versions::all_forms(tx, &head.id, version).await?;
    let whereabouts = Whereabouts::new(layout, &pieces);
    let carried = pieces
        .iter()
        .filter(|piece| whereabouts.devices(piece).contains(name));
    let mut values: BTreeSet<_> = carried.flat_map(|piece| piece.values(&head.id)).collect();
    values.retain(|value| value.may_be_on(&head.id, device));
    pools::note_carrier(tx, name, &values).await
}
