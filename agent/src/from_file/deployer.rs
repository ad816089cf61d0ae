//! Deploys a config file on one cluster.
//!
//! With no server there is no lease, so only the devices' markers say who owns the cluster. A
//! cluster changes owner only if the new owner's config changes nothing on its devices. That keeps
//! a stale file from wiping what the API has deployed.

use std::time::Instant;

use trunkline_config_file::{Estate, LoadedConfig};
use trunkline_device::{Devices, FailureKind};
use trunkline_domain::{
    config::ClusterConfig,
    id::{ClusterId, DeviceName},
    inventory::Device,
    marker::{Epoch, FIRST_FILE_VERSION, Fence, Marker, Version},
};

use super::{error::DeployError, protection::ProtectionDigest};
use crate::{
    deploy::{Applied, Deployment},
    metrics, survey,
};

/// What to do about devices whose config did not come from a file of this installation.
#[derive(Clone, Copy, PartialEq)]
pub enum ClaimPolicy {
    /// Takes the devices, whatever the file changes on them.
    Overwrite,
    /// Takes the devices only if the file changes nothing on them.
    IfUnchanged,
    /// Leaves the cluster to the API, unless a file was the last to deploy it.
    OnlyFromFile,
}

pub struct Deployer {
    pub cluster: ClusterId,
    policy: ClaimPolicy,
    /// `None` if the next deploy must first claim the devices with a new epoch.
    fence: Option<Fence>,
    /// The epoch of the last fence, even if that fence was given up.
    epoch: Option<Epoch>,
    /// The version rises with each new config, so that a takeover notices a deploy that it has not
    /// seen.
    version: Version,
    /// The config of the last deploy that succeeded.
    deployed: Option<ClusterConfig>,
    /// The digest of the protected entries in the last deploy that succeeded.
    protected: ProtectionDigest,
}

impl Deployer {
    pub fn new(cluster: ClusterId, policy: ClaimPolicy) -> Self {
        Self {
            cluster,
            policy,
            fence: None,
            epoch: None,
            version: FIRST_FILE_VERSION,
            deployed: None,
            protected: ProtectionDigest::default(),
        }
    }

    /// Returns `None` if this deployer has never claimed the devices.
    pub(super) fn epoch(&self) -> Option<Epoch> {
        self.epoch
    }

    /// Whether the API is meant to take the cluster over, so that losing the cluster is no error.
    pub(super) fn yields_to_api(&self) -> bool {
        self.policy == ClaimPolicy::OnlyFromFile
    }

    /// Puts the file on all of the cluster's devices or on none. If the devices already had this
    /// config, the deploy is a drift check. If the file lacks the cluster, nothing happens.
    pub async fn deploy(
        &mut self,
        drivers: &Devices,
        file: &LoadedConfig,
        skipped: &[DeviceName],
    ) -> Result<Applied, DeployError> {
        let Some(config) = file.configs.get(&self.cluster) else {
            return Ok(Applied::default());
        };
        let Some(cluster) = file.inventory.cluster(&self.cluster) else {
            return Ok(Applied::default());
        };
        let mut devices = config.topology.devices.clone();
        devices.retain(|device| !skipped.contains(&device.name));
        let started = Instant::now();
        let estate = &file.wanted.estate;
        let protected = ProtectionDigest::in_file(estate);
        let attempt = async {
            let fence = match self.fence.take() {
                Some(fence) if fence.installation == estate.installation => {
                    // The devices are fenced again, because one that was replaced has no marker
                    // yet.
                    drivers.fence(&devices, &fence).await?;
                    fence
                }
                _ => self.claim(drivers, &devices, config, estate).await?,
            };
            self.fence = Some(fence.clone());
            self.protected
                .require_kept(drivers, &devices, config, estate)
                .await?;
            let unchanged = self.deployed.as_ref() == Some(config) && self.protected == protected;
            if !unchanged {
                self.version = protected.version_after(self.version);
            }
            let deployment = Deployment {
                config,
                version: self.version,
                always_commit: false,
                drift_check: unchanged.then_some(cluster.on_drift),
            };
            let result = deployment.apply(drivers, &devices, &fence).await;
            // A write that timed out may still arrive. Only a new epoch fences it.
            if let Err(failure) = &result
                && failure.kind != FailureKind::Rejected
            {
                self.fence = None;
            }
            Ok(result?)
        };
        let result: Result<Applied, DeployError> = attempt.await;
        match &result {
            Ok(applied) => {
                metrics::record_attempt(&self.cluster, started, None);
                applied.record(&self.cluster, self.version);
                self.deployed = Some(config.clone());
                self.protected = protected;
            }
            Err(DeployError::Device(failure)) => {
                metrics::record_attempt(&self.cluster, started, Some(failure))
            }
            Err(_) => {}
        }
        result
    }

    /// Checks that the policy allows taking the devices, and then fences them with a new epoch.
    async fn claim(
        &mut self,
        drivers: &Devices,
        devices: &[Device],
        config: &ClusterConfig,
        estate: &Estate,
    ) -> Result<Fence, DeployError> {
        let installation = &estate.installation;
        let markers = survey::markers(drivers, devices).await?;
        // Version 0 is the empty config, which nobody has deployed.
        let is_from_api = |marker: &Marker| marker.version > 0 && !marker.is_from_file();
        let api_has_deployed = markers.values().any(is_from_api);
        let belongs_to_api = if self.yields_to_api() {
            api_has_deployed || !markers.values().any(Marker::is_from_file)
        } else {
            // Only a deployer's first claim may take the cluster from the API.
            api_has_deployed && self.epoch.is_some()
        };
        if belongs_to_api {
            return Err(DeployError::Released);
        }
        let is_foreign =
            |marker: &Marker| marker.installation != *installation || is_from_api(marker);
        self.require_unchanged(drivers, devices, config, |device| {
            markers.get(device).is_some_and(is_foreign)
        })
        .await?;

        let mut fence = Fence::above(installation.clone(), markers.values());
        fence
            .adopt
            .extend(markers.values().map(|marker| marker.installation.clone()));
        let raised = drivers.fence(devices, &fence).await?;
        // Fencing reveals the devices that have no marker, yet have config in Trunkline's part.
        let unknown = Marker::of_unknown_config();
        if raised.values().any(|marker| *marker == unknown) {
            self.require_unchanged(drivers, devices, config, |device| {
                raised.get(device) == Some(&unknown)
            })
            .await?;
            fence.adopt.push(unknown.installation);
            drivers.fence(devices, &fence).await?;
        }
        fence.adopt.clear();
        self.version = markers
            .values()
            .map(|marker| marker.version)
            .fold(self.version, Ord::max);
        self.protected = ProtectionDigest::on_devices(markers.values(), estate);
        self.epoch = Some(fence.epoch);
        Ok(fence)
    }

    /// Fails if the config would change a device that `is_foreign` selects, unless the policy is to
    /// overwrite.
    async fn require_unchanged(
        &self,
        drivers: &Devices,
        devices: &[Device],
        config: &ClusterConfig,
        is_foreign: impl Fn(&DeviceName) -> bool,
    ) -> Result<(), DeployError> {
        if self.policy == ClaimPolicy::Overwrite {
            return Ok(());
        }
        let mut foreign_devices = devices.to_vec();
        foreign_devices.retain(|device| is_foreign(&device.name));
        let commands = survey::commands(drivers, &foreign_devices, config).await?;
        if commands.is_empty() {
            Ok(())
        } else {
            Err(DeployError::WouldChange(commands.into_keys().collect()))
        }
    }
}
