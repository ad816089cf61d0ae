//! Changes all the devices of a cluster, or none.

use std::{
    collections::BTreeMap,
    io,
    sync::{Mutex, PoisonError},
};

use futures::future::{join_all, try_join_all};
use trunkline_domain::{
    config::ClusterConfig,
    id::DeviceName,
    inventory::{Connect, Device, Model},
    marker::{Fence, Marker, Version},
};

use crate::{
    Access, Failure, Simulator,
    annet::AnnetDriver,
    driver::{Change, Driver, require_applied},
    linux::LinuxDriver,
    models::{render, renderer},
    patch::Patch,
    removals::removed_links,
    ssh::Ssh,
};

/// The entry point for reading and changing devices of any model. Dropping it closes its SSH
/// connections.
pub struct Devices {
    simulator: Option<Simulator>,
    linux: LinuxDriver,
    annet: AnnetDriver,
    /// The marker and the text with which the last deploy left each device. They serve only to tell
    /// a hand edit from the next version's changes.
    last_deployed: Mutex<BTreeMap<DeviceName, (Marker, String)>>,
}

/// The commands for each device that needs any, with BGP keys redacted.
pub type Commands = BTreeMap<DeviceName, String>;

/// The result of a successful deploy.
#[derive(Debug)]
pub struct Deployed {
    pub commands: Commands,
    /// The commands that undo the hand edits made since this agent's last deploy. This deploy has
    /// already overwritten those edits.
    pub drift: Commands,
    /// What was found on the devices that had hand edits, as the commands that make those edits.
    pub found: Commands,
}

/// What a deploy would do to a device.
#[derive(Debug)]
pub struct Preview {
    /// The commands, with BGP keys redacted. They are empty if the device already has the config.
    pub commands: String,
    /// What the device has in place of the config, as the commands that would lead back to it.
    pub found: String,
    /// Whether the device has lost its config in a restart.
    pub wiped: bool,
    /// Each trunk and port that a switch would lose, and each connection on an edge that would lose
    /// all its announcements.
    pub removed_links: Vec<String>,
}

/// The edits that a person has made on one device, as commands with BGP keys redacted.
struct HandEdits {
    found: String,
    undo: String,
}

/// One device's part in a transaction.
struct Plan<'a> {
    device: &'a Device,
    driver: &'a dyn Driver,
    running: String,
    running_version: Version,
    target: String,
    patch: Patch,
}

impl Devices {
    pub fn new(access: Access) -> io::Result<Self> {
        let linux = LinuxDriver::new(Ssh::new(&access)?);
        let annet = AnnetDriver::new(access.clone());
        Ok(Self {
            simulator: access.sim_dir.map(Simulator::new),
            linux,
            annet,
            last_deployed: Mutex::default(),
        })
    }

    /// Reads a device, and returns its marker if it has one. Nothing is changed.
    pub async fn check(&self, device: &Device) -> Result<Option<Marker>, Failure> {
        Ok(self.driver(device)?.read(device).await?.marker)
    }

    /// Works out what deploying `config` would do to a device. This changes nothing, so it needs no
    /// lease.
    pub async fn plan(&self, device: &Device, config: &ClusterConfig) -> Result<Preview, Failure> {
        let driver = self.driver(device)?;
        let running = driver.read(device).await?.text;
        let target = render(config, device);
        let commands = redacted(device, &driver.diff(device, &running, &target).await?);
        let wiped = renderer(device).was_wiped(device, &running, &target);
        Ok(Preview {
            commands,
            found: describe_edits(device, &target, &running),
            wiped,
            removed_links: removed_links(device, &running, &target),
        })
    }

    /// Returns the commands, including BGP keys, that a device with the text `running` would get.
    /// The device itself is not contacted.
    pub async fn commands(
        &self,
        device: &Device,
        config: &ClusterConfig,
        running: &str,
    ) -> Result<String, Failure> {
        let driver = self.driver(device)?;
        let patch = driver
            .diff(device, running, &render(config, device))
            .await?;
        Ok(patch.to_string())
    }

    /// Raises every device's marker to the fence, and returns the resulting markers. A newer
    /// marker, or one from another installation, stays as it is.
    pub async fn fence(
        &self,
        devices: &[Device],
        fence: &Fence,
    ) -> Result<BTreeMap<DeviceName, Marker>, Failure> {
        self.fence_each(devices, fence).await.into_iter().collect()
    }

    /// Works like [`Self::fence`], but returns each device's own outcome.
    pub async fn fence_each(
        &self,
        devices: &[Device],
        fence: &Fence,
    ) -> Vec<Result<(DeviceName, Marker), Failure>> {
        // Every device is tried, because a dead one must not leave the others open to the previous
        // lease holder.
        let raise_marker = async |device: &Device| {
            Ok((device.name.clone(), self.raise_marker(device, fence).await?))
        };
        join_all(devices.iter().map(raise_marker)).await
    }

    /// Applies the config to devices that are already fenced. If one write fails, every device that
    /// was written to is rolled back.
    ///
    /// With `always_commit`, a device with nothing to change commits too. This exposes a device
    /// that refuses every commit.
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
        let mut drift = Commands::new();
        let mut found = Commands::new();
        let hand_edits = plans.iter().map(|plan| self.take_drift(plan, fence));
        for (plan, edits) in plans.iter().zip(try_join_all(hand_edits).await?) {
            let name = &plan.device.name;
            if let Some(edits) = edits {
                drift.insert(name.clone(), edits.undo);
                found.insert(name.clone(), edits.found);
            } else if plan.running_version == version && !plan.patch.is_empty() {
                // The device already had this version, so all that differs was edited by hand.
                let edits = describe_edits(plan.device, &plan.target, &plan.running);
                found.insert(name.clone(), edits);
            }
        }
        let mut texts = Vec::new();
        for (index, plan) in plans.iter().enumerate() {
            match plan.apply(fence, version, always_commit).await {
                Ok(text) => texts.push((plan.device.name.clone(), (fence.marker(version), text))),
                Err(mut failure) => {
                    failure.commands = redacted(plan.device, &plan.patch);
                    return Err(undo(&plans[..=index], fence, failure).await);
                }
            }
        }
        self.last_deployed
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(texts);
        // Saving waits until every device has committed, so a reboot never brings back a config
        // that was undone. The version does not count as deployed until saving succeeds, so a
        // reboot never brings back a value that has become Free either.
        let saves = plans
            .iter()
            .map(|plan| plan.driver.save(plan.device, fence, &plan.target));
        try_join_all(saves).await?;
        let commands = plans
            .iter()
            .filter_map(|plan| commands_entry(plan.device, &plan.patch))
            .collect();
        Ok(Deployed {
            commands,
            drift,
            found,
        })
    }

    /// Saves a config that the devices have confirmed, so that they have it after a reboot. A
    /// deploy also does this.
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

    /// Raises one device's marker, and returns the result.
    ///
    /// A device that has no marker, but has config in the part that Trunkline owns, may be serving
    /// someone's live customers. Unless the fence adopts such devices, it is left unmarked and the
    /// result is `Marker::of_unknown_config`.
    async fn raise_marker(&self, device: &Device, fence: &Fence) -> Result<Marker, Failure> {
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

    /// Returns the hand edits since the last deploy, and forgets that deploy's text. An unchanged
    /// marker shows that no agent has written since, so any difference was made by a person.
    async fn take_drift(
        &self,
        plan: &Plan<'_>,
        fence: &Fence,
    ) -> Result<Option<HandEdits>, Failure> {
        let last = self
            .last_deployed
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&plan.device.name);
        let Some((marker, text)) = last else {
            return Ok(None);
        };
        if marker != fence.marker(plan.running_version) || text == plan.running {
            return Ok(None);
        }
        let repair = plan.driver.diff(plan.device, &plan.running, &text).await?;
        Ok((!repair.is_empty()).then(|| HandEdits {
            found: describe_edits(plan.device, &text, &plan.running),
            undo: redacted(plan.device, &repair),
        }))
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
        let running_version = match &reading.marker {
            Some(marker) if fence.admits(marker) => marker.version,
            other => return Err(Failure::fenced(device, other.as_ref())),
        };
        let target = render(config, device);
        let patch = driver.diff(device, &reading.text, &target).await?;
        Ok(Self {
            device,
            driver,
            running: reading.text,
            running_version,
            target,
            patch,
        })
    }

    /// Applies the patch, and returns the device's text afterwards.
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
        let committed = self.write(fence, &change).await?;
        Ok(committed.unwrap_or_else(|| self.running.clone()))
    }

    /// Restores the text and the version that the device had at the start. The device is read again
    /// first, because a failed write may have stopped anywhere.
    async fn undo(&self, fence: &Fence) -> Result<(), Failure> {
        let current = self.driver.read(self.device).await?;
        let patch = self
            .driver
            .diff(self.device, &current.text, &self.running)
            .await?;
        let has_old_version = current
            .marker
            .is_some_and(|marker| marker.version == self.running_version);
        if patch.is_empty() && has_old_version {
            return Ok(());
        }
        let change = Change {
            patch: &patch,
            target: &self.running,
            version: self.running_version,
            always_commit: false,
        };
        self.write(fence, &change).await.map(drop)
    }

    /// Writes the change and checks the result, because a device may accept a command and not keep
    /// it. Returns the text that was checked, or `None` if only the marker was written and the
    /// driver returned no text.
    async fn write(&self, fence: &Fence, change: &Change<'_>) -> Result<Option<String>, Failure> {
        let checked = self.driver.write(self.device, fence, change).await?;
        if checked.is_some() || !change.is_commit() {
            return Ok(checked);
        }
        let after = self.driver.read(self.device).await?;
        let holds_lease = after
            .marker
            .as_ref()
            .is_some_and(|marker| fence.admits(marker));
        if !holds_lease {
            // Another agent has taken the lease. Any difference is that agent's work, and must not
            // be blamed on this config.
            return Err(Failure::fenced(self.device, after.marker.as_ref()));
        }
        let remaining = self
            .driver
            .diff(self.device, &after.text, change.target)
            .await?;
        require_applied(self.device, renderer(self.device), &remaining)?;
        Ok(Some(after.text))
    }
}

/// Rolls the devices back in reverse order. Each rollback that fails is added to the message of
/// `failure`.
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

/// Returns the device's entry for [`Commands`], or `None` if the patch is empty.
fn commands_entry(device: &Device, patch: &Patch) -> Option<(DeviceName, String)> {
    (!patch.is_empty()).then(|| (device.name.clone(), redacted(device, patch)))
}

/// Returns the commands that turn the `expected` text into the one that was found.
fn describe_edits(device: &Device, expected: &str, found: &str) -> String {
    redacted(device, &renderer(device).diff(device, expected, found))
}

fn redacted(device: &Device, patch: &Patch) -> String {
    renderer(device).redact(&patch.to_string())
}
