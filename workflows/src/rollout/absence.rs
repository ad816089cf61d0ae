//! Devices that deploys skip, so that a dead one does not stop its neighbours' tenants.
//!
//! A device that stops answering is set aside as behind, and returns by itself. One that a person takes out of service
//! stays out until a person returns it. Either may still forward, so the values that it may have are nobody else's until
//! it has caught up.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    Reason, Refusal,
    id::{AttemptId, ClusterId, DeviceName},
    inventory::Cluster,
    marker::{Epoch, Marker, Version},
    queue::Attempt,
    whereabouts::Whereabouts,
};
use trunkline_entities::{
    Result, Tx,
    accounts::audit::{self, Event},
    clusters::{self, Absence, ClusterState, Trouble, missed_changes, versions},
    resources::pools,
};

use crate::{
    Engine,
    engine::signals::Topic,
    rollout::{Taken, layout},
};

/// The subject of what the server does to a device by itself.
const WATCHER: &str = "device-watch";

impl Engine {
    /// Notes which devices did not answer an attempt, and sets aside those that have not for long enough.
    pub(crate) async fn note_unreachable(
        &self,
        tx: &Tx,
        head: &mut ClusterState,
        layout: &Cluster,
        devices: BTreeMap<DeviceName, String>,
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
            if since + self.settings.set_aside_after <= head.now {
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

    /// Gives `config(deployed)` for a device that is behind and answers again. No pointer moves.
    pub async fn take_to_catch_up(
        &self,
        cluster: &ClusterId,
        epoch: Epoch,
        device: &DeviceName,
        markers: BTreeMap<DeviceName, Marker>,
    ) -> Result<Taken> {
        let (tx, mut head, inventory) = self.lock_as_holder(cluster, epoch).await?;
        if head.paused || head.notes.mirror.is_some() {
            return Err(Refusal::new(
                Reason::ClusterPaused,
                format!("{cluster} gets no deploys now."),
            )
            .into());
        }
        if !head.behind().contains(device) || !markers.keys().eq([device]) {
            let message =
                format!("Name a device of {cluster} that is behind, and send its marker alone.");
            return Err(Refusal::new(Reason::DevicesChanged, message).into());
        }
        let tx = self.require_own_markers(tx, &mut head, markers).await?;
        let layout = layout(&inventory, cluster)?;
        let version = head.queue.deployed;
        // It may take the config and fall silent again before it confirms.
        note_may_have(&tx, &mut head, layout, device, version).await?;
        let pieces =
            versions::config_along(&tx, cluster, version, clusters::saving(&head)?).await?;
        tx.commit().await?;
        let attempt = Attempt {
            id: AttemptId::generate(),
            version,
            probe: false,
            void: false,
        };
        Ok(Taken {
            attempt,
            config: self.open(inventory.topology(layout), pieces)?,
            drift_check: None,
        })
    }

    /// Returns the device if it has confirmed the version, and that is still the deployed one.
    pub async fn report_caught_up(
        &self,
        cluster: &ClusterId,
        epoch: Epoch,
        device: &DeviceName,
        version: Version,
    ) -> Result<()> {
        let (tx, mut head, _) = self.lock_as_holder(cluster, epoch).await?;
        if head.behind().contains(device) && version == head.queue.deployed {
            tracing::info!(%cluster, %device, "the device has caught up");
            audit::record(&tx, &WATCHER.parse()?, Event::new("device.CatchUp", device)).await?;
            end(&tx, &mut head, device).await?;
            head.notes.accepted_markers.remove(device);
        }
        clusters::save(&tx, &head).await?;
        tx.commit().await?;
        self.signal(Topic::cluster(cluster));
        Ok(())
    }

    /// The device stays behind, and no version is blamed.
    pub async fn report_still_behind(
        &self,
        cluster: &ClusterId,
        epoch: Epoch,
        device: &DeviceName,
        rejected: bool,
        message: String,
    ) -> Result<()> {
        let (tx, mut head, _) = self.lock_as_holder(cluster, epoch).await?;
        if let Some(trouble) = head
            .notes
            .absent
            .get_mut(device)
            .and_then(|absence| absence.behind.as_mut())
        {
            trouble.rejected = rejected;
            trouble.message = message;
        }
        clusters::save(&tx, &head).await?;
        Ok(tx.commit().await?)
    }
}

/// Deploys skip the device from now on. With a `failure` it is behind, and without one it is out of service.
pub(crate) async fn leave(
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
pub(crate) async fn end(tx: &Tx, head: &mut ClusterState, device: &DeviceName) -> Result<()> {
    head.notes.absent.remove(device);
    pools::release_device(tx, device).await?;
    missed_changes::forget_device(tx, device).await
}

/// Keeps the values that the device has in any version up to this one from being Free before it has caught up.
pub(crate) async fn note_may_have(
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
