//! Puts a config on fenced devices, or checks them for drift. The config may come from the API or
//! from a file.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use metrics::counter;
use trunkline_device::{Commands, Deployed, Devices, Failure};
use trunkline_domain::{
    config::ClusterConfig,
    id::{ClusterId, DeviceName},
    inventory::{Device, OnDrift},
    listed,
    marker::{Fence, Version},
};
use trunkline_wire::agent::DriftFound;

/// What to put on a cluster's devices.
pub struct Deployment<'a> {
    pub config: &'a ClusterConfig,
    pub version: Version,
    /// Makes the devices commit even with no diff, which shows whether they accept anything at all.
    pub always_commit: bool,
    /// Set if the devices already had this config, so that any difference is a hand edit.
    pub drift_check: Option<OnDrift>,
}

/// The result of a deployment that succeeded.
#[derive(Default)]
pub struct Applied {
    /// The commands that brought each device to a new config.
    pub commands: Commands,
    /// The hand edits that were found on each device.
    pub drift: BTreeMap<DeviceName, DriftFound>,
}

impl Deployment<'_> {
    /// The caller must have fenced `devices` with `fence`.
    pub async fn apply(
        &self,
        drivers: &Devices,
        devices: &[Device],
        fence: &Fence,
    ) -> Result<Applied, Failure> {
        match self.drift_check {
            None => {
                let deployed = self.write(drivers, devices, fence).await?;
                Ok(Applied {
                    commands: deployed.commands,
                    drift: as_repaired_drift(deployed.drift, deployed.found).collect(),
                })
            }
            Some(OnDrift::Repair) => {
                let repaired = self.write(drivers, devices, fence).await?;
                Ok(Applied {
                    drift: as_repaired_drift(repaired.commands, repaired.found).collect(),
                    ..Applied::default()
                })
            }
            Some(OnDrift::Report) => self.report_drift(drivers, devices, fence).await,
        }
    }

    /// Finds hand edits and leaves them in place. Only a device that a restart has wiped is
    /// repaired.
    async fn report_drift(
        &self,
        drivers: &Devices,
        devices: &[Device],
        fence: &Fence,
    ) -> Result<Applied, Failure> {
        let plans = devices
            .iter()
            .map(|device| drivers.plan(device, self.config));
        let previews = try_join_all(plans).await?;
        let mut applied = Applied::default();
        let mut wiped = Vec::new();
        for (device, preview) in devices.iter().zip(previews) {
            if preview.commands.is_empty() {
                continue;
            }
            // A wiped device has no hand edits left to lose, and its tenants are down.
            if preview.wiped {
                wiped.push(device.clone());
            }
            let drift = DriftFound {
                commands: preview.commands,
                found: preview.found,
                repaired: false,
            };
            applied.drift.insert(device.name.clone(), drift);
        }
        let repaired = self.write(drivers, &wiped, fence).await?;
        let repairs = as_repaired_drift(repaired.commands, repaired.found);
        applied.drift.extend(repairs);
        // A router that got its config from an older agent has not saved it for the next reboot.
        drivers.save(devices, self.config, fence).await?;
        Ok(applied)
    }

    async fn write(
        &self,
        drivers: &Devices,
        devices: &[Device],
        fence: &Fence,
    ) -> Result<Deployed, Failure> {
        drivers
            .deploy(
                devices,
                self.config,
                fence,
                self.version,
                self.always_commit,
            )
            .await
    }
}

impl Applied {
    /// Logs which devices changed and which had drifted, and counts the drift in the metrics.
    pub fn record(&self, cluster: &ClusterId, version: Version) {
        if !self.commands.is_empty() {
            tracing::info!(version, devices = listed(self.commands.keys()), "applied");
        }
        for (device, drift) in &self.drift {
            tracing::warn!(%device, repaired = drift.repaired, "the device differed from its config");
            let labels = [
                ("cluster", cluster.to_string()),
                ("device", device.to_string()),
            ];
            counter!("trunkline_agent_drift_total", &labels).increment(1);
        }
    }
}

fn as_repaired_drift(
    repairs: Commands,
    mut found: Commands,
) -> impl Iterator<Item = (DeviceName, DriftFound)> {
    repairs.into_iter().map(move |(device, commands)| {
        let drift = DriftFound {
            commands,
            found: found.remove(&device).unwrap_or_default(),
            repaired: true,
        };
        (device, drift)
    })
}
