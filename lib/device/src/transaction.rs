//! Changes all the devices of a cluster, or none.

use std::{
    collections::BTreeMap,
    io,
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use futures::future::{join_all, try_join_all};
use trunkline_domain::{
    config::ClusterConfig,
    id::DeviceName,
    inventory::{Connect, Device, Model},
    marker::{Fence, Marker, Version},
};

use crate::{
    Failure, Simulator,
    annet::AnnetDriver,
    driver::{Change, Driver, still_needs},
    linux::LinuxDriver,
    removals::removed_links,
    renderer::{Patch, redacted, render, renderer},
    ssh::Ssh,
};

/// How devices are reached. A setting is needed only once a device calls for it.
#[derive(Clone, Debug)]
pub struct Access {
    /// The folder that holds the devices with `connect: sim`.
    pub sim_dir: Option<PathBuf>,
    /// A private key with no passphrase.
    pub ssh_key: Option<PathBuf>,
    /// The devices' host keys. No other is trusted.
    pub known_hosts: Option<PathBuf>,
    /// The folder that [`install_annet`](crate::install_annet) has filled, for vendor devices.
    pub annet_dir: Option<PathBuf>,
    /// For one SSH command, or for all that is read from a device over SNMP.
    pub timeout: Duration,
}

/// The way to every device. Dropping it closes its SSH connections.
pub struct Devices {
    simulator: Option<Simulator>,
    linux: LinuxDriver,
    annet: AnnetDriver,
    /// How the last deploy left each device. It only serves to tell a hand edit from the next version's changes.
    left: Mutex<BTreeMap<DeviceName, (Marker, String)>>,
}

/// For each device that needs any, with keys redacted.
pub type Commands = BTreeMap<DeviceName, String>;

#[derive(Debug)]
pub struct Deployed {
    pub commands: Commands,
    /// What undoes the hand edits since this agent's last deploy. The deploy has overwritten them.
    pub drift: Commands,
}

/// What a deploy would do to a device.
#[derive(Debug)]
pub struct Preview {
    /// With keys redacted. Empty if the device has the config.
    pub commands: String,
    /// The device has lost its config in a restart.
    pub wiped: bool,
    /// Each trunk and port that a switch would lose, and each connection on an edge that would lose all its announcements.
    pub removed_links: Vec<String>,
}

/// One device's part in a transaction.
struct Plan<'a> {
    device: &'a Device,
    driver: &'a dyn Driver,
    found: String,
    found_version: Version,
    target: String,
    patch: Patch,
}

impl Default for Access {
    fn default() -> Self {
        Self {
            sim_dir: None,
            ssh_key: None,
            known_hosts: None,
            annet_dir: None,
            timeout: Duration::from_secs(120),
        }
    }
}

impl Devices {
    pub fn new(access: Access) -> io::Result<Self> {
        let linux = LinuxDriver::new(Ssh::new(&access)?);
        let annet = AnnetDriver::new(access.clone());
        Ok(Self {
            simulator: access.sim_dir.map(Simulator::new),
            linux,
            annet,
            left: Mutex::default(),
        })
    }

    /// Reads a device, and returns its marker. It changes nothing.
    pub async fn check(&self, device: &Device) -> Result<Option<Marker>, Failure> {
        Ok(self.driver(device)?.read(device).await?.marker)
    }

    /// It changes nothing, and so needs no lease.
    pub async fn plan(&self, device: &Device, config: &ClusterConfig) -> Result<Preview, Failure> {
        let driver = self.driver(device)?;
        let running = driver.read(device).await?.text;
        let target = render(config, device);
        let commands = redacted(device, &driver.diff(device, &running, &target).await?);
        let wiped = renderer(device).was_wiped(device, &running, &target);
        Ok(Preview {
            commands,
            wiped,
            removed_links: removed_links(device, &running, &target),
        })
    }

    /// The commands, keys included, that a device with this text would get. The device itself is not asked.
    pub async fn commands(
        &self,
        device: &Device,
        config: &ClusterConfig,
        running: &str,
    ) -> Result<String, Failure> {
        Ok(self
            .driver(device)?
            .diff(device, running, &render(config, device))
            .await?
            .to_string())
    }

    /// Raises every device's marker to the fence, and returns the markers. A newer or a foreign one stays as it is.
    pub async fn fence(
        &self,
        devices: &[Device],
        fence: &Fence,
    ) -> Result<BTreeMap<DeviceName, Marker>, Failure> {
        self.fence_each(devices, fence).await.into_iter().collect()
    }

    /// The same, with every device's outcome.
    pub async fn fence_each(
        &self,
        devices: &[Device],
        fence: &Fence,
    ) -> Vec<Result<(DeviceName, Marker), Failure>> {
        // A dead device must not leave the others open to the previous lease holder.
        let raise =
            async |device: &Device| Ok((device.name.clone(), self.raise(device, fence).await?));
        join_all(devices.iter().map(raise)).await
    }

    /// Brings fenced devices to the config, or puts them all back.
    ///
    /// With `always_commit` a device with nothing to change commits too, so one that refuses everything fails.
    pub async fn deploy(
        &self,
        devices: &[Device],
        config: &ClusterConfig,
        fence: &Fence,
        version: Version,
        always_commit: bool,
    ) -> Result<Deployed, Failure> {
        let plan = async |device| Plan::new(device, self.driver(device)?, config, fence).await;
        let plans = try_join_all(devices.iter().map(plan)).await?;
        let drift = try_join_all(plans.iter().map(|plan| self.take_drift(plan, fence))).await?;
        let mut texts = Vec::new();
        for (index, plan) in plans.iter().enumerate() {
            match plan.apply(fence, version, always_commit).await {
                Ok(text) => texts.push((plan.device.name.clone(), (fence.marker(version), text))),
                Err(failure) => return Err(undo(&plans[..=index], fence, failure).await),
            }
        }
        self.left
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(texts);
        // Only now, so that a reboot never brings back a config that was undone. Until this succeeds the version does not
        // count as deployed, so a reboot never brings back a value that has become Free either.
        try_join_all(
            plans
                .iter()
                .map(|plan| plan.driver.save(plan.device, fence, &plan.target)),
        )
        .await?;
        let commands = plans
            .iter()
            .filter_map(|plan| named(plan.device, &plan.patch))
            .collect();
        Ok(Deployed {
            commands,
            drift: drift.into_iter().flatten().collect(),
        })
    }

    /// Makes a config that the devices have confirmed the one that they have after a reboot. A deploy does this too.
    pub async fn save(
        &self,
        devices: &[Device],
        config: &ClusterConfig,
        fence: &Fence,
    ) -> Result<(), Failure> {
        let save = async |device| {
            self.driver(device)?
                .save(device, fence, &render(config, device))
                .await
        };
        try_join_all(devices.iter().map(save)).await.map(drop)
    }

    /// At first contact, config in Trunkline's part may be someone's live customers. Such a device is left unmarked.
    async fn raise(&self, device: &Device, fence: &Fence) -> Result<Marker, Failure> {
        let driver = self.driver(device)?;
        if let Some(marker) = driver.fence(device, fence, false).await? {
            return Ok(marker);
        }
        let unknown = Marker::of_unknown_config();
        if !fence.adopt.contains(&unknown.installation) {
            let reading = driver.read(device).await?;
            if reading.marker.is_none()
                && !renderer(device).diff(device, &reading.text, "").is_empty()
            {
                return Ok(unknown);
            }
        }
        driver
            .fence(device, fence, true)
            .await?
            .ok_or_else(|| Failure::fenced(device, None))
    }

    /// An unchanged marker shows that no agent has written since, so any difference is a person's.
    async fn take_drift(
        &self,
        plan: &Plan<'_>,
        fence: &Fence,
    ) -> Result<Option<(DeviceName, String)>, Failure> {
        let left = self
            .left
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&plan.device.name);
        match left.filter(|(marker, text)| {
            *marker == fence.marker(plan.found_version) && *text != plan.found
        }) {
            Some((_, text)) => Ok(named(
                plan.device,
                &plan.driver.diff(plan.device, &plan.found, &text).await?,
            )),
            None => Ok(None),
        }
    }

    fn driver(&self, device: &Device) -> Result<&dyn Driver, Failure> {
        match (&device.connect, &device.model, &self.simulator) {
            (Connect::Ssh { .. }, Model::Linux, _) => Ok(&self.linux),
            (Connect::Ssh { .. }, Model::Vendor(..), _) => Ok(&self.annet),
            (Connect::Sim, _, Some(simulator)) => Ok(simulator),
            (Connect::Sim, _, None) => Err(Failure::unreachable(
                device,
                "The device is simulated, but the agent has no folder for the simulator. Set --sim-dir.",
            )),
        }
    }
}

impl<'a> Plan<'a> {
    async fn new(
        device: &'a Device,
        driver: &'a dyn Driver,
        config: &ClusterConfig,
        fence: &Fence,
    ) -> Result<Self, Failure> {
        let reading = driver.read(device).await?;
        let found_version = match &reading.marker {
            Some(marker) if fence.admits(marker) => marker.version,
            other => return Err(Failure::fenced(device, other.as_ref())),
        };
        let target = render(config, device);
        let patch = driver.diff(device, &reading.text, &target).await?;
        Ok(Self {
            device,
            driver,
            found: reading.text,
            found_version,
            target,
            patch,
        })
    }

    /// Returns the device's text afterwards.
    async fn apply(
        &self,
        fence: &Fence,
        version: Version,
        always_commit: bool,
    ) -> Result<String, Failure> {
        let change = Change {
            patch: &self.patch,
            target: &self.target,
            version,
            always_commit,
        };
        Ok(self
            .write(fence, &change)
            .await?
            .unwrap_or_else(|| self.found.clone()))
    }

    /// Reads again first, since a failed write may have stopped anywhere.
    async fn undo(&self, fence: &Fence) -> Result<(), Failure> {
        let now = self.driver.read(self.device).await?;
        let patch = self
            .driver
            .diff(self.device, &now.text, &self.found)
            .await?;
        if patch.is_empty()
            && now
                .marker
                .is_some_and(|marker| marker.version == self.found_version)
        {
            return Ok(());
        }
        let change = Change {
            patch: &patch,
            target: &self.found,
            version: self.found_version,
            always_commit: false,
        };
        self.write(fence, &change).await.map(drop)
    }

    /// A device may accept a command and not keep it, so only a second reading proves a commit. Returns that reading.
    async fn write(&self, fence: &Fence, change: &Change<'_>) -> Result<Option<String>, Failure> {
        let checked = self.driver.write(self.device, fence, change).await?;
        if checked.is_some() || !change.is_commit() {
            return Ok(checked);
        }
        let after = self.driver.read(self.device).await?;
        if !after
            .marker
            .as_ref()
            .is_some_and(|marker| fence.admits(marker))
        {
            // Any difference is the next lease holder's work, and must not be blamed on this config.
            return Err(Failure::fenced(self.device, after.marker.as_ref()));
        }
        still_needs(
            self.device,
            &self
                .driver
                .diff(self.device, &after.text, change.target)
                .await?,
        )?;
        Ok(Some(after.text))
    }
}

/// Puts devices back, last first, and notes on the failure those that could not be.
async fn undo(touched: &[Plan<'_>], fence: &Fence, mut failure: Failure) -> Failure {
    for plan in touched.iter().rev() {
        if let Err(Failure {
            device, message, ..
        }) = plan.undo(fence).await
        {
            failure.message +=
                &format!("\nThe undo on {device} failed, so the next deploy repairs it: {message}");
        }
    }
    failure
}

fn named(device: &Device, patch: &Patch) -> Option<(DeviceName, String)> {
    (!patch.is_empty()).then(|| (device.name.clone(), redacted(device, patch)))
}
