//! What the transaction needs from a way of reaching devices.

use async_trait::async_trait;
use trunkline_domain::{
    inventory::Device,
    marker::{Fence, Marker, Version},
};

use crate::{
    Failure,
    renderer::{Patch, redacted, renderer},
};

#[async_trait]
pub(crate) trait Driver: Send + Sync {
    /// Replaces the marker by `fence.raise(found)` under the device's lock, and returns the result.
    /// A device without a marker gets one only with `claim`.
    async fn fence(
        &self,
        device: &Device,
        fence: &Fence,
        claim: bool,
    ) -> Result<Option<Marker>, Failure>;

    async fn read(&self, device: &Device) -> Result<Reading, Failure>;

    /// What to send to a device that holds `running`. It sees only what Trunkline owns, in either text.
    async fn diff(&self, device: &Device, running: &str, target: &str) -> Result<Patch, Failure> {
        Ok(renderer(device).diff(device, running, target))
    }

    /// Under the device's lock, and only if the fence admits its marker: applies the patch, then marks the version.
    /// After a failure the device may hold any part of the patch.
    ///
    /// A driver that has itself checked the result returns the device's text.
    async fn write(
        &self,
        device: &Device,
        fence: &Fence,
        change: &Change<'_>,
    ) -> Result<Option<String>, Failure>;

    /// Makes this the text that the device has after a reboot. Most devices do that in each commit.
    async fn save(&self, _: &Device, _: &Fence, _text: &str) -> Result<(), Failure> {
        Ok(())
    }
}

pub(crate) struct Reading {
    /// In the form that the device's renderer writes.
    pub text: String,
    pub marker: Option<Marker>,
}

pub(crate) struct Change<'a> {
    pub patch: &'a Patch,
    /// The text that the patch leads to.
    pub target: &'a str,
    pub version: Version,
    /// Whether to put the device to the test even if the patch is empty.
    pub always_commit: bool,
}

impl Change<'_> {
    /// Whether this is more than a write of the marker.
    pub fn is_commit(&self) -> bool {
        self.always_commit || !self.patch.is_empty()
    }
}

/// Fails unless nothing is `left` to do after a commit.
pub(crate) fn still_needs(device: &Device, left: &Patch) -> Result<(), Failure> {
    if left.is_empty() {
        return Ok(());
    }
    let left = redacted(device, left)
        .lines()
        .take(20)
        .collect::<Vec<_>>()
        .join("\n");
    Err(Failure::rejected(
        device,
        format!("The device took the commands, but still needs:\n{left}"),
    ))
}
