//! The steps of `certify`. Each returns a sentence that says what it has shown, or why it has failed.

use std::time::{Duration, Instant};

use trunkline_domain::{
    config::{ClusterConfig, Topology},
    id::InstallationId,
    inventory::{Connect, Device, DeviceRole},
    listed,
    marker::{Fence, Marker, Version},
};

use super::sample;
use crate::{
    Devices, Failure, FailureKind,
    driver::{Change, Driver, RunningConfig, UNKNOWN_COMMAND},
    hand_built::{self, Finding},
    link_summary::summarize_links,
    linux,
    models::{render, renderer},
    patch::Patch,
    plan::Plan,
    shell::TRIAL_PENDING,
    tape::Tape,
    vendor::dialect,
};

/// The installation in the marker during the test. It also shows that a test was interrupted.
const INSTALLATION: &str = "certify";
/// How long a device may take to end a trial of one minute. Junos is known to be late.
const TRIAL_LIMIT: Duration = Duration::from_secs(240);
const TRIAL_POLL: Duration = Duration::from_secs(3);

const CREATED: Version = 1;
const CHANGED: Version = 2;
/// The version of every write that must not stay.
const NEVER: Version = 3;
const DELETED: Version = 4;

type Outcome = Result<String, String>;

pub struct Trial<'a> {
    devices: &'a Devices,
    tape: &'a Tape,
    device: &'a Device,
    fence: Fence,
    empty: ClusterConfig,
    created: ClusterConfig,
    changed: ClusterConfig,
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.message
    }
}

impl<'a> Trial<'a> {
    pub fn new(
        devices: &'a Devices,
        tape: &'a Tape,
        topology: &Topology,
        device: &'a Device,
        with_ipv6: bool,
    ) -> Self {
        let created = sample::created(topology, with_ipv6);
        Self {
            devices,
            tape,
            device,
            fence: Fence {
                installation: installation(),
                epoch: 0,
                adopt: Vec::new(),
            },
            empty: ClusterConfig::new(topology.clone(), []),
            changed: sample::changed(created.clone()),
            created,
        }
    }

    pub async fn read(&self) -> Result<RunningConfig, Failure> {
        self.driver()?.read(self.device).await
    }

    /// Refuses a device that has links of any installation, or hand-built customers.
    pub fn require_spare(
        &self,
        cluster: &Topology,
        reading: &RunningConfig,
    ) -> Result<(), Failure> {
        let renderer = renderer(self.device);
        let findings = renderer.hand_built(cluster, self.device, &reading.text);
        let hand_built = match self.device.role {
            // Any subinterface of an edge's links may be a customer's, whatever its tags.
            DeviceRole::Edge => findings.iter().map(Finding::sentence).collect(),
            DeviceRole::Access => {
                hand_built::survey(cluster, &findings, &Default::default()).hand_built
            }
        };
        let owned = renderer.owned(self.device, &reading.text);
        let links = summarize_links(&owned, self.device.role);
        let found = match hand_built.first() {
            Some(first) => first.clone(),
            None if links.is_empty() || is_interrupted(reading) => return Ok(()),
            None => format!("It has links on VLANs {}.", listed(links.keys())),
        };
        let message = format!("The device has customers, so it cannot be certified. {found}");
        Err(Failure::rejected(self.device, message))
    }

    /// Runs the steps until one fails, and then puts the device back. `record` takes each step's
    /// name and outcome, and returns whether it has passed.
    pub async fn run_from(
        &mut self,
        mut original: RunningConfig,
        record: &mut impl FnMut(&str, Outcome) -> bool,
    ) {
        let settings = match original.settings.unsafe_settings.join(" ") {
            problems if problems.is_empty() => Ok("The device shows its whole config.".to_owned()),
            problems => Err(problems),
        };
        if !record("read", settings) {
            return;
        }
        let found = original.marker.clone();
        self.fence.epoch = found.as_ref().map_or(0, |marker| marker.epoch) + 1;
        self.fence
            .adopt
            .extend(found.map(|marker| marker.installation));
        let was_interrupted = is_interrupted(&original);
        if was_interrupted {
            original.text = render(&self.empty, self.device);
            original.marker = None;
        }
        let _ = record("fence", self.claim().await)
            && (!was_interrupted || record("leftovers", self.remove_leftovers().await))
            && record("create", self.deploy(&self.created, CREATED).await)
            && record("change", self.deploy(&self.changed, CHANGED).await)
            && record("refused line", self.refuse_line().await)
            && record("abandoned trial", self.abandon_trial().await)
            && record("stale epoch", self.write_with_stale_epoch().await)
            && record("delete", self.deploy(&self.empty, DELETED).await);
        let restored = if was_interrupted {
            "The device has no link and no marker, and its unused ports are isolated."
        } else {
            "The device has the config and the marker that it began with."
        };
        record(
            "restore",
            self.restore(&original).await.map(|()| restored.to_owned()),
        );
    }

    async fn claim(&self) -> Outcome {
        self.driver()?.fence(self.device, &self.fence, true).await?;
        let found = self.read().await?.marker;
        if !found
            .as_ref()
            .is_some_and(|marker| self.fence.admits(marker))
        {
            return Err(Failure::fenced(self.device, found.as_ref()).message);
        }
        Ok("The device takes a marker, and shows it.".to_owned())
    }

    async fn remove_leftovers(&self) -> Outcome {
        self.deploy(&self.empty, 0).await?;
        Ok("An earlier test was cut short. Its links are now gone.".to_owned())
    }

    async fn deploy(&self, config: &ClusterConfig, version: Version) -> Outcome {
        let plan = self.plan(config).await?;
        plan.apply(&self.fence, version, false).await?;
        self.require(config, version).await?;
        let batches = plan.patch.batches.iter();
        let count: usize = batches.map(|batch| batch.commands.len()).sum();
        Ok(format!(
            "The device took {count} commands, and shows their result."
        ))
    }

    /// Sends a change that ends in an unknown command, and undoes it as a deploy would.
    async fn refuse_line(&self) -> Outcome {
        let mut plan = self.plan(&self.created).await?;
        match dialect(self.device) {
            Some(_) => plan.patch.push("annet", vec![UNKNOWN_COMMAND.to_owned()]),
            None => plan.patch.batches.extend(linux::unknown_command().batches),
        }
        let failure = plan.apply(&self.fence, NEVER, false).await.err();
        let failure = failure.ok_or("The agent did not notice that the device refused a line.")?;
        if failure.kind != FailureKind::Rejected || !failure.message.contains(UNKNOWN_COMMAND) {
            return Err(format!(
                "The agent did not name the refused line. {}",
                failure.message
            ));
        }
        plan.undo(&self.fence).await?;
        self.require(&self.changed, CHANGED).await?;
        Ok("The agent named the refused line, and the rest of the change did not stay.".to_owned())
    }

    async fn abandon_trial(&self) -> Outcome {
        let plan = self.plan(&self.created).await?;
        if self.device.connect == Connect::Sim || dialect(self.device).is_none() {
            // An agent that dies here leaves the commands applied, and the marker as it was.
            plan.apply(&self.fence, CHANGED, false).await?;
            self.deploy(&self.changed, CHANGED).await?;
            return Ok("This platform has no trial commits. The next deploy repaired a write that was cut short.".to_owned());
        }
        let change = change_of(&plan);
        let shell = &self.devices.shell;
        shell
            .abandon_trial(self.device, &self.fence, &change)
            .await?;
        let reading = self.read_after_trial().await?;
        if reading.marker == Some(self.fence.marker(NEVER)) {
            return Err(
                "The agent would take a commit that nobody confirmed for a deployed one."
                    .to_owned(),
            );
        }
        self.require(&self.changed, CHANGED).await?;
        Ok("The device took back a commit that nobody confirmed.".to_owned())
    }

    async fn write_with_stale_epoch(&mut self) -> Outcome {
        let stale = self.fence.clone();
        self.fence.epoch += 1;
        self.claim().await?;
        let plan = self.plan(&self.created).await?;
        match self
            .driver()?
            .write(self.device, &stale, &change_of(&plan))
            .await
        {
            Err(failure) if failure.kind == FailureKind::Fenced => {}
            Err(failure) => return Err(failure.message),
            Ok(_) => return Err("The device took a write from an older lease.".to_owned()),
        }
        self.require(&self.changed, CHANGED).await?;
        Ok("A write from an older lease changed nothing.".to_owned())
    }

    /// Gives the device the text and the marker that it had before the test.
    async fn restore(&mut self, original: &RunningConfig) -> Result<(), String> {
        let driver = self.driver()?;
        let current = self.read_after_trial().await?;
        if is_interrupted(&current) {
            self.fence.epoch = current.marker.map_or(0, |marker| marker.epoch);
            let patch = driver
                .diff(self.device, &current.text, &original.text)
                .await?;
            let change = Change {
                patch: &patch,
                running: &current.text,
                target: &original.text,
                version: DELETED,
                always_commit: false,
            };
            driver.write(self.device, &self.fence, &change).await?;
            let marker = original.marker.as_ref();
            driver
                .replace_marker(self.device, &self.fence, marker)
                .await?;
        }
        let last = self.read().await?;
        let remaining = driver.diff(self.device, &last.text, &original.text).await?;
        self.require_nothing_left(&remaining, &last.marker, &original.marker)
    }

    /// Reads the device once no trial is pending on it.
    async fn read_after_trial(&self) -> Result<RunningConfig, Failure> {
        let started = Instant::now();
        loop {
            match self.read().await {
                Err(failure)
                    if failure.message == TRIAL_PENDING && started.elapsed() < TRIAL_LIMIT => {}
                settled => return settled,
            }
            if !self.tape.is_playing() {
                tokio::time::sleep(TRIAL_POLL).await;
            }
        }
    }

    /// Fails unless a new login finds exactly this config and this version.
    async fn require(&self, config: &ClusterConfig, version: Version) -> Result<(), String> {
        let plan = self.plan(config).await?;
        self.require_nothing_left(&plan.patch, &plan.marker, &Some(self.fence.marker(version)))
    }

    fn require_nothing_left(
        &self,
        remaining: &Patch,
        found: &Option<Marker>,
        wanted: &Option<Marker>,
    ) -> Result<(), String> {
        if !remaining.is_empty() {
            let commands = renderer(self.device).redact(&remaining.to_string());
            return Err(format!("The device still needs:\n{commands}"));
        }
        let describe = |marker: &Option<Marker>| match marker {
            Some(marker) => format!("version {} at epoch {}", marker.version, marker.epoch),
            None => "nothing".to_owned(),
        };
        if found != wanted {
            let [found, wanted] = [found, wanted].map(describe);
            return Err(format!(
                "The device is marked with {found}, and not with {wanted}."
            ));
        }
        Ok(())
    }

    async fn plan<'p>(&'p self, config: &'p ClusterConfig) -> Result<Plan<'p>, Failure> {
        let plan = Plan::new(self.device, self.driver()?, config).await?;
        plan.require_fenced(&self.fence)
    }

    fn driver(&self) -> Result<&'a dyn Driver, Failure> {
        self.devices.driver(self.device)
    }
}

fn change_of<'p>(plan: &'p Plan) -> Change<'p> {
    Change {
        patch: &plan.patch,
        running: &plan.running,
        target: &plan.target,
        version: NEVER,
        always_commit: false,
    }
}

fn installation() -> InstallationId {
    INSTALLATION.parse().expect("it has the form of an id")
}

/// Whether the device still has the marker of a test.
fn is_interrupted(reading: &RunningConfig) -> bool {
    let marker = reading.marker.as_ref();
    marker.is_some_and(|marker| marker.installation == installation())
}
