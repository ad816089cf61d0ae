//! Patch panels: where a tenant's cross-connect ends.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Pop, PortPattern};
use crate::{id::DeviceName, label::Description, net::InterfaceName};

/// A run of a panel's positions, and the switch ports that they are patched to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PatchPanel {
    pub name: Description,
    /// With its room or cage, as the site's technicians know it.
    pub rack: Description,
    /// Such as `LC duplex`.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub connector: Description,
    pub device: DeviceName,
    /// A name, or a pattern such as `port[1-24]`.
    pub ports: PortPattern,
    /// That of the first port. It is 1 unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_position: Option<i64>,
}

impl PatchPanel {
    /// Each patched port, with its position on the panel.
    pub fn positions(&self) -> impl Iterator<Item = (&InterfaceName, i64)> {
        let first = self.first_position.unwrap_or(1);
        self.ports
            .names()
            .iter()
            .zip(0..)
            .map(move |(port, index)| (port, first.saturating_add(index)))
    }
}

impl Pop {
    /// The panel that a port is patched to, and the position on it.
    pub fn patch_position(
        &self,
        device: &DeviceName,
        port: &InterfaceName,
    ) -> Option<(&PatchPanel, i64)> {
        self.patch_panels
            .iter()
            .filter(|panel| panel.device == *device)
            .find_map(|panel| {
                let (_, position) = panel.positions().find(|(name, _)| *name == port)?;
                Some((panel, position))
            })
    }
}
