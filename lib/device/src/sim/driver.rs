//! Lets a transaction fence, read and write a simulated device, and applies the device's faults.

use std::time::Duration;

use async_trait::async_trait;
use trunkline_domain::{
    inventory::Device,
    marker::{Fence, Marker},
};

use super::{SimState, Simulator};
use crate::{
    Failure,
    driver::{Change, Driver, RunningConfig},
    models::renderer,
    patch::Patch,
};

#[async_trait]
impl Driver for Simulator {
    async fn fence(
        &self,
        device: &Device,
        fence: &Fence,
        claim: bool,
    ) -> Result<Option<Marker>, Failure> {
        let fence = fence.clone();
        self.with_device(device, move |simulator, device, _| {
            let _lock = simulator.lock(&device.name)?;
            let found = simulator.marker(&device.name)?;
            let marker = (claim || found.is_some()).then(|| fence.raise(found.clone()));
            if found != marker {
                let state = SimState {
                    marker: marker.clone(),
                    ..simulator.state(&device.name)?
                };
                simulator.store_state(&device.name, &state)?;
            }
            Ok(marker)
        })
        .await
    }

    async fn read(&self, device: &Device) -> Result<RunningConfig, Failure> {
        let state = self
            .with_device(device, |simulator, device, _| simulator.state(&device.name))
            .await?;
        Ok(RunningConfig {
            text: state.config,
            marker: state.marker,
        })
    }

    async fn diff(&self, device: &Device, running: &str, target: &str) -> Result<Patch, Failure> {
        Ok(renderer(device).diff(device, running, target))
    }

    async fn write(
        &self,
        device: &Device,
        fence: &Fence,
        change: &Change<'_>,
    ) -> Result<Option<String>, Failure> {
        let is_commit = change.is_commit();
        if is_commit {
            let delay = self
                .with_device(device, |_, _, faults| Ok(faults.apply_delay_ms))
                .await?;
            if delay > 0 {
                tokio::time::sleep(Duration::from_millis(delay)).await;
            }
        }
        let fence = fence.clone();
        let target = change.target.to_owned();
        let version = change.version;
        let commands = format!(
            "{}marker {} {} {version}\n",
            change.patch, fence.installation, fence.epoch
        );
        self.with_device(device, move |simulator, device, faults| {
            let _lock = simulator.lock(&device.name)?;
            let before = simulator.state(&device.name)?;
            if !before.marker.as_ref().is_some_and(|marker| fence.admits(marker)) {
                return Ok(Err(Failure::fenced(device, before.marker.as_ref())));
            }
            if is_commit && faults.reject_containing.is_some_and(|text| commands.contains(&text)) {
                // The message does not quote the text that matched, because it may be a BGP key.
                let message = "The simulated device refused the commit, which matches its fault `rejectContaining`.";
                return Ok(Err(Failure::rejected(device, message)));
            }
            let after = SimState {
                config: renderer(device).merge(device, &before.config, &target),
                commits: before.commits + u64::from(is_commit),
                marker: Some(fence.marker(version)),
            };
            if after.config != before.config {
                simulator.record_stops(device, &after.config)?;
            }
            if after != before {
                simulator.store_state(&device.name, &after)?;
            }
            Ok(Ok(None))
        })
        .await?
    }
}
