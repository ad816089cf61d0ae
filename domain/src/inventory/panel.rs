//! Patch panels: where a tenant's cross-connect ends.

use std::ops::Range;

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
    /// How many positions each port takes, on a panel that numbers its fibres. It is 1 unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fibres_per_port: Option<i64>,
}

impl PatchPanel {
    pub(super) const MAX_FIBRES_PER_PORT: i64 = 24;

    /// Each patched port, with its positions on the panel.
    pub fn positions(&self) -> impl Iterator<Item = (&InterfaceName, Range<i64>)> {
        let first = self.first_position.unwrap_or(1);
        let step = self.fibres_per_port.unwrap_or(1);
        let step = step.clamp(1, Self::MAX_FIBRES_PER_PORT);
        let position = move |index: i64| first.saturating_add(index * step);
        let ports = self.ports.names().iter().zip(0..);
        ports.map(move |(port, index)| (port, position(index)..position(index + 1)))
    }
}

impl Pop {
    /// The panel that a port is patched to, and the positions on it, such as `5/6`.
    pub fn patch_position(
        &self,
        device: &DeviceName,
        port: &InterfaceName,
    ) -> Option<(&PatchPanel, String)> {
        self.patch_panels
            .iter()
            .filter(|panel| panel.device == *device)
            .find_map(|panel| {
                let (_, positions) = panel.positions().find(|(name, _)| *name == port)?;
                let positions: Vec<_> = positions.map(|number| number.to_string()).collect();
                Some((panel, positions.join("/")))
            })
    }
}
