//! Keeps trying the devices that are behind, and gives each one that answers the deployed config.

use std::{
    collections::BTreeMap,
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

use crate::{Agent, attempt};

/// When each device that has failed to catch up may try again. It outlasts a lease.
#[derive(Default)]
pub struct Rests(BTreeMap<DeviceName, Instant>);

impl Rests {
    pub fn is_over(&self, device: &Device) -> bool {
        self.0
            .get(&device.name)
            .is_none_or(|until| *until <= Instant::now())
    }

    /// The cluster's deploys wait while a device catches up. So one that hangs rests for twenty times as long as it took.
    pub fn begin(&mut self, device: &Device, took: Duration, at_least: Duration) {
        self.0.insert(
            device.name.clone(),
            Instant::now() + at_least.max(20 * took),
        );
    }
}

/// After a pause, returns those that answer. It only reads, so deploys go on meanwhile. With no device it never returns.
pub async fn answering(agent: &Agent, devices: Vec<Device>, pause: Duration) -> Vec<Device> {
    if devices.is_empty() {
        return std::future::pending().await;
    }
    tokio::time::sleep(pause).await;
    let answers = join_all(devices.iter().map(|device| agent.devices.check(device))).await;
    devices
        .into_iter()
        .zip(answers)
        .filter(|(_, answer)| answer.is_ok())
        .map(|(device, _)| device)
        .collect()
}

/// Returns how it failed, if it did.
pub async fn run(
    agent: &Agent,
    cluster: &ClusterId,
    fence: &Fence,
    device: &Device,
) -> Result<Option<FailureKind>> {
    let mut version = 0;
    let outcome = match agent
        .devices
        .fence(std::slice::from_ref(device), fence)
        .await
    {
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
            // The inventory may have changed since the poll, and the config's own topology is the one to render by.
            let device = job.config.topology.device(&device.name).unwrap_or(device);
            agent
                .devices
                .deploy(
                    std::slice::from_ref(device),
                    &job.config,
                    fence,
                    version,
                    false,
                )
                .await
        }
    };
    let failure = outcome.err();
    let kind = failure.as_ref().map(|failure| failure.kind);
    let report = ReportRequest {
        epoch: fence.epoch,
        failure: failure.map(attempt::reported),
        catch_up: Some(CatchUp {
            device: device.name.clone(),
            version,
        }),
        ..ReportRequest::default()
    };
    agent.api.report(cluster, &report).await?;
    Ok(kind)
}
