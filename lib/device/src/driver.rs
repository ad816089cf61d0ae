//! The operations that a transaction needs from each way of reaching devices.

use async_trait::async_trait;
use trunkline_domain::{
    inventory::Device,
    marker::{Fence, Marker, Version},
    survey::Survey,
};

use crate::{Failure, patch::Patch, renderer::Renderer};

#[async_trait]
pub(crate) trait Driver: Send + Sync {
    /// Replaces the device's marker with `fence.raise(marker)` under the device's lock, and returns
    /// the resulting marker. A device without a marker gets one only if `claim` is set. Otherwise
    /// the result is `None`.
    async fn fence(
        &self,
        device: &Device,
        fence: &Fence,
        claim: bool,
    ) -> Result<Option<Marker>, Failure>;

    async fn read(&self, device: &Device) -> Result<RunningConfig, Failure>;

    /// Returns the patch that turns `running` into `target`. In both texts, the lines that
    /// Trunkline does not own are ignored.
    async fn diff(&self, device: &Device, running: &str, target: &str) -> Result<Patch, Failure>;

    /// Applies the patch and then writes the version into the marker. Both happen under the
    /// device's lock, and only if the fence admits the device's marker. After a failure the device
    /// may hold any part of the patch.
    ///
    /// A driver that has checked the result itself returns the device's new text. `None` leaves
    /// that check to the caller.
    async fn write(
        &self,
        device: &Device,
        fence: &Fence,
        change: &Change<'_>,
    ) -> Result<Option<String>, Failure>;

    /// Replaces the marker, or removes it, under the device's lock and only if the fence admits the
    /// present one. Unlike `fence`, this may lower the epoch, so only `certify` uses it.
    async fn replace_marker(
        &self,
        device: &Device,
        fence: &Fence,
        marker: Option<&Marker>,
    ) -> Result<(), Failure>;

    /// If this is true, `save` has nothing to do.
    fn saves_with_each_commit(&self) -> bool {
        true
    }

    /// Makes `target` the config that the device has after a reboot. `running` shows which of the
    /// device's ports are hand-built.
    async fn save(
        &self,
        _: &Device,
        _: &Fence,
        _running: &str,
        _target: &str,
    ) -> Result<(), Failure> {
        Ok(())
    }
}

/// A command that no device knows. `certify` sends it to see a refusal.
pub(crate) const UNKNOWN_COMMAND: &str = "no-such-command from trunkline";

/// The config and the marker that a driver has read from a device.
pub(crate) struct RunningConfig {
    /// The config, in the form that the device's renderer writes. It includes the sections in which
    /// hand-built config shows.
    pub text: String,
    pub marker: Option<Marker>,
    /// The part of a survey that concerns the whole device: its unsafe settings, and what it cannot do.
    pub settings: Survey,
}

/// One write to a device.
pub(crate) struct Change<'a> {
    pub patch: &'a Patch,
    /// The text that the patch was made for.
    pub running: &'a str,
    /// The text that the patch leads to.
    pub target: &'a str,
    pub version: Version,
    /// Whether to commit even an empty patch, which tests that the device accepts commits.
    pub always_commit: bool,
}

impl Change<'_> {
    /// Whether the write commits config, and does not merely update the marker.
    pub fn is_commit(&self) -> bool {
        self.always_commit || !self.patch.is_empty()
    }
}

/// Fails as a rejection unless `remaining` is empty. `remaining` is the patch that the device still
/// needs after a commit.
pub(crate) fn require_applied(
    device: &Device,
    renderer: &dyn Renderer,
    remaining: &Patch,
) -> Result<(), Failure> {
    if remaining.is_empty() {
        return Ok(());
    }
    let commands = renderer
        .redact(&remaining.to_string())
        .lines()
        .take(20)
        .collect::<Vec<_>>()
        .join("\n");
    Err(Failure::rejected(
        device,
        format!("The device took the commands, but still needs:\n{commands}"),
    ))
}
