//! Reads the devices for Prometheus, health and billing. It keeps no state: all that it knows is a poll or two old.
//!
//! Every monapp reads every device, so any of them can answer a tenant in full. What must happen once (the operator's
//! series, remote write and the report to the API) is done by the one that holds the device's lease.

mod activation;
mod board;
pub mod command;
mod looks;
mod poll;
mod remote_write;
mod routes;
mod series;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use board::Board;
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

const HELP: [(&str, &str); 5] = [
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
    /// Two at a time must differ.
    pub id: AgentId,
    pub api: Client,
    pub sensors: Sensors,
    pub settings: Settings,
}

pub struct Settings {
    pub interval: Duration,
    /// A trunk this old is billed even if no session on it ever came up.
    pub activate_after: Duration,
    /// Whether `/metrics` answers without a token.
    pub public_metrics: bool,
    pub remote_write: Option<RemoteWrite>,
}

/// A monapp that is running.
struct Running {
    monapp: Monapp,
    board: Board,
}

impl Monapp {
    /// When `stop` is cancelled it gives up its leases, so that another takes over with its next poll.
    pub async fn run(mut self, listener: Listener, stop: CancellationToken) {
        recorder::install(&HELP);
        self.api = self
            .api
            .with_timeouts(Duration::from_secs(5), Duration::from_secs(1));
        let running = Arc::new(Running {
            monapp: self,
            board: Board::default(),
        });
        let tasks = TaskTracker::new();
        // Whatever ends this future ends the devices' tasks too.
        let mut polls = BTreeMap::new();
        let discover = async {
            loop {
                let devices = running.monapp.api.monitored_devices().await;
                metrics::gauge!("trunkline_monapp_api_up").set(u8::from(devices.is_ok()));
                match devices {
                    Ok(devices) => {
                        polls.retain(|device, _| devices.contains(device));
                        running.board.keep_only(&devices);
                        for device in devices {
                            polls.entry(device.clone()).or_insert_with(|| {
                                AbortOnDropHandle::new(tasks.spawn(poll::run(
                                    running.clone(),
                                    device,
                                    stop.clone(),
                                )))
                            });
                        }
                    }
                    Err(error) => tracing::warn!("cannot list the devices: {error}"),
                }
                sleep(running.monapp.settings.interval).await;
            }
        };
        let jobs = async {
            tokio::join!(
                discover,
                activation::run(&running),
                remote_write::run(&running),
                looks::run(&running)
            )
        };
        tokio::join!(
            stop.run_until_cancelled(jobs),
            listener.serve(routes::all(running.clone()), stop.clone())
        );
        tasks.close();
        tasks.wait().await;
    }
}

impl Default for Settings {
    fn default() -> Self {
        let interval = Duration::from_secs(30);
        let activate_after = Duration::from_secs(90 * 24 * 60 * 60);
        Self {
            interval,
            activate_after,
            public_metrics: false,
            remote_write: None,
        }
    }
}
