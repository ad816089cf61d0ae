//! Gives an agent the next version of a cluster's config, and takes its report of the attempt.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;
use trunkline_domain::{
    Reason, Refusal,
    config::ClusterConfig,
    id::{AttemptId, ClusterId, DeviceName},
    inventory::{Device, OnDrift, OnReject},
    marker::{Epoch, Marker, Version},
    queue::{Attempt, Outcome, Pace},
};
use trunkline_entities::{
    Result, Tx, Writes,
    clusters::{
        self, ClusterState, Trouble, drift,
        versions::{self, Commands},
    },
};

use super::{
    absence,
    cluster::{all_but, decrypt_config, found, layout, lock_as_holder},
    markers::{require_own_markers, require_ready},
};
use crate::engine::{Engine, signals::Topic};

/// How a cluster stands, for its agent.
pub struct PollResult {
    pub head: ClusterState,
    /// Those in service.
    pub devices: Vec<Device>,
    /// Those that are behind, while the agent may try them.
    pub behind: Vec<Device>,
    /// Whether the agent may touch the devices now: the cluster is neither paused nor backing off.
    pub ready: bool,
    pub next: Option<Version>,
}

pub struct Taken {
    pub attempt: Attempt,
    pub config: ClusterConfig,
    /// Set when the devices have had this version.
    pub drift_check: Option<OnDrift>,
}

pub struct Newest {
    pub head: ClusterState,
    pub config: ClusterConfig,
    /// Whether a file feeds the cluster, and other orders wait for that to end.
    pub has_waiting_orders: bool,
}

/// For each device with hand edits: what undoes them, and whether that was done.
pub type Drift = BTreeMap<DeviceName, (String, bool)>;

pub enum Report {
    Deployed {
        attempt: AttemptId,
        commands: Commands,
        drift: Drift,
    },
    /// There is no attempt when a device failed before the agent could take a version.
    Failed {
        attempt: Option<AttemptId>,
        device: DeviceName,
        rejected: bool,
        message: String,
        /// Each device that did not answer, with its error.
        unreachable: BTreeMap<DeviceName, String>,
    },
}

/// The calls that an agent makes for each deploy.
#[derive(Clone)]
pub struct Deploys {
    pub(super) engine: Engine,
    pub(super) set_aside_after: Duration,
}

impl Deploys {
    /// Returns as soon as there is something to apply, or else after `timeout`.
    pub async fn poll(&self, cluster: &ClusterId, timeout: Duration) -> Result<PollResult> {
        let deadline = Instant::now() + timeout;
        let mut listener = self.engine.signals.listen(Topic::cluster(cluster));
        loop {
            let head = found(
                cluster,
                clusters::get(self.engine.store.db(), cluster).await?,
            )?;
            let backoff = head
                .notes
                .retry_at
                .and_then(|due| (due - head.now).to_std().ok());
            let unsettled = head.notes.trouble.is_some() || head.has_markers_to_overwrite();
            let next = head
                .queue
                .next()
                .or(unsettled.then_some(head.queue.deployed));
            let next = next.filter(|_| head.notes.mirror.is_none());
            let ready = !head.paused && backoff.is_none();
            let left = deadline.saturating_duration_since(Instant::now());
            if ready && next.is_some() || left.is_zero() || self.engine.stopping.is_cancelled() {
                let inventory = self
                    .engine
                    .store
                    .inventory_of(self.engine.store.db(), &head)
                    .await?;
                let layout = layout(&inventory, cluster)?;
                let scoped = |device| inventory.scoped(layout, device);
                let devices = all_but(layout, head.skipped()).map(scoped).collect();
                let may_catch_up = !head.paused && head.notes.mirror.is_none();
                let behind = head.behind().into_iter().filter(|_| may_catch_up);
                let behind = behind
                    .filter_map(|name| layout.device(&name))
                    .map(scoped)
                    .collect();
                return Ok(PollResult {
                    head,
                    devices,
                    behind,
                    ready,
                    next,
                });
            }
            self.engine
                .await_news(&mut listener, left.min(backoff.unwrap_or(left)))
                .await;
        }
    }

    /// Marks the next version dirty and returns its config. `markers` must be those of the devices in service.
    pub async fn take(
        &self,
        cluster: &ClusterId,
        epoch: Epoch,
        markers: BTreeMap<DeviceName, Marker>,
    ) -> Result<Taken> {
        let (tx, mut head, inventory) = lock_as_holder(&self.engine.store, cluster, epoch).await?;
        let layout = layout(&inventory, cluster)?;
        if head.notes.mirror.is_some() {
            return Err(Refusal::new(
                Reason::ClusterPaused,
                format!("A config file feeds {cluster}."),
            )
            .into());
        }
        require_ready(&head, layout, head.skipped(), &markers)?;
        let tx = require_own_markers(tx, &mut head, markers).await?;
        let settled = head.queue.next().is_none() && !head.has_markers_to_overwrite();
        let attempt = head.queue.take(AttemptId::generate());
        let pieces =
            versions::config_along(&tx, cluster, attempt.version, clusters::saving(&head)?).await?;
        tx.commit().await?;
        let config = decrypt_config(&self.engine.store, inventory.topology(layout), pieces)?;
        Ok(Taken {
            attempt,
            config,
            drift_check: settled.then_some(layout.on_drift),
        })
    }

    /// `config(last_new)`, to look at. Nothing becomes dirty, so it must not be applied.
    pub async fn newest_config(
        &self,
        cluster: &ClusterId,
        without_waiting_orders: bool,
    ) -> Result<Newest> {
        let tx = self.engine.store.snapshot().await?;
        let head = found(cluster, clusters::get(&tx, cluster).await?)?;
        let inventory = self.engine.store.inventory_of(&tx, &head).await?;
        let waiting = versions::of_waiting_orders(&tx, cluster).await?;
        let has_waiting_orders = !waiting.is_empty();
        let left_out = if without_waiting_orders {
            waiting
        } else {
            Vec::new()
        };
        let pieces = versions::config_without(&tx, cluster, head.queue.last_new, left_out).await?;
        let config = decrypt_config(
            &self.engine.store,
            inventory.topology(layout(&inventory, cluster)?),
            pieces,
        )?;
        Ok(Newest {
            head,
            config,
            has_waiting_orders,
        })
    }

    /// A report that was sent before does nothing.
    pub async fn report(&self, cluster: &ClusterId, epoch: Epoch, report: Report) -> Result<()> {
        let (tx, mut head, inventory) = lock_as_holder(&self.engine.store, cluster, epoch).await?;
        let deployed_before = head.queue.deployed;
        let (attempt, outcome) = match &report {
            Report::Deployed { attempt, .. } => (Some(attempt), Outcome::Deployed),
            Report::Failed {
                attempt,
                rejected: true,
                ..
            } => (attempt.as_ref(), Outcome::Rejected),
            Report::Failed { attempt, .. } => (attempt.as_ref(), Outcome::Unreachable),
        };
        let Some(pace) = attempt.map_or(Some(Pace::BackOff), |id| {
            Some(head.queue.report(id, outcome)?.1)
        }) else {
            return Ok(());
        };
        let mut writes = Writes::default();
        let mut silent = BTreeMap::new();
        match report {
            Report::Deployed {
                commands, drift, ..
            } => {
                note_drift(&tx, &mut head, drift).await?;
                if head.queue.deployed > deployed_before {
                    writes = versions::record_commands(cluster, head.queue.deployed, &commands)?;
                }
                absence::confirm(&tx, &mut head).await?;
            }
            Report::Failed {
                device,
                rejected,
                message,
                unreachable,
                ..
            } => {
                silent = unreachable;
                tracing::warn!(%cluster, %device, rejected, "a deploy failed: {message}");
                if let Some(blamed) = head.queue.blamed().filter(|_| rejected) {
                    versions::record_rejection(
                        &tx,
                        cluster,
                        blamed,
                        &format!("{device}: {message}"),
                    )
                    .await?;
                }
                let same = head
                    .notes
                    .trouble
                    .take()
                    .filter(|earlier| earlier.device == device && earlier.rejected == rejected);
                head.notes.trouble = Some(Trouble {
                    since: same.map_or(head.now, |earlier| earlier.since),
                    device,
                    rejected,
                    message,
                });
            }
        }
        if pace == Pace::BackOff {
            head.notes.retry_at =
                Some(head.now + self.engine.settings.backoff(head.notes.setbacks));
            head.notes.setbacks = head.notes.setbacks.saturating_add(1);
        }
        absence::note_unreachable(
            &tx,
            &mut head,
            layout(&inventory, cluster)?,
            silent,
            self.set_aside_after,
        )
        .await?;
        // The blamed operation rolls itself back, because this transaction may not lock it. Until then it is as if held.
        head.to_roll_back = head.queue.blamed().filter(|_| {
            inventory
                .cluster(cluster)
                .is_some_and(|c| c.on_reject == OnReject::Rollback)
        });
        let last = head.to_roll_back.unwrap_or(head.queue.deployed);
        let writes = writes.and(clusters::saving(&head)?);
        let woken = versions::operations_in(&tx, cluster, deployed_before, last, writes).await?;
        tx.commit().await?;
        woken.into_iter().for_each(|hint| self.engine.hint(hint));
        let outcome = format!("{outcome:?}").to_lowercase();
        metrics::counter!("trunkline_deploys_total", "cluster" => cluster.to_string(), "outcome" => outcome)
            .increment(1);
        Ok(())
    }
}

async fn note_drift(tx: &Tx, head: &mut ClusterState, found: Drift) -> Result<()> {
    // It must be seen at 0, or Prometheus misses the first repair.
    let repairs =
        metrics::counter!("trunkline_drift_repairs_total", "cluster" => head.id.to_string());
    if found.is_empty() && head.notes.drifted.is_empty() {
        return Ok(());
    }
    head.notes.drifted.clear();
    for (device, (commands, repaired)) in found {
        drift::record(tx, &head.id, &device, &commands).await?;
        if repaired {
            repairs.increment(1);
        } else {
            head.notes.drifted.insert(device);
        }
    }
    drift::end_all_but(tx, &head.id, &head.notes.drifted).await
}
