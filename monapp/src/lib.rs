//! The monitoring app, which reads the devices for Prometheus, health and billing. It keeps no
//! state: everything that it knows is a poll or two old.
//!
//! Every monapp reads every device, so any of them can answer a tenant in full. Three things must
//! happen only once for a device: serving the operator's series, remote write, and the report to
//! the API. The monapp that holds the device's lease does them.

mod activation;
mod cache;
pub mod command;
mod looking_glass;
mod poll;
mod remote_write;
mod routes;
mod series;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use cache::ReadingCache;
pub use remote_write::RemoteWrite;
use tokio::time::sleep;
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};
use trunkline_client::Client;
use trunkline_device::Sensors;
use trunkline_domain::id::AgentId;
use trunkline_runtime::{Listener, recorder};

const METRIC_HELP: [(&str, &str); 5] = [
    (
        "trunkline_monapp_api_up",
        "Whether the API answered the last call for the list of devices.",
    ),
    (
        "trunkline_monapp_device_up",
        "Whether this monapp has a recent reading of a device.",
    ),
    (
        "trunkline_monapp_lease_held",
        "Whether this monapp speaks for a device.",
    ),
    (
        "trunkline_monapp_read_seconds",
        "How long reading a device took.",
    ),
    (
        "trunkline_monapp_remote_writes_total",
        "Remote writes, by outcome.",
    ),
];

pub struct Monapp {
    /// Two monapps that run at the same time must have different ids.
    pub id: AgentId,
    pub api: Client,
    pub sensors: Sensors,
    pub settings: Settings,
}

pub struct Settings {
    /// How often each device is read.
    pub interval: Duration,
    /// A trunk this old is billed even if no session on it ever came up.
    pub activate_after: Duration,
    /// Whether `/metrics` answers without a token.
    pub public_metrics: bool,
    pub remote_write: Option<RemoteWrite>,
}

/// The state that a running monapp's tasks share.
struct Shared {
    monapp: Monapp,
    cache: ReadingCache,
}

impl Monapp {
    /// Runs until `stop` is cancelled. The monapp then gives up its leases, so that another one
    /// takes over with its next poll.
    pub async fn run(mut self, listener: Listener, stop: CancellationToken) {
        recorder::install(&METRIC_HELP);
        self.api = self
            .api
            .with_timeouts(Duration::from_secs(5), Duration::from_secs(1));
        let shared = Arc::new(Shared {
            monapp: self,
            cache: ReadingCache::default(),
        });
        let tasks = TaskTracker::new();
        // Dropping a handle aborts its task, so no device's task outlives this future.
        let mut polls = BTreeMap::new();
        let discover = async {
            loop {
                let devices = shared.monapp.api.monitored_devices().await;
                metrics::gauge!("trunkline_monapp_api_up").set(u8::from(devices.is_ok()));
                match devices {
                    Ok(devices) => {
                        polls.retain(|device, _| devices.contains(device));
                        shared.cache.keep_only(&devices);
                        for device in devices {
                            polls.entry(device.clone()).or_insert_with(|| {
                                let poll = poll::run(shared.clone(), device, stop.clone());
                                AbortOnDropHandle::new(tasks.spawn(poll))
                            });
                        }
                    }
                    Err(error) => tracing::warn!("cannot list the devices: {error}"),
                }
                sleep(shared.monapp.settings.interval).await;
            }
        };
        let jobs = async {
            tokio::join!(
                discover,
                activation::run(&shared),
                remote_write::run(&shared),
                looking_glass::run(&shared)
            )
        };
        tokio::join!(
            stop.run_until_cancelled(jobs),
            listener.serve(routes::all(shared.clone()), stop.clone())
        );
        tasks.close();
        tasks.wait().await;
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(30),
            activate_after: Duration::from_secs(90 * 24 * 60 * 60),
            public_metrics: false,
            remote_write: None,
        }
    }
}
