//! Brings a device that is behind back into service, once it answers again.

use std::collections::BTreeMap;

use trunkline_domain::{
    Reason, Refusal,
    id::{AttemptId, ClusterId, DeviceName},
    marker::{Epoch, Marker, Version},
    queue::Attempt,
};
use trunkline_entities::{
    Result,
    accounts::audit::{self, Event},
    clusters::{self, contents},
};

use super::{
    absence::{self, AUDIT_SUBJECT},
    cluster::{LeasedCluster, decrypt_config, find_in_inventory, lock_as_holder},
    deploys::TakenVersion,
    markers::require_own_markers,
};
use crate::engine::{Engine, signals::Topic};

/// The agent's calls for one device that is behind.
#[derive(Clone)]
pub struct CatchUps {
    pub(super) engine: Engine,
}

impl CatchUps {
    /// Returns `config(deployed)` for a device that is behind and answers again. The cluster's
    /// pointers do not move.
    pub async fn take(
        &self,
        cluster: &ClusterId,
        epoch: Epoch,
        device: &DeviceName,
        markers: BTreeMap<DeviceName, Marker>,
    ) -> Result<TakenVersion> {
        let LeasedCluster {
            tx,
            mut state,
            inventory,
        } = lock_as_holder(&self.engine.store, cluster, epoch).await?;
        if state.paused || state.notes.mirror.is_some() {
            return Err(Refusal::new(
                Reason::ClusterPaused,
                format!("{cluster} gets no deploys now."),
            )
            .into());
        }
        if !state.behind().contains(device) || !markers.keys().eq([device]) {
            let message =
                format!("Name a device of {cluster} that is behind, and send its marker alone.");
            return Err(Refusal::new(Reason::DevicesChanged, message).into());
        }
        let tx = require_own_markers(tx, &mut state, markers).await?;
        let inventory_cluster = find_in_inventory(&inventory, cluster)?;
        let version = state.queue.deployed;
        // The device may apply the config and stop answering again before it confirms.
        absence::note_may_have(&tx, &mut state, inventory_cluster, device, version).await?;
        let pieces =
            contents::config_with_writes(&tx, cluster, version, clusters::deferred_save(&state)?)
                .await?;
        tx.commit().await?;
        let attempt = Attempt {
            id: AttemptId::generate(),
            version,
            probe: false,
            void: false,
        };
        Ok(TakenVersion {
            attempt,
            config: decrypt_config(
                &self.engine.store,
                inventory.topology(inventory_cluster),
                pieces,
            )?,
            drift_check: None,
        })
    }

    /// Returns the device to service, if the version that it confirmed is still the deployed one.
    pub async fn report_caught_up(
        &self,
        cluster: &ClusterId,
        epoch: Epoch,
        device: &DeviceName,
        version: Version,
    ) -> Result<()> {
        let LeasedCluster { tx, mut state, .. } =
            lock_as_holder(&self.engine.store, cluster, epoch).await?;
        if state.behind().contains(device) && version == state.queue.deployed {
            tracing::info!(%cluster, %device, "the device has caught up");
            audit::record(
                &tx,
                &AUDIT_SUBJECT.parse()?,
                Event::new("device.CatchUp", device),
            )
            .await?;
            absence::forget(&tx, &mut state, device).await?;
            state.notes.accepted_markers.remove(device);
        }
        clusters::save(&tx, &state).await?;
        tx.commit().await?;
        self.engine.signal(Topic::cluster(cluster));
        Ok(())
    }

    /// Records why the device failed to catch up. It stays behind, and no version is blamed.
    pub async fn report_still_behind(
        &self,
        cluster: &ClusterId,
        epoch: Epoch,
        device: &DeviceName,
        rejected: bool,
        message: String,
    ) -> Result<()> {
        let LeasedCluster { tx, mut state, .. } =
            lock_as_holder(&self.engine.store, cluster, epoch).await?;
        if let Some(failure) = state
            .notes
            .absent
            .get_mut(device)
            .and_then(|absence| absence.behind.as_mut())
        {
            failure.rejected = rejected;
            failure.message = message;
        }
        clusters::save(&tx, &state).await?;
        Ok(tx.commit().await?)
    }
}
