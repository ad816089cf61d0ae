//! Takes each revision of the file to the API, and says where the API's config differs from what the devices got.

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
    Live,
    compare::differences,
    merge::Authority,
    plan::{Prune, Scope},
    push::{News, Push},
};
use trunkline_domain::{
    Reason,
    difference::{Difference, MOST_KEPT},
    id::ClusterId,
    inventory::Inventory,
    listed,
};
use trunkline_wire::{
    agent::NewestConfig,
    migration::{ComparisonRequest, MirrorRequest},
};

use super::{
    FileAgent, Revision,
    feed::{Standing, Standings, State},
};
use crate::attempt::clip;

const INVENTORY: &str = "/inventory/v1/document";
/// A comparison also tells the server that the agent is alive.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// Each try may have a device refuse the same order again.
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

struct Mirror<'a> {
    agent: &'a FileAgent,
    api: Client,
    /// The API's agent deploys what is pushed, so there is nothing to compare.
    importing: bool,
    briefed: &'a CancellationToken,
    /// When to push next. `None` once the API has the revision.
    push_at: Option<Instant>,
    backoff: Duration,
    /// Why the API does not have the revision, or empty.
    push_error: String,
    /// The clusters that the file feeds, as far as the API has agreed.
    fed: BTreeSet<ClusterId>,
    /// What was last logged for each cluster.
    alerted: BTreeMap<ClusterId, Vec<Difference>>,
}

pub async fn run(
    agent: &FileAgent,
    api: Client,
    importing: bool,
    mut revisions: Receiver<Option<Revision>>,
    mut standings: Receiver<Standings>,
    briefed: &CancellationToken,
) {
    let mut mirror = Mirror {
        agent,
        api: api.with_timeouts(Duration::from_secs(60), Duration::from_secs(2)),
        importing,
        briefed,
        push_at: None,
        backoff: Duration::ZERO,
        push_error: String::new(),
        fed: BTreeSet::new(),
        alerted: BTreeMap::new(),
    };
    loop {
        let revision = revisions.borrow_and_update().clone();
        let follow = async {
            let Some(revision) = revision else {
                return std::future::pending().await;
            };
            mirror.follow(&revision, &mut standings).await
        };
        // A push may be dropped anywhere, and the newer revision's makes up for it.
        tokio::select! {
            () = follow => return,
            changed = revisions.changed() => if changed.is_err() { return },
        }
    }
}

impl Mirror<'_> {
    async fn follow(&mut self, revision: &Revision, standings: &mut Receiver<Standings>) {
        self.push_at = Some(Instant::now());
        self.backoff = Duration::from_millis(500);
        let tried = |all: &Standings, cluster| {
            all.get(cluster)
                .is_some_and(|standing| Arc::ptr_eq(&standing.revision, revision))
        };
        loop {
            let all = standings
                .wait_for(|all| revision.configs.keys().all(|cluster| tried(all, cluster)))
                .await
                .map(|all| all.clone());
            let Ok(mut all) = all else { return };
            all.retain(|cluster, _| revision.configs.contains_key(cluster));

            let outcome = self.round(revision, &all).await;
            self.briefed.cancel();
            if !self.importing {
                gauge!("trunkline_agent_api_up")
                    .set(u8::from(!outcome.as_ref().is_err_and(Error::is_retryable)));
            }
            if let Err(error) = outcome {
                self.note_push(Err(error.to_string()));
                self.push_at = Some(Instant::now());
            }
            let interval = self.agent.drift_interval.min(LONGEST_SILENCE);
            let until_push = self.push_at.map(|due| {
                due.saturating_duration_since(Instant::now())
                    .max(Duration::from_secs(1))
            });
            tokio::select! {
                () = sleep(until_push.map_or(interval, |wait| wait.min(interval))) => {}
                _ = standings.changed() => {}
            }
        }
    }

    async fn round(&mut self, revision: &Revision, all: &Standings) -> Result<()> {
        let obstacle = self.announce(revision, all).await?;
        match (obstacle, self.push_at) {
            (Some(obstacle), Some(_)) => self.note_push(Err(obstacle)),
            (None, Some(due)) if due <= Instant::now() => {
                let pushed = self.push(revision, all).await?;
                self.backoff = (self.backoff * 2).min(LONGEST_BACKOFF);
                self.push_at = pushed.is_err().then(|| Instant::now() + self.backoff);
                self.note_push(pushed);
            }
            _ => {}
        }
        if self.importing {
            Ok(())
        } else {
            self.compare(revision, all).await
        }
    }

    /// Tells the API which clusters the file feeds. Returns what stands in the way of a push, if anything does: orders on
    /// such a cluster finish without a deploy, so they may only record what its devices have.
    async fn announce(&mut self, revision: &Revision, all: &Standings) -> Result<Option<String>> {
        let mut obstacle = None;
        self.fed.clear();
        for (cluster, Standing { epoch, state, .. }) in all {
            if self.importing && (epoch.is_none() || matches!(state, State::Released(_))) {
                continue;
            }
            if epoch.is_some() && !matches!(state, State::Released(_)) {
                let request = MirrorRequest {
                    installation_id: revision.wanted.estate.installation.clone(),
                    epoch: *epoch,
                };
                let push_is_due = match self.api.mirror(cluster, &request).await {
                    Ok(switched) => switched.changed,
                    Err(error) if error.reason() == Some(Reason::NotFound) => true,
                    Err(error) if self.importing && error.reason() == Some(Reason::LeaseLost) => {
                        continue;
                    }
                    Err(error) => return Err(error),
                };
                self.fed.insert(cluster.clone());
                self.push_at = self.push_at.or(push_is_due.then(Instant::now));
            }
            if let State::Failed(cause) | State::Released(cause) = state {
                obstacle = Some(format!(
                    "The file is not on {cluster}, so it is not pushed: {cause}"
                ));
            }
        }
        Ok(obstacle)
    }

    /// The outer error means that the API could not be used at all.
    async fn push(
        &mut self,
        revision: &Revision,
        all: &Standings,
    ) -> Result<std::result::Result<(), String>> {
        // Once the API deploys a cluster, its inventory is no longer a mere copy of the file.
        let mirror = !self.importing || all.keys().all(|cluster| self.fed.contains(cluster));
        let refused_inventory = self.push_inventory(&revision.inventory, mirror).await?;
        // Its clusters may be new.
        self.announce(revision, all).await?;
        self.briefed.cancel();
        let (scope, authority) = match self.importing {
            true => (Scope::ListedFolders, Authority::Shared),
            false => (Scope::Everywhere, Authority::Mirror),
        };
        // While the file feeds a cluster, anyone else's order there cannot finish, so it is not worth waiting for.
        let patience = Duration::from_secs(if mirror || !self.fed.is_empty() {
            5
        } else {
            300
        });
        let prune = Prune {
            scope,
            networks: false,
        };
        let inventory = &revision.inventory;
        let push = Push {
            api: &self.api,
            file: &revision.wanted,
            inventory,
            prune,
            authority,
            patience,
            tell: &log,
        };
        let pushed = push.run().await;
        // An inventory that drops a port is refused until the port's trunk is gone.
        let refused_inventory = match refused_inventory {
            Some(_) => self.push_inventory(inventory, mirror).await?,
            None => None,
        };
        let errors: Vec<_> = pushed
            .err()
            .map(|error| error.to_string())
            .into_iter()
            .chain(refused_inventory)
            .collect();
        Ok(if errors.is_empty() {
            Ok(())
        } else {
            Err(errors.join("\n"))
        })
    }

    /// Returns the API's refusal, if there is one.
    async fn push_inventory(&self, file: &Inventory, mirror: bool) -> Result<Option<String>> {
        match self.api.push_inventory(file, mirror).await {
            Ok(_) if mirror => Ok(None),
            Ok(_) => {
                let stored: Inventory = self.api.get(INVENTORY).await?;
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

    fn note_push(&mut self, outcome: std::result::Result<(), String>) {
        let error = clip(outcome.err().unwrap_or_default(), 4 * 1024);
        gauge!("trunkline_agent_file_pushed").set(u8::from(error.is_empty()));
        if error.is_empty() {
            tracing::info!("the API has the file");
        } else if error != self.push_error {
            tracing::warn!("the API does not have the file: {error}");
        }
        self.push_error = error;
    }

    async fn compare(&mut self, revision: &Revision, all: &Standings) -> Result<()> {
        let mut configs = Vec::new();
        for (cluster, standing) in all
            .iter()
            .filter(|(_, standing)| !matches!(standing.state, State::Released(_)))
        {
            let Some(epoch) = standing.epoch else {
                continue;
            };
            match self.api.newest_config(cluster, false).await {
                // The push error says why the API lacks the cluster.
                Err(error)
                    if matches!(error.reason(), Some(Reason::NotFound | Reason::NoInventory)) => {}
                newest => configs.push((cluster, &standing.state, epoch, newest?)),
            }
        }
        // After the configs, so that it has a name for each resource in them.
        let live = Live::from(self.api.snapshot().await?);
        for (cluster, state, epoch, newest) in configs {
            let mut found = self.shortfalls(cluster, state, &newest);
            if !matches!(state, State::Failed(_)) {
                found.extend(differences(
                    (&revision.configs[cluster], &revision.wanted.estate),
                    (&newest.config, &live.estate),
                ));
            }
            gauge!("trunkline_agent_file_differences", "cluster" => cluster.to_string())
                .set(found.len() as f64);
            let unlisted = found.split_off(found.len().min(MOST_KEPT)).len() as i64;
            self.alert(cluster, &found);
            let version = newest.version;
            let push_error = self.push_error.clone();
            self.api
                .report_comparison(
                    cluster,
                    &ComparisonRequest {
                        epoch,
                        version,
                        differences: found,
                        unlisted,
                        push_error,
                    },
                )
                .await?;
        }
        Ok(())
    }

    /// Where the devices do not have the file, so that being equal to it would prove nothing.
    fn shortfalls(
        &self,
        cluster: &ClusterId,
        state: &State,
        newest: &NewestConfig,
    ) -> Vec<Difference> {
        let shortfall = |resource, file| Difference {
            resource,
            field: "deployed".to_owned(),
            file,
            api: "expects it".to_owned(),
        };
        let devices = newest
            .config
            .topology
            .devices
            .iter()
            .map(|device| &device.name);
        let skipped = devices.filter(|name| {
            self.agent.skipped.contains(name) && !newest.out_of_service_devices.contains(name)
        });
        let why_not = match state {
            State::Failed(cause) => Some(clip(format!("no: {cause}"), 1024)),
            State::Drifted(devices) => Some(format!("with hand edits on {devices}")),
            State::Deployed | State::Released(_) => None,
        };
        let skipped =
            skipped.map(|name| shortfall(format!("device {name}"), "no: it is skipped".to_owned()));
        why_not
            .map(|why| shortfall(format!("cluster {cluster}"), why))
            .into_iter()
            .chain(skipped)
            .collect()
    }

    fn alert(&mut self, cluster: &ClusterId, found: &[Difference]) {
        let before = self
            .alerted
            .insert(cluster.clone(), found.to_vec())
            .unwrap_or_default();
        for Difference {
            resource,
            field,
            file,
            api,
        } in found
            .iter()
            .filter(|difference| !before.contains(difference))
        {
            tracing::error!(%cluster, resource, field, file, api, "the API differs from the file");
        }
        if found.is_empty() && !before.is_empty() {
            tracing::info!(%cluster, "the API agrees with the file again");
        }
    }
}

fn log(news: News) {
    match news {
        News::Planned(plan) if !plan.phases.is_empty() => {
            tracing::info!(steps = plan.steps().count(), "pushing the file")
        }
        News::Ended(step, Ok(()), ..) => tracing::debug!("{step}"),
        News::Waiting(operation, reason) => tracing::debug!(operation, "waiting for {reason}"),
        News::Planned(_) | News::Ended(..) => {}
    }
}
