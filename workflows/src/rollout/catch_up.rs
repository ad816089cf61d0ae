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
    clusters::{self, versions},
};

use super::{
    absence::{self, WATCHER},
    cluster::{decrypt_config, layout, lock_as_holder},
    deploys::Taken,
    markers::require_own_markers,
};
use crate::engine::{Engine, signals::Topic};

/// The agent's calls for one device that is behind.
#[derive(Clone)]
pub struct CatchUps {
    pub(super) engine: Engine,
}

impl CatchUps {
    /// Gives `config(deployed)` for a device that is behind and answers again. No pointer moves.
    pub async fn take(
        &self,
        cluster: &ClusterId,
        epoch: Epoch,
        device: &DeviceName,
        markers: BTreeMap<DeviceName, Marker>,
    ) -> Result<Taken> {
        let (tx, mut head, inventory) = lock_as_holder(&self.engine.store, cluster, epoch).await?;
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
        let tx = require_own_markers(tx, &mut head, markers).await?;
        let layout = layout(&inventory, cluster)?;
        let version = head.queue.deployed;
        // It may take the config and fall silent again before it confirms.
        absence::note_may_have(&tx, &mut head, layout, device, version).await?;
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
            config: decrypt_config(&self.engine.store, inventory.topology(layout), pieces)?,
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
        let (tx, mut head, _) = lock_as_holder(&self.engine.store, cluster, epoch).await?;
        if head.behind().contains(device) && version == head.queue.deployed {
            tracing::info!(%cluster, %device, "the device has caught up");
            audit::record(&tx, &WATCHER.parse()?, Event::new("device.CatchUp", device)).await?;
            absence::end(&tx, &mut head, device).await?;
            head.notes.accepted_markers.remove(device);
        }
        clusters::save(&tx, &head).await?;
        tx.commit().await?;
        self.engine.signal(Topic::cluster(cluster));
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
        let (tx, mut head, _) = lock_as_holder(&self.engine.store, cluster, epoch).await?;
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
