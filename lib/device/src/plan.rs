//! One device's part in a transaction: what it has, what it must get, and how to put it back.

use trunkline_domain::{
    config::ClusterConfig,
    inventory::Device,
    marker::{Fence, Marker, Version},
    survey::Survey,
};

use crate::{
    Failure,
    driver::{Change, Driver, require_applied},
    hand_built::{self, Finding},
    models::{differ_in_more_than_ids, render, renderer},
    patch::Patch,
};

pub(crate) struct Plan<'a> {
    pub device: &'a Device,
    pub driver: &'a dyn Driver,
    pub config: &'a ClusterConfig,
    pub running: String,
    pub marker: Option<Marker>,
    pub findings: Vec<Finding>,
    pub settings: Survey,
    pub target: String,
    pub patch: Patch,
}

impl<'a> Plan<'a> {
    /// Reads the device, and works out the patch that gives it `config`.
    pub async fn new(
        device: &'a Device,
        driver: &'a dyn Driver,
        config: &'a ClusterConfig,
    ) -> Result<Self, Failure> {
        let reading = driver.read(device).await?;
        let target = render(config, device);
        let patch = driver.diff(device, &reading.text, &target).await?;
        Ok(Self {
            device,
            driver,
            config,
            findings: renderer(device).hand_built(&config.topology, device, &reading.text),
            running: reading.text,
            marker: reading.marker,
            settings: reading.settings,
            target,
            patch,
        })
    }

    /// Drops a patch that would change only the ids in descriptions. A config file has no ids, and a
    /// cluster must pass between a file and the API without a change to its devices.
    pub fn keeping_ids(mut self) -> Self {
        if !self.patch.is_empty()
            && !differ_in_more_than_ids(self.device, &self.running, &self.target)
        {
            self.patch = Patch::default();
            self.target.clone_from(&self.running);
        }
        self
    }

    /// Fails unless the device's marker lets the holder of this fence write.
    pub fn require_fenced(self, fence: &Fence) -> Result<Self, Failure> {
        match &self.marker {
            Some(marker) if fence.admits(marker) => Ok(self),
            other => Err(Failure::fenced(self.device, other.as_ref())),
        }
    }

    /// The version that the device had when it was read.
    pub fn running_version(&self) -> Version {
        self.marker.as_ref().map_or(0, |marker| marker.version)
    }

    pub fn survey(&self) -> Survey {
        hand_built::survey(&self.config.topology, &self.findings, &self.settings)
    }

    /// The patch, with BGP keys redacted.
    pub fn commands(&self) -> String {
        renderer(self.device).redact(&self.patch.to_string())
    }

    /// Returns the commands that turn the `expected` text into the one that the device has.
    pub fn edits_since(&self, expected: &str) -> String {
        let renderer = renderer(self.device);
        let edits = renderer.diff(self.device, expected, &self.running);
        renderer.redact(&edits.to_string())
    }

    /// Applies the patch, and returns the device's text afterwards.
    pub async fn apply(
        &self,
        fence: &Fence,
        version: Version,
        always_commit: bool,
    ) -> Result<String, Failure> {
        let change = Change {
            patch: &self.patch,
            running: &self.running,
            target: &self.target,
            version,
            always_commit,
        };
        let committed = self.write(fence, &change).await?;
        Ok(committed.unwrap_or_else(|| self.running.clone()))
    }

    /// Makes the target the config that the device has after a reboot.
    pub async fn save(&self, fence: &Fence) -> Result<(), Failure> {
        self.driver
            .save(self.device, fence, &self.running, &self.target)
            .await
    }

    /// Restores the text and the version that the device had at the start. The device is read again
    /// first, because a failed write may have stopped anywhere.
    pub async fn undo(&self, fence: &Fence) -> Result<(), Failure> {
        let current = self.driver.read(self.device).await?;
        let patch = self
            .driver
            .diff(self.device, &current.text, &self.running)
            .await?;
        let version = self.running_version();
        let has_old_version = current
            .marker
            .is_some_and(|marker| marker.version == version);
        if patch.is_empty() && has_old_version {
            return Ok(());
        }
        let change = Change {
            patch: &patch,
            running: &current.text,
            target: &self.running,
            version,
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
