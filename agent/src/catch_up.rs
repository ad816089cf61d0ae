//! Keeps trying the devices that are behind, and gives each one that answers the deployed config.

use std::{
    collections::BTreeMap,
    slice,
    time::{Duration, Instant},
};

use futures::future::join_all;
use trunkline_client::Result;
use trunkline_device::FailureKind;
use trunkline_domain::{
    id::{ClusterId, DeviceName},
    inventory::Device,
    marker::Fence,
};
use trunkline_wire::agent::{CatchUp, ReportRequest, TakeRequest};

use crate::{Agent, report};

/// The earliest time at which each device that failed to catch up is tried again. The agent keeps
/// these times from one lease to the next.
#[derive(Default)]
pub struct Backoffs(BTreeMap<DeviceName, Instant>);

impl Backoffs {
    pub fn is_due(&self, device: &Device) -> bool {
        self.0
            .get(&device.name)
            .is_none_or(|retry_at| *retry_at <= Instant::now())
    }

    /// The cluster's deploys wait while a device catches up. So that a device that hangs does not
    /// starve them, its backoff is twenty times as long as the failed try, or `min_delay` if that
    /// is longer.
    pub fn record_failure(&mut self, device: &Device, elapsed: Duration, min_delay: Duration) {
        let retry_at = Instant::now() + min_delay.max(20 * elapsed);
        self.0.insert(device.name.clone(), retry_at);
    }
}

/// Waits for `delay`, and then returns the devices that answer. The probe only reads, so deploys
/// may go on meanwhile. If `devices` is empty, it never returns.
pub async fn probe(agent: &Agent, devices: Vec<Device>, delay: Duration) -> Vec<Device> {
    if devices.is_empty() {
        return std::future::pending().await;
    }
    tokio::time::sleep(delay).await;
    let answers = join_all(devices.iter().map(|device| agent.devices.check(device))).await;
    devices
        .into_iter()
        .zip(answers)
        .filter(|(_, answer)| answer.is_ok())
        .map(|(device, _)| device)
        .collect()
}

/// Fences one device, gives it the deployed config, and reports to the API. Returns how the device
/// failed, or `None` if it has caught up. An error means that a call to the API failed.
pub async fn run(
    agent: &Agent,
    cluster: &ClusterId,
    fence: &Fence,
    device: &Device,
) -> Result<Option<FailureKind>> {
    let mut version = 0;
    let outcome = match agent.devices.fence(slice::from_ref(device), fence).await {
        Err(failure) => Err(failure),
        Ok(markers) => {
            let markers = markers
                .into_iter()
                .map(|(device, marker)| (device.to_string(), marker))
                .collect();
            let request = TakeRequest {
                epoch: fence.epoch,
                markers,
                catch_up_device: Some(device.name.clone()),
            };
            let job = agent.api.take(cluster, &request).await?;
            version = job.version;
            // The inventory may have changed since the poll that listed the device. The config must
            // be rendered with the device as its own topology describes it.
            let device = job.config.topology.device(&device.name).unwrap_or(device);
            agent
                .devices
                .deploy(slice::from_ref(device), &job.config, fence, version, false)
                .await
        }
    };
    let failure = outcome.err();
    let kind = failure.as_ref().map(|failure| failure.kind);
    let report = ReportRequest {
        epoch: fence.epoch,
        failure: failure.map(report::log_and_convert),
        catch_up: Some(CatchUp {
            device: device.name.clone(),
            version,
        }),
        ..ReportRequest::default()
    };
    agent.api.report(cluster, &report).await?;
    Ok(kind)
}
