//! Puts each cluster's config on its devices. It keeps no state: all that it knows comes from the devices, and from
//! the API or a config file.

mod attempt;
mod catch_up;
mod cluster;
pub mod command;
pub mod from_file;
pub mod metrics;
pub mod survey;
mod takeover;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio_util::{sync::CancellationToken, task::TaskTracker};
use trunkline_client::Client;
use trunkline_device::Devices;
use trunkline_domain::id::{AgentId, ClusterId};

pub struct Agent {
    /// An agent that starts again under the same id takes its leases back at once, so two at a time must differ.
    pub id: AgentId,
    pub api: Client,
    pub devices: Devices,
    /// How often an idle cluster's devices are checked for hand edits.
    pub drift_interval: Duration,
}

impl Agent {
    /// Works every cluster that its token allows, each in a task of its own. When `stop` is cancelled it finishes the
    /// deploys in hand and gives up its leases.
    pub async fn run(mut self, stop: CancellationToken) {
        metrics::install();
        // An address that hangs must be left well within a lease.
        self.api = self
            .api
            .with_timeouts(Duration::from_secs(3), Duration::from_secs(5));
        let agent = Arc::new(self);
        let tasks = TaskTracker::new();
        // Whatever ends this future ends the clusters' tasks too.
        let mut working: BTreeMap<ClusterId, _> = BTreeMap::new();
        let discover = async {
            loop {
                let clusters = agent.api.agent_clusters().await;
                ::metrics::gauge!("trunkline_agent_api_up").set(u8::from(clusters.is_ok()));
                match clusters {
                    Ok(clusters) => {
                        for (gone, _) in
                            working.extract_if(.., |cluster, _| !clusters.contains(cluster))
                        {
                            ::metrics::gauge!("trunkline_agent_lease_held", "cluster" => gone.to_string()).set(0);
                        }
                        for cluster in clusters {
                            working.entry(cluster.clone()).or_insert_with(|| {
                                let stop = stop.child_token();
                                let task = tasks.spawn(cluster::work(agent.clone(), cluster, stop));
                                tokio_util::task::AbortOnDropHandle::new(task)
                            });
                        }
                    }
                    Err(error) => tracing::warn!("cannot list the clusters: {error}"),
                }
                let pause = Duration::from_secs(if working.is_empty() { 1 } else { 5 });
                tokio::time::sleep(agent.drift_interval.min(pause)).await;
            }
        };
        stop.run_until_cancelled(discover).await;
        tasks.close();
        tasks.wait().await;
    }
}
