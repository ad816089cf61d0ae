//! Lets a transaction fence, read and write a simulated device, and applies the device's faults.

use std::time::Duration;

use async_trait::async_trait;
use trunkline_domain::{
    inventory::Device,
    marker::{Fence, Marker},
    survey::Survey,
};

use super::{SimState, Simulator};
use crate::{
    Failure,
    driver::{Change, Driver, RunningConfig, UNKNOWN_COMMAND},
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
        self.with_device(device, |simulator, device, faults| {
            let state = simulator.state(&device.name)?;
            Ok(RunningConfig {
                text: state.config,
                marker: state.marker,
                settings: Survey {
                    unsafe_settings: Vec::from_iter(faults.unsafe_setting),
                    ..Survey::default()
                },
            })
        })
        .await
    }

    async fn replace_marker(
        &self,
        device: &Device,
        fence: &Fence,
        marker: Option<&Marker>,
    ) -> Result<(), Failure> {
        let fence = fence.clone();
        let marker = marker.cloned();
        self.with_device(device, move |simulator, device, _| {
            let _lock = simulator.lock(&device.name)?;
            let state = simulator.state(&device.name)?;
            let found = state.marker.as_ref();
            if !found.is_some_and(|found| fence.admits(found)) {
                return Ok(Err(Failure::fenced(device, found)));
            }
            simulator
                .store_state(&device.name, &SimState { marker, ..state })
                .map(Ok)
        })
        .await?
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
            if !before
                .marker
                .as_ref()
                .is_some_and(|marker| fence.admits(marker))
            {
                return Ok(Err(Failure::fenced(device, before.marker.as_ref())));
            }
            if commands.contains(UNKNOWN_COMMAND) {
                let message = format!("The simulated device does not know `{UNKNOWN_COMMAND}`.");
                return Ok(Err(Failure::rejected(device, message)));
            }
            let refused_text = faults.reject_containing.filter(|_| is_commit);
            if let Some(line) = refused_text.and_then(|text| line_containing(&commands, &text)) {
                return Ok(Err(refusal(device, line)));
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

/// Returns the line in which `text` first begins.
fn line_containing<'a>(commands: &'a str, text: &str) -> Option<&'a str> {
    let position = commands.find(text)?;
    let line_start = commands[..position]
        .rfind('\n')
        .map_or(0, |newline| newline + 1);
    commands[line_start..].lines().next()
}

/// Quotes the refused line, as a real device does.
fn refusal(device: &Device, line: &str) -> Failure {
    let line = renderer(device).redact(line);
    let message = format!(
        "The simulated device refused this line, which matches its fault `rejectContaining`:\n{}",
        line.trim()
    );
    Failure::rejected(device, message)
}
