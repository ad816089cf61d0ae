//! NetInfra's switches on a running cluster.

use trunkline_domain::{
    Reason, Refusal,
    id::{ClusterId, DeviceName, Subject},
    listed,
};
use trunkline_entities::{
    Result,
    audit::{self, Event},
    clusters::{self, Head},
    versions,
};

use crate::{Engine, absence, rollout::layout, signals::Topic};

#[derive(Clone, Debug)]
pub enum Switch {
    /// Stops deploys and drift repair. A deploy that has begun runs to its end.
    Pause,
    Resume,
    /// Resumes a cluster that strange markers paused: its devices are overwritten with what this database has.
    AcceptMarkers,
    /// Deploys skip the device, and nothing new is placed on it.
    TakeOutOfService(DeviceName),
    ReturnToService(DeviceName),
}

impl Engine {
    pub async fn switch(&self, cluster: &ClusterId, switch: Switch, by: &Subject) -> Result<Head> {
        let (tx, mut head) = self.lock_head(cluster).await?;
        let (event, before) = (switch.event(cluster), switches(&head));
        match switch {
            Switch::Pause => {
                head.paused = true;
                // Nobody tries the devices meanwhile.
                head.notes.unreachable_since.clear();
            }
            Switch::Resume if head.notes.strange_markers.is_empty() => {
                (head.paused, head.notes.retry_at) = (false, None)
            }
            Switch::Resume => {
                let devices = listed(head.notes.strange_markers.keys());
                let message = format!(
                    "{devices} carry config that this database does not know. Use :acceptMarkers to overwrite it."
                );
                return Err(Refusal::new(Reason::ClusterPaused, message).into());
            }
            Switch::AcceptMarkers if head.notes.strange_markers.is_empty() => {}
            Switch::AcceptMarkers => {
                let markers = std::mem::take(&mut head.notes.strange_markers);
                // The next lease is then above every marker.
                head.epoch = markers
                    .values()
                    .map(|marker| marker.epoch)
                    .fold(head.epoch, Ord::max);
                head.notes.accepted_markers.extend(markers);
                (head.paused, head.lease) = (false, None);
                head.start_afresh();
            }
            Switch::TakeOutOfService(device) => {
                let inventory = self.store.inventory_of(&tx, &head).await?;
                absence::leave(&tx, &mut head, layout(&inventory, cluster)?, device, None).await?;
            }
            Switch::ReturnToService(device) if head.out_of_service().contains(&device) => {
                // Only a deploy that includes the device can reach this version.
                head.queue.last_new = versions::publish(&tx, cluster, None, &[]).await?.0;
                let back_at = Some(head.queue.last_new);
                head.notes
                    .absent
                    .entry(device)
                    .and_modify(|absence| absence.back_at = back_at);
                head.start_afresh();
            }
            Switch::ReturnToService(_) => {}
        }
        clusters::save(&tx, &head).await?;
        audit::record(
            &tx,
            by,
            event.changing(Some(before), Some(switches(&head)))?,
        )
        .await?;
        tx.commit().await?;
        self.signal(Topic::cluster(cluster));
        Ok(head)
    }
}

impl Switch {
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

fn switches(head: &Head) -> serde_json::Value {
    serde_json::json!({"paused": head.paused, "outOfServiceDevices": head.out_of_service(), "strangeMarkers": head.notes.strange_markers})
}
