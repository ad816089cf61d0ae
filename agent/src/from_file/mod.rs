//! Deploys from a config file, for `--source file`, `reconcile` and `import`.
//!
//! `watch` publishes each valid revision of the file, `cluster` puts it on one cluster's devices,
//! and `mirror` pushes it to the API. The three share only channels that hold the latest value, so
//! nothing that the API does can hold up a deploy.

mod cluster;
mod deployer;
mod error;
mod mirror;
mod protection;
mod status;
mod watch;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc, time::Duration};

pub use deployer::{ClaimPolicy, Deployer};
pub use error::DeployError;
pub use protection::ProtectionDigest;
use tokio::sync::watch::Sender;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use trunkline_client::Client;
use trunkline_device::Devices;
use trunkline_domain::id::DeviceName;

use crate::{Agent, metrics};

/// An agent that deploys a config file.
pub struct FileAgent {
    pub file: PathBuf,
    pub devices: Devices,
    /// Dead devices, which deploys leave out.
    pub skipped: Vec<DeviceName>,
    /// How often an idle cluster's devices are checked for hand edits.
    pub drift_interval: Duration,
}

pub enum Source {
    /// The agent deploys the file, and uses no server.
    File,
    /// The agent deploys the file, pushes it to this API, and compares the two.
    Reconcile(Client),
    /// The file is pushed to the API. It feeds a cluster only until this API agent has taken the
    /// cluster over.
    Import(Box<Agent>),
}

impl FileAgent {
    /// Runs until `stop` is cancelled, and then finishes the deploys in progress.
    pub async fn run(self, source: Source, stop: CancellationToken) {
        metrics::install();
        let agent = Arc::new(self);
        let tasks = TaskTracker::new();
        let revisions = Sender::new(None);
        let statuses = Sender::default();
        let (api, api_agent) = match source {
            Source::File => (None, None),
            Source::Reconcile(api) => (Some(api), None),
            Source::Import(api_agent) => (Some(api_agent.api.clone()), Some(api_agent)),
        };
        let importing = api_agent.is_some();
        let policy = if importing {
            ClaimPolicy::OnlyFromFile
        } else {
            ClaimPolicy::IfUnchanged
        };
        // Until the API knows which clusters the file feeds, it would take their markers for those
        // of another installation. So the API agent waits for this token, which is cancelled once
        // `mirror` has tried to tell the API, or if the file is invalid.
        let api_agent_may_start = CancellationToken::new();

        let mut started_clusters = BTreeSet::new();
        let watch = watch::run(&agent.file, |revision| {
            let Some(revision) = revision else {
                return api_agent_may_start.cancel();
            };
            revisions.send_replace(Some(revision.clone()));
            for cluster in revision.configs.keys() {
                if started_clusters.insert(cluster.clone()) {
                    tasks.spawn(cluster::run(
                        agent.clone(),
                        Deployer::new(cluster.clone(), policy),
                        revisions.subscribe(),
                        statuses.clone(),
                        stop.clone(),
                    ));
                }
            }
        });
        let mirror = async {
            let Some(api) = api else { return };
            mirror::run(
                &agent,
                api,
                importing,
                revisions.subscribe(),
                statuses.subscribe(),
                &api_agent_may_start,
            )
            .await
        };
        let run_api_agent = async {
            let Some(api_agent) = api_agent else { return };
            let may_start = api_agent_may_start.cancelled();
            if stop.run_until_cancelled(may_start).await.is_some() {
                api_agent.run(stop.clone()).await;
            }
        };
        tokio::join!(
            stop.run_until_cancelled(watch),
            stop.run_until_cancelled(mirror),
            run_api_agent
        );
        tasks.close();
        tasks.wait().await;
    }
}
