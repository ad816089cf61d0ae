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
    inventory::{Connect, Device, DevicePlatform},
    marker::{FIRST_FILE_VERSION, Fence, Marker, Version},
    survey::{Survey, Surveys},
};

use crate::{
    Access, Failure, Simulator,
    admission::admit,
    driver::Driver,
    hand_built,
    linux::LinuxDriver,
    models::{render, renderer},
    plan::Plan,
    removals::removed_links,
    shell::ShellDriver,
    ssh::Ssh,
    tape::Tape,
};

/// The entry point for reading and changing devices of any model. Dropping it closes its SSH
/// connections.
pub struct Devices {
    simulator: Option<Simulator>,
    linux: LinuxDriver,
    pub(crate) shell: ShellDriver,
    /// The marker and the text with which the last deploy left each device. They serve only to tell
    /// a hand edit from the next version's changes.
    last_deployed: Mutex<BTreeMap<DeviceName, (Marker, String)>>,
}

/// The commands for each device that needs any, with BGP keys redacted.
pub type Commands = BTreeMap<DeviceName, String>;

/// The result of a successful deploy.
#[derive(Debug, Default)]
pub struct Deployed {
    pub commands: Commands,
    /// The commands that undo the hand edits that were found. This deploy has already overwritten
    /// those edits.
    pub drift: Commands,
    /// What was found on the devices that had hand edits, as the commands that make those edits.
    pub found: Commands,
    /// The hand-built config and the unsafe settings of each device that has any.
    pub surveys: Surveys,
}

/// What a deploy would do to a device.
#[derive(Debug)]
pub struct Preview {
    /// The commands, with BGP keys redacted. They are empty if the device already has the config.
    pub commands: String,
    /// What the device has in place of the config, as the commands that would lead back to it.
    pub found: String,
    /// Whether the commands change more than descriptions and unused ports.
    pub changes_links: bool,
    /// Whether a difference is a person's edit, supposing that the device has had this config.
    pub is_hand_edit: bool,
    /// Why a deploy would be refused before any write, if it would.
    pub refusal: Option<Failure>,
    pub survey: Survey,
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

impl Devices {
    pub fn new(access: Access) -> io::Result<Self> {
        Self::with_tape(access, Tape::default())
    }

    /// Works like `new`, and passes all that is said to devices through the tape.
    pub(crate) fn with_tape(access: Access, tape: Tape) -> io::Result<Self> {
        Ok(Self {
            linux: LinuxDriver::new(Ssh::new(&access)?, tape.clone()),
            shell: ShellDriver::new(access.clone(), tape),
            simulator: access.sim_dir.map(Simulator::new),
            last_deployed: Mutex::default(),
        })
    }

    /// Reads a device, and returns its marker if it has one. Nothing is changed.
    pub async fn check(&self, device: &Device) -> Result<Option<Marker>, Failure> {
        Ok(self.driver(device)?.read(device).await?.marker)
    }

    /// Works like [`Self::check`], and also returns what the device has besides Trunkline's config.
    pub async fn survey(
        &self,
        device: &Device,
        config: &ClusterConfig,
    ) -> Result<(Option<Marker>, Survey), Failure> {
        let reading = self.driver(device)?.read(device).await?;
        let topology = &config.topology;
        let findings = renderer(device).hand_built(topology, device, &reading.text);
        let survey = hand_built::survey(topology, &findings, &reading.settings);
        Ok((reading.marker, survey))
    }

    /// Works out what deploying `config` would do to a device. This changes nothing, so it needs no
    /// lease.
    pub async fn plan(&self, device: &Device, config: &ClusterConfig) -> Result<Preview, Failure> {
        let plan = Plan::new(device, self.driver(device)?, config)
            .await?
            .keeping_ids();
        let owned = renderer(device).owned(device, &plan.running);
        Ok(Preview {
            commands: plan.commands(),
            found: plan.edits_since(&plan.target),
            changes_links: plan.changes_links(),
            is_hand_edit: plan.undoes_hand_edits(),
            refusal: admit(&[&plan]).err(),
            survey: plan.survey(),
            wiped: plan.was_wiped(),
            removed_links: removed_links(device, config, &owned, &plan.target),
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
        let plans = self.plans(devices, config, fence, version).await?;
        let hand_edits = plans.iter().map(|plan| self.take_drift(plan, fence));
        let hand_edits = try_join_all(hand_edits).await?;
        self.apply(&plans, hand_edits, fence, version, always_commit)
            .await
    }

    /// Works like [`Self::deploy`] for devices that have already had this config. What it changes
    /// on a device therefore counts as a hand edit, unless it is only upkeep.
    pub async fn repair(
        &self,
        devices: &[Device],
        config: &ClusterConfig,
        fence: &Fence,
        version: Version,
    ) -> Result<Deployed, Failure> {
        let plans = self.plans(devices, config, fence, version).await?;
        let hand_edits = plans.iter().map(|plan| {
            plan.undoes_hand_edits().then(|| HandEdits {
                found: plan.edits_since(&plan.target),
                undo: plan.commands(),
            })
        });
        self.apply(&plans, hand_edits.collect(), fence, version, false)
            .await
    }

    async fn plans<'a>(
        &'a self,
        devices: &'a [Device],
        config: &'a ClusterConfig,
        fence: &Fence,
        version: Version,
    ) -> Result<Vec<Plan<'a>>, Failure> {
        let plan = async |device| {
            let plan = Plan::new(device, self.driver(device)?, config).await?;
            let is_next_from_api = plan.running_version() < version && version < FIRST_FILE_VERSION;
            let plan = if is_next_from_api {
                plan
            } else {
                plan.keeping_ids()
            };
            plan.require_fenced(fence)
        };
        try_join_all(devices.iter().map(plan)).await
    }

    /// Carries the plans out on all devices or on none. `hand_edits` has an entry for each plan.
    async fn apply(
        &self,
        plans: &[Plan<'_>],
        hand_edits: Vec<Option<HandEdits>>,
        fence: &Fence,
        version: Version,
        always_commit: bool,
    ) -> Result<Deployed, Failure> {
        // A device that has had this version gets its links back after a restart, whatever else
        // is on it by now.
        let is_new = |plan: &&Plan| plan.running_version() != version;
        admit(&Vec::from_iter(plans.iter().filter(is_new)))?;
        let mut texts = Vec::new();
        for (index, plan) in plans.iter().enumerate() {
            match plan.apply(fence, version, always_commit).await {
                Ok(text) => texts.push((plan.device.name.clone(), (fence.marker(version), text))),
                Err(mut failure) => {
                    failure.commands = plan.commands();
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
        try_join_all(plans.iter().map(|plan| plan.save(fence))).await?;

        let mut deployed = Deployed::default();
        for (plan, edits) in plans.iter().zip(hand_edits) {
            let name = || plan.device.name.clone();
            if !plan.patch.is_empty() {
                deployed.commands.insert(name(), plan.commands());
            }
            if let Some(HandEdits { found, undo }) = edits {
                deployed.drift.insert(name(), undo);
                deployed.found.insert(name(), found);
            }
            let survey = Some(plan.survey()).filter(|survey| !survey.is_empty());
            deployed
                .surveys
                .extend(survey.map(|survey| (name(), survey)));
        }
        Ok(deployed)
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
            let driver = self.driver(device)?;
            if driver.saves_with_each_commit() {
                return Ok(());
            }
            let running = driver.read(device).await?.text;
            driver
                .save(device, fence, &running, &render(config, device))
                .await
        };
        try_join_all(devices.iter().map(save)).await.map(drop)
    }

    /// Raises one device's marker, and returns the result.
    ///
    /// A device that has no marker, but has links under Trunkline's names, may be serving another
    /// installation's customers. Unless the fence adopts such devices, it is left unmarked and the
    /// result is `Marker::of_unknown_config`.
    async fn raise_marker(&self, device: &Device, fence: &Fence) -> Result<Marker, Failure> {
        let driver = self.driver(device)?;
        if let Some(marker) = driver.fence(device, fence, false).await? {
            return Ok(marker);
        }
        let unknown = Marker::of_unknown_config();
        if !fence.adopt.contains(&unknown.installation) {
            let reading = driver.read(device).await?;
            let owned = renderer(device).owned(device, &reading.text);
            if reading.marker.is_none() && owned.contains("tl-") {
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
        if marker != fence.marker(plan.running_version()) || text == plan.running {
            return Ok(None);
        }
        let repair = plan.driver.diff(plan.device, &plan.running, &text).await?;
        Ok((!repair.is_empty()).then(|| HandEdits {
            found: plan.edits_since(&text),
            undo: renderer(plan.device).redact(&repair.to_string()),
        }))
    }

    pub(crate) fn driver(&self, device: &Device) -> Result<&dyn Driver, Failure> {
        match (&device.connect, device.platform(), &self.simulator) {
            (Connect::Ssh { .. }, DevicePlatform::Linux, _) => Ok(&self.linux),
            (Connect::Ssh { .. }, _, _) => Ok(&self.shell),
            (Connect::Sim, _, Some(simulator)) => Ok(simulator),
            (Connect::Sim, _, None) => Err(Failure::unreachable(
                device,
                "The device is simulated, but the agent has no folder for the simulator. Set --sim-dir.",
            )),
        }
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
