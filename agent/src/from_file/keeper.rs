//! Holds one cluster for a config file. With no server there is no lease, so the devices' markers alone say whose it is.
//!
//! A cluster changes hands only with an empty patch. That keeps a stale file from wiping what the API has deployed.

use std::time::Instant;

use trunkline_config_file::{Estate, Loaded};
use trunkline_device::{Devices, Failure, FailureKind};
use trunkline_domain::{
    config::ClusterConfig,
    id::{ClusterId, DeviceName},
    inventory::Device,
    listed,
    marker::{Epoch, FIRST_FILE_VERSION, Fence, Marker, Version},
};

use super::Protected;
use crate::{
    attempt::{self, Done, Work},
    survey,
};

/// What to do about devices whose config did not come from a file of this installation.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    Overwrite,
    IfUnchanged,
    /// Leave the cluster to the API.
    OnlyFromFile,
}

#[derive(Debug, thiserror::Error)]
pub enum Setback {
    #[error(transparent)]
    Device(#[from] Failure),
    #[error(
        "The config on {} is not from this installation's file, and the file would change it. See how with \
         `trunkline-agent deploy --dry-run`. Then mend the file. `deploy --overwrite` goes ahead, and \
         disconnects every customer that the file lacks.",
        listed(.0)
    )]
    WouldChange(Vec<DeviceName>),
    #[error(
        "The entries with `deletion_protection` are not those of the last deploy, and this one would remove {}. \
         Change the protection in a deploy that removes nothing, and remove entries in the next.",
        listed(.0)
    )]
    Protected(Vec<String>),
    #[error(
        "The API deploys this cluster now. To take it back, stop the API's agents and start this one again."
    )]
    Released,
}

pub struct Keeper {
    pub cluster: ClusterId,
    claim: Claim,
    fence: Option<Fence>,
    /// Of the last fence, even one that was given up.
    epoch: Option<Epoch>,
    /// It rises with each new config, so that a takeover notices a deploy that it has not seen.
    version: Version,
    deployed: Option<ClusterConfig>,
    /// As of the last deploy that succeeded.
    protected: Protected,
}

impl Keeper {
    pub fn new(cluster: ClusterId, claim: Claim) -> Self {
        Self {
            cluster,
            claim,
            fence: None,
            epoch: None,
            version: FIRST_FILE_VERSION,
            deployed: None,
            protected: Protected::default(),
        }
    }

    pub(super) fn epoch(&self) -> Option<Epoch> {
        self.epoch
    }

    pub(super) fn yields_to_api(&self) -> bool {
        self.claim == Claim::OnlyFromFile
    }

    /// Puts the file on all of the cluster's devices or on none. With a config that they have had, it checks for drift.
    pub async fn deploy(
        &mut self,
        drivers: &Devices,
        file: &Loaded,
        skipped: &[DeviceName],
    ) -> Result<Done, Setback> {
        let (Some(config), Some(layout)) = (
            file.configs.get(&self.cluster),
            file.inventory.cluster(&self.cluster),
        ) else {
            return Ok(Done::default());
        };
        let devices: Vec<_> = config
            .topology
            .devices
            .iter()
            .filter(|device| !skipped.contains(&device.name))
            .cloned()
            .collect();
        let started = Instant::now();
        let estate = &file.wanted.estate;
        let protected = Protected::in_file(estate);
        let outcome = async {
            let fence = match self
                .fence
                .take()
                .filter(|fence| fence.installation == estate.installation)
            {
                // A device that was replaced has no marker yet.
                Some(fence) => drivers.fence(&devices, &fence).await.map(|_| fence)?,
                None => self.take(drivers, &devices, config, estate).await?,
            };
            self.fence = Some(fence.clone());
            self.protected
                .require_kept(drivers, &devices, config, estate)
                .await?;
            let unchanged = self.deployed.as_ref() == Some(config) && self.protected == protected;
            if !unchanged {
                self.version = protected.version_after(self.version);
            }
            let work = Work {
                config,
                version: self.version,
                always_commit: false,
                drift_check: unchanged.then_some(layout.on_drift),
            };
            let done = attempt::carry_out(drivers, &work, &devices, &fence).await;
            // A write that timed out may still arrive. Only a new epoch fences it.
            self.fence = done
                .as_ref()
                .err()
                .is_none_or(|failure| failure.kind == FailureKind::Rejected)
                .then_some(fence);
            Ok(done?)
        };
        let outcome: Result<Done, Setback> = outcome.await;
        match &outcome {
            Ok(done) => {
                attempt::count(&self.cluster, started, None);
                attempt::log(&self.cluster, self.version, done);
                self.deployed = Some(config.clone());
                self.protected = protected;
            }
            Err(Setback::Device(failure)) => attempt::count(&self.cluster, started, Some(failure)),
            Err(_) => {}
        }
        outcome
    }

    /// Fences the devices, after it has made sure that it may.
    async fn take(
        &mut self,
        drivers: &Devices,
        devices: &[Device],
        config: &ClusterConfig,
        file: &Estate,
    ) -> Result<Fence, Setback> {
        let installation = &file.installation;
        let found = survey::markers(drivers, devices).await?;
        // Version 0 is the empty config.
        let from_api = |marker: &Marker| marker.version > 0 && !marker.is_from_file();
        let may_take_from_api = self.epoch.is_none() && !self.yields_to_api();
        if found.values().any(from_api) && !may_take_from_api
            || self.yields_to_api() && !found.values().any(Marker::is_from_file)
        {
            return Err(Setback::Released);
        }
        let foreign = |marker: &Marker| marker.installation != *installation || from_api(marker);
        self.require_unchanged(drivers, devices, config, |device| {
            found.get(device).is_some_and(foreign)
        })
        .await?;

        let mut fence = Fence::above(installation.clone(), found.values());
        fence
            .adopt
            .extend(found.values().map(|marker| marker.installation.clone()));
        let raised = drivers.fence(devices, &fence).await?;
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
        self.version = found
            .values()
            .map(|marker| marker.version)
            .fold(self.version, Ord::max);
        self.protected = Protected::on_devices(found.values(), file);
        self.epoch = Some(fence.epoch);
        Ok(fence)
    }

    async fn require_unchanged(
        &self,
        drivers: &Devices,
        devices: &[Device],
        config: &ClusterConfig,
        among: impl Fn(&DeviceName) -> bool,
    ) -> Result<(), Setback> {
        let guarded: Vec<_> = devices
            .iter()
            .filter(|device| self.claim != Claim::Overwrite && among(&device.name))
            .cloned()
            .collect();
        let changing: Vec<_> = survey::commands(drivers, &guarded, config)
            .await?
            .into_keys()
            .collect();
        if changing.is_empty() {
            Ok(())
        } else {
            Err(Setback::WouldChange(changing))
        }
    }
}
