//! NetInfra's commands for a cluster: pause, resume, accept markers, and take a device out of
//! service or return it.

use trunkline_domain::{
    Reason, Refusal,
    id::{ClusterId, DeviceName, Subject},
    listed,
};
use trunkline_entities::{
    Result,
    accounts::audit::{self, Event},
    clusters::{self, ClusterState, versions},
};

use super::{
    absence,
    cluster::{find_in_inventory, lock_cluster},
};
use crate::engine::{Engine, signals::Topic};

#[derive(Clone, Debug)]
pub enum ClusterCommand {
    /// Stops deploys and drift repair. A deploy that has begun runs to its end.
    Pause,
    Resume,
    /// Resumes a cluster that was paused because of unknown markers. The next deploy overwrites the
    /// devices with this database's config.
    AcceptMarkers,
    /// Deploys skip the device, and nothing new is placed on it.
    TakeOutOfService(DeviceName),
    ReturnToService(DeviceName),
}

/// Carries out NetInfra's commands.
#[derive(Clone)]
pub struct ClusterControls {
    pub(super) engine: Engine,
}

impl ClusterControls {
    /// Applies the command, records it in the audit log, and returns the cluster's new state.
    pub async fn run(
        &self,
        cluster: &ClusterId,
        command: ClusterCommand,
        by: &Subject,
    ) -> Result<ClusterState> {
        let (tx, mut state) = lock_cluster(&self.engine.store, cluster).await?;
        let event = command.event(cluster);
        let before = audited_fields(&state);
        match command {
            ClusterCommand::Pause => {
                if !state.paused {
                    state.notes.paused_by = Some((by.clone(), state.now));
                }
                state.paused = true;
                // No agent tries the devices during a pause, so the pause must not count as time
                // for which they were unreachable.
                state.notes.unreachable_since.clear();
            }
            ClusterCommand::Resume if state.notes.strange_markers.is_empty() => {
                state.paused = false;
                state.notes.retry_at = None;
            }
            ClusterCommand::Resume => {
                let devices = listed(state.notes.strange_markers.keys());
                let message = format!(
                    "{devices} carry config that this database does not know. Use :acceptMarkers to overwrite it."
                );
                return Err(Refusal::new(Reason::ClusterPaused, message).into());
            }
            ClusterCommand::AcceptMarkers if state.notes.strange_markers.is_empty() => {}
            ClusterCommand::AcceptMarkers => {
                let markers = std::mem::take(&mut state.notes.strange_markers);
                // Raise the epoch, so that the next lease's epoch is above every marker's.
                state.epoch = markers
                    .values()
                    .map(|marker| marker.epoch)
                    .fold(state.epoch, Ord::max);
                state.notes.accepted_markers.extend(markers);
                state.paused = false;
                state.lease = None;
                state.forget_failures();
            }
            ClusterCommand::TakeOutOfService(device) => {
                let inventory = self.engine.store.inventory_of(&tx, &state).await?;
                absence::start_skipping(
                    &tx,
                    &mut state,
                    find_in_inventory(&inventory, cluster)?,
                    device,
                    None,
                )
                .await?;
            }
            ClusterCommand::ReturnToService(device) if state.out_of_service().contains(&device) => {
                // Publish an empty version. Any deploy of it includes the device, so the device has
                // caught up once this version is deployed.
                state.queue.last_new = versions::publish_empty(&tx, cluster).await?;
                let back_at = Some(state.queue.last_new);
                state
                    .notes
                    .absent
                    .entry(device)
                    .and_modify(|absence| absence.back_at = back_at);
                state.forget_failures();
            }
            ClusterCommand::ReturnToService(_) => {}
        }
        clusters::save(&tx, &state).await?;
        let event = event.changing(Some(before), Some(audited_fields(&state)))?;
        audit::record(&tx, by, event).await?;
        tx.commit().await?;
        self.engine.signal(Topic::cluster(cluster));
        Ok(state)
    }
}

impl ClusterCommand {
    fn event(&self, cluster: &ClusterId) -> Event {
        match self {
            Self::Pause => Event::new("cluster.Pause", cluster),
            Self::Resume => Event::new("cluster.Resume", cluster),
            Self::AcceptMarkers => Event::new("cluster.AcceptMarkers", cluster),
            Self::TakeOutOfService(device) => Event::new("device.TakeOutOfService", device),
            Self::ReturnToService(device) => Event::new("device.ReturnToService", device),
        }
    }
}

/// Returns the part of a cluster's state that commands change, for the audit log.
fn audited_fields(state: &ClusterState) -> serde_json::Value {
    serde_json::json!({"paused": state.paused, "outOfServiceDevices": state.out_of_service(), "strangeMarkers": state.notes.strange_markers})
}
