//! Pushes each revision of the file to the API, and reports where the API's config differs from
//! what the devices got.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use metrics::gauge;
use tokio::{
    sync::watch::Receiver,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;
use trunkline_client::{Client, Error, Result};
use trunkline_config_file::{
    LiveState,
    compare::differences,
    merge::Authority,
    plan::{Prune, Scope},
    push::{Push, PushProgress},
};
use trunkline_domain::{
    Reason,
    difference::{Difference, MAX_DIFFERENCES_KEPT},
    id::ClusterId,
    inventory::Inventory,
    listed,
};
use trunkline_wire::{
    agent::NewestConfig,
    migration::{ComparisonRequest, MirrorRequest},
};

use super::{
    FileAgent,
    status::{ClusterStatus, State, Statuses},
    watch::Revision,
};
use crate::report::truncate;

const INVENTORY_PATH: &str = "/inventory/v1/document";
/// The longest time between two rounds. A round's comparison also tells the server that the agent
/// is alive.
const MAX_ROUND_INTERVAL: Duration = Duration::from_secs(30);
/// The longest wait before a failed push is retried. It is long because each try may make a device
/// refuse the same order again.
const MAX_PUSH_BACKOFF: Duration = Duration::from_secs(300);
const MAX_PUSH_ERROR_BYTES: usize = 4 * 1024;
const MAX_DEPLOY_ERROR_BYTES: usize = 1024;

/// The error says why the API does not have all of a revision.
type PushResult = std::result::Result<(), String>;

struct Mirror<'a> {
    agent: &'a FileAgent,
    api: Client,
    /// In an import, the API agent deploys what is pushed, so there is nothing to compare.
    importing: bool,
    /// Cancelled after the first try to tell the API which clusters the file feeds.
    api_agent_may_start: &'a CancellationToken,
    /// When to push next. It is `None` once the API has the revision.
    next_push: Option<Instant>,
    backoff: Duration,
    /// Why the API does not have the revision. It is empty if the last push succeeded.
    push_error: String,
    /// The clusters that the file feeds, as far as the API has agreed.
    mirrored_clusters: BTreeSet<ClusterId>,
    /// The differences that the last comparison found on each cluster, which are not logged again.
    logged_differences: BTreeMap<ClusterId, Vec<Difference>>,
}

/// Keeps the API in line with the newest revision, until one of the channels closes.
pub async fn run(
    agent: &FileAgent,
    api: Client,
    importing: bool,
    mut revisions: Receiver<Option<Revision>>,
    mut statuses: Receiver<Statuses>,
    api_agent_may_start: &CancellationToken,
) {
    let mut mirror = Mirror {
        agent,
        api: api.with_timeouts(Duration::from_secs(60), Duration::from_secs(2)),
        importing,
        api_agent_may_start,
        next_push: None,
        backoff: Duration::ZERO,
        push_error: String::new(),
        mirrored_clusters: BTreeSet::new(),
        logged_differences: BTreeMap::new(),
    };
    loop {
        let revision = revisions.borrow_and_update().clone();
        let sync = async {
            let Some(revision) = revision else {
                return std::future::pending().await;
            };
            mirror.keep_in_sync(&revision, &mut statuses).await
        };
        // A new revision drops the push in progress. That is safe at any point, because the new
        // revision's push does whatever was left undone.
        tokio::select! {
            () = sync => return,
            changed = revisions.changed() => if changed.is_err() { return },
        }
    }
}

impl Mirror<'_> {
    /// Waits until every cluster has tried the revision, and then runs one round after another.
    async fn keep_in_sync(&mut self, revision: &Revision, updates: &mut Receiver<Statuses>) {
        self.next_push = Some(Instant::now());
        self.backoff = Duration::from_millis(500);
        let all_have_tried = |statuses: &Statuses| {
            revision.configs.keys().all(|cluster| {
                statuses
                    .get(cluster)
                    .is_some_and(|status| Arc::ptr_eq(&status.revision, revision))
            })
        };
        loop {
            let statuses = updates
                .wait_for(all_have_tried)
                .await
                .map(|statuses| statuses.clone());
            let Ok(mut statuses) = statuses else { return };
            statuses.retain(|cluster, _| revision.configs.contains_key(cluster));

            let result = self.run_round(revision, &statuses).await;
            self.api_agent_may_start.cancel();
            if !self.importing {
                let api_is_down = result.as_ref().is_err_and(Error::is_retryable);
                gauge!("trunkline_agent_api_up").set(u8::from(!api_is_down));
            }
            if let Err(error) = result {
                self.record_push(Err(error.to_string()));
                self.next_push = Some(Instant::now());
            }
            let interval = self.agent.drift_interval.min(MAX_ROUND_INTERVAL);
            let until_push = self.next_push.map(|due| {
                due.saturating_duration_since(Instant::now())
                    .max(Duration::from_secs(1))
            });
            let pause = until_push.map_or(interval, |until_push| until_push.min(interval));
            tokio::select! {
                () = sleep(pause) => {}
                _ = updates.changed() => {}
            }
        }
    }

    /// Announces the file's clusters, pushes the revision if a push is due, and then compares.
    async fn run_round(&mut self, revision: &Revision, statuses: &Statuses) -> Result<()> {
        let obstacle = self.announce_clusters(revision, statuses).await?;
        if let Some(due) = self.next_push {
            if let Some(obstacle) = obstacle {
                self.record_push(Err(obstacle));
            } else if due <= Instant::now() {
                let pushed = self.push(revision, statuses).await?;
                self.backoff = (self.backoff * 2).min(MAX_PUSH_BACKOFF);
                self.next_push = pushed.is_err().then(|| Instant::now() + self.backoff);
                self.record_push(pushed);
            }
        }
        if self.importing {
            Ok(())
        } else {
            self.compare(revision, statuses).await
        }
    }

    /// Tells the API which clusters the file feeds. Returns the reason why the revision must not be
    /// pushed, if there is one. Orders on a mirrored cluster finish without a deploy, so they may
    /// record only what its devices already have.
    async fn announce_clusters(
        &mut self,
        revision: &Revision,
        statuses: &Statuses,
    ) -> Result<Option<String>> {
        let mut obstacle = None;
        self.mirrored_clusters.clear();
        for (cluster, ClusterStatus { epoch, state, .. }) in statuses {
            let holds_devices = epoch.is_some() && !state.is_released();
            if self.importing && !holds_devices {
                continue;
            }
            if holds_devices {
                let request = MirrorRequest {
                    installation_id: revision.wanted.estate.installation.clone(),
                    epoch: *epoch,
                };
                let needs_push = match self.api.mirror(cluster, &request).await {
                    Ok(switched) => switched.changed,
                    Err(error) if error.reason() == Some(Reason::NotFound) => true,
                    Err(error) if self.importing && error.reason() == Some(Reason::LeaseLost) => {
                        continue;
                    }
                    Err(error) => return Err(error),
                };
                self.mirrored_clusters.insert(cluster.clone());
                if needs_push {
                    self.next_push.get_or_insert_with(Instant::now);
                }
            }
            if let State::Failed(cause) | State::Released(cause) = state {
                obstacle = Some(format!(
                    "The file is not on {cluster}, so it is not pushed: {cause}"
                ));
            }
        }
        Ok(obstacle)
    }

    /// Pushes the revision's inventory and then its resources. The outer error means that the API
    /// could not be used at all.
    async fn push(&mut self, revision: &Revision, statuses: &Statuses) -> Result<PushResult> {
        let inventory = &revision.inventory;
        // Once the API deploys a cluster, the API's inventory is more than a copy of the file's.
        let exact_copy = !self.importing
            || statuses
                .keys()
                .all(|cluster| self.mirrored_clusters.contains(cluster));
        let mut inventory_refusal = self.push_inventory(inventory, exact_copy).await?;
        // The inventory may have added clusters, which the API could not be told about before.
        self.announce_clusters(revision, statuses).await?;
        self.api_agent_may_start.cancel();
        let (scope, authority) = if self.importing {
            (Scope::ListedFolders, Authority::Shared)
        } else {
            (Scope::Everywhere, Authority::Mirror)
        };
        // While the file feeds a cluster, nobody else's order can finish there, so the push does
        // not wait long for one.
        let timeout = if exact_copy || !self.mirrored_clusters.is_empty() {
            Duration::from_secs(5)
        } else {
            Duration::from_secs(300)
        };
        let prune = Prune {
            scope,
            networks: false,
        };
        let push = Push {
            api: &self.api,
            file: &revision.wanted,
            inventory,
            prune,
            authority,
            idle_timeout: timeout,
            on_progress: &log_progress,
        };
        let pushed = push.run().await;
        // The API refuses an inventory that drops a port until the port's trunk is gone. The push
        // may just have deleted that trunk.
        if inventory_refusal.is_some() {
            inventory_refusal = self.push_inventory(inventory, exact_copy).await?;
        }
        let push_error = pushed.err().map(|error| error.to_string());
        let errors: Vec<_> = push_error.into_iter().chain(inventory_refusal).collect();
        Ok(if errors.is_empty() {
            Ok(())
        } else {
            Err(errors.join("\n"))
        })
    }

    /// Returns the API's refusal, if there is one. Without `exact_copy`, the API keeps its own
    /// values wherever the file has not changed.
    async fn push_inventory(&self, file: &Inventory, exact_copy: bool) -> Result<Option<String>> {
        match self.api.push_inventory(file, exact_copy).await {
            Ok(_) if exact_copy => Ok(None),
            Ok(_) => {
                let stored: Inventory = self.api.get(INVENTORY_PATH).await?;
                let kept = stored.differences_from(Some(file)).unwrap_or_default();
                if !kept.is_empty() {
                    let paths = listed(kept.iter().map(|difference| &difference.path));
                    tracing::warn!(
                        "the API keeps its own inventory where the file has not changed: {paths}"
                    );
                }
                Ok(None)
            }
            Err(error) if error.is_retryable() => Err(error),
            Err(error) => Ok(Some(format!("The inventory was refused: {error}"))),
        }
    }

    /// Puts the result in the metrics and the log, and keeps it for the next comparison's report.
    fn record_push(&mut self, result: PushResult) {
        let error = truncate(result.err().unwrap_or_default(), MAX_PUSH_ERROR_BYTES);
        gauge!("trunkline_agent_file_pushed").set(u8::from(error.is_empty()));
        if error.is_empty() {
            tracing::info!("the API has the file");
        } else if error != self.push_error {
            tracing::warn!("the API does not have the file: {error}");
        }
        self.push_error = error;
    }

    /// Compares the file with the API's newest config on each cluster that the file feeds, and
    /// reports the differences to the API.
    async fn compare(&mut self, revision: &Revision, statuses: &Statuses) -> Result<()> {
        let mut configs = Vec::new();
        for (cluster, status) in statuses {
            if status.state.is_released() {
                continue;
            }
            let Some(epoch) = status.epoch else {
                continue;
            };
            match self.api.newest_config(cluster, false).await {
                // The API lacks the cluster, and the push error already says why.
                Err(error)
                    if matches!(error.reason(), Some(Reason::NotFound | Reason::NoInventory)) => {}
                newest => configs.push((cluster, &status.state, epoch, newest?)),
            }
        }
        // The snapshot is read after the configs, so that it has a name for each resource in them.
        let live = LiveState::from(self.api.snapshot().await?);
        for (cluster, state, epoch, newest) in configs {
            let mut all_differences = self.deploy_gaps(cluster, state, &newest);
            if !matches!(state, State::Failed(_)) {
                all_differences.extend(differences(
                    (&revision.configs[cluster], &revision.wanted.estate),
                    (&newest.config, &live.estate),
                ));
            }
            let total = all_differences.len();
            gauge!("trunkline_agent_file_differences", "cluster" => cluster.to_string())
                .set(total as f64);
            let differences: Vec<_> = all_differences
                .into_iter()
                .take(MAX_DIFFERENCES_KEPT)
                .collect();
            self.log_differences(cluster, &differences);
            let request = ComparisonRequest {
                epoch,
                version: newest.version,
                unlisted: (total - differences.len()) as i64,
                differences,
                push_error: self.push_error.clone(),
            };
            self.api.report_comparison(cluster, &request).await?;
        }
        Ok(())
    }

    /// Lists where the devices do not have the file. These gaps count as differences, because an
    /// API that equals the file proves nothing about such a device.
    fn deploy_gaps(
        &self,
        cluster: &ClusterId,
        state: &State,
        newest: &NewestConfig,
    ) -> Vec<Difference> {
        let gap = |resource, file| Difference {
            resource,
            field: "deployed".to_owned(),
            file,
            api: "expects it".to_owned(),
        };
        let cluster_problem = match state {
            State::Failed(cause) => Some(truncate(format!("no: {cause}"), MAX_DEPLOY_ERROR_BYTES)),
            State::Drifted(devices) => Some(format!("with hand edits on {devices}")),
            State::Deployed | State::Released(_) => None,
        };
        let mut gaps = Vec::new();
        if let Some(problem) = cluster_problem {
            gaps.push(gap(format!("cluster {cluster}"), problem));
        }
        for device in &newest.config.topology.devices {
            let name = &device.name;
            if self.agent.skipped.contains(name) && !newest.out_of_service_devices.contains(name) {
                gaps.push(gap(
                    format!("device {name}"),
                    "no: it is skipped".to_owned(),
                ));
            }
        }
        gaps
    }

    /// Logs each difference when it first appears, and logs once more when all are gone.
    fn log_differences(&mut self, cluster: &ClusterId, differences: &[Difference]) {
        let previous = self
            .logged_differences
            .insert(cluster.clone(), differences.to_vec())
            .unwrap_or_default();
        for difference in differences {
            if previous.contains(difference) {
                continue;
            }
            let Difference {
                resource,
                field,
                file,
                api,
            } = difference;
            tracing::error!(%cluster, resource, field, file, api, "the API differs from the file");
        }
        if differences.is_empty() && !previous.is_empty() {
            tracing::info!(%cluster, "the API agrees with the file again");
        }
    }
}

fn log_progress(news: PushProgress) {
    match news {
        PushProgress::Planned(plan) if !plan.phases.is_empty() => {
            tracing::info!(steps = plan.steps().count(), "pushing the file")
        }
        PushProgress::Ended(step, Ok(()), ..) => tracing::debug!("{step}"),
        PushProgress::Waiting(operation, reason) => {
            tracing::debug!(operation, "waiting for {reason}")
        }
        PushProgress::Planned(_) | PushProgress::Ended(..) => {}
    }
}
