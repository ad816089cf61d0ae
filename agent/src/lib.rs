//! The agent, which puts each cluster's config on its devices.
//!
//! The agent keeps no state. Everything that it knows comes from the devices, and from either the
//! API ([`Agent`]) or a config file ([`from_file::FileAgent`]).

mod attempt;
mod catch_up;
mod cluster;
pub mod command;
mod deploy;
pub mod from_file;
pub mod metrics;
mod report;
pub mod survey;
mod takeover;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use ::metrics::gauge;
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};
use trunkline_client::Client;
use trunkline_device::Devices;
use trunkline_domain::id::{AgentId, ClusterId};

/// An agent that deploys what the API publishes.
pub struct Agent {
    /// An agent that restarts under the same id takes its leases back at once, so two agents that
    /// run at the same time must have different ids.
    pub id: AgentId,
    pub api: Client,
    pub devices: Devices,
    /// How often an idle cluster's devices are checked for hand edits.
    pub drift_interval: Duration,
}

impl Agent {
    /// Serves every cluster that the agent's token allows, each in a task of its own. When `stop`
    /// is cancelled, the agent finishes the deploys in progress and gives up its leases.
    pub async fn run(mut self, stop: CancellationToken) {
        metrics::install();
        // If one of the API's addresses hangs, the agent must move on well before a lease expires.
        self.api = self
            .api
            .with_timeouts(Duration::from_secs(3), Duration::from_secs(5));
        let agent = Arc::new(self);
        let tasks = TaskTracker::new();
        // Dropping a handle aborts its task, so no cluster's task outlives this future.
        let mut cluster_tasks: BTreeMap<ClusterId, _> = BTreeMap::new();
        let discover = async {
            loop {
                let clusters = agent.api.agent_clusters().await;
                gauge!("trunkline_agent_api_up").set(u8::from(clusters.is_ok()));
                match clusters {
                    Ok(clusters) => {
                        for (removed, _) in
                            cluster_tasks.extract_if(.., |cluster, _| !clusters.contains(cluster))
                        {
                            gauge!("trunkline_agent_lease_held", "cluster" => removed.to_string())
                                .set(0);
                        }
                        for cluster in clusters {
                            cluster_tasks.entry(cluster.clone()).or_insert_with(|| {
                                let stop = stop.child_token();
                                let task = tasks.spawn(cluster::run(agent.clone(), cluster, stop));
                                AbortOnDropHandle::new(task)
                            });
                        }
                    }
                    Err(error) => tracing::warn!("cannot list the clusters: {error}"),
                }
                let pause = Duration::from_secs(if cluster_tasks.is_empty() { 1 } else { 5 });
                tokio::time::sleep(agent.drift_interval.min(pause)).await;
            }
        };
        stop.run_until_cancelled(discover).await;
        tasks.close();
        tasks.wait().await;
    }
}
