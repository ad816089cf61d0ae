//! NetInfra's switches on a running cluster.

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
    cluster::{layout, lock_cluster},
};
use crate::engine::{Engine, signals::Topic};

#[derive(Clone, Debug)]
pub enum ClusterCommand {
    /// Stops deploys and drift repair. A deploy that has begun runs to its end.
    Pause,
    Resume,
    /// Resumes a cluster that strange markers paused: its devices are overwritten with what this database has.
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
    pub async fn run(
        &self,
        cluster: &ClusterId,
        command: ClusterCommand,
        by: &Subject,
    ) -> Result<ClusterState> {
        let (tx, mut head) = lock_cluster(&self.engine.store, cluster).await?;
        let event = command.event(cluster);
        let before = switches(&head);
        match command {
            ClusterCommand::Pause => {
                head.paused = true;
                // Nobody tries the devices meanwhile.
                head.notes.unreachable_since.clear();
            }
            ClusterCommand::Resume if head.notes.strange_markers.is_empty() => {
                head.paused = false;
                head.notes.retry_at = None;
            }
            ClusterCommand::Resume => {
                let devices = listed(head.notes.strange_markers.keys());
                let message = format!(
                    "{devices} carry config that this database does not know. Use :acceptMarkers to overwrite it."
                );
                return Err(Refusal::new(Reason::ClusterPaused, message).into());
            }
            ClusterCommand::AcceptMarkers if head.notes.strange_markers.is_empty() => {}
            ClusterCommand::AcceptMarkers => {
                let markers = std::mem::take(&mut head.notes.strange_markers);
                // The next lease is then above every marker.
                head.epoch = markers
                    .values()
                    .map(|marker| marker.epoch)
                    .fold(head.epoch, Ord::max);
                head.notes.accepted_markers.extend(markers);
                head.paused = false;
                head.lease = None;
                head.start_afresh();
            }
            ClusterCommand::TakeOutOfService(device) => {
                let inventory = self.engine.store.inventory_of(&tx, &head).await?;
                absence::leave(&tx, &mut head, layout(&inventory, cluster)?, device, None).await?;
            }
            ClusterCommand::ReturnToService(device) if head.out_of_service().contains(&device) => {
                // Only a deploy that includes the device can reach this version.
                head.queue.last_new = versions::publish(&tx, cluster, None, &[]).await?.0;
                let back_at = Some(head.queue.last_new);
                head.notes
                    .absent
                    .entry(device)
                    .and_modify(|absence| absence.back_at = back_at);
                head.start_afresh();
            }
            ClusterCommand::ReturnToService(_) => {}
        }
        clusters::save(&tx, &head).await?;
        audit::record(
            &tx,
            by,
            event.changing(Some(before), Some(switches(&head)))?,
        )
        .await?;
        tx.commit().await?;
        self.engine.signal(Topic::cluster(cluster));
        Ok(head)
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

fn switches(head: &ClusterState) -> serde_json::Value {
    serde_json::json!({"paused": head.paused, "outOfServiceDevices": head.out_of_service(), "strangeMarkers": head.notes.strange_markers})
}
