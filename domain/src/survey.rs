//! What an agent finds on a device besides Trunkline's own config: config that was built by hand,
//! and settings that would expose tenants.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    id::{ClusterId, DeviceName},
    net::{InterfaceName, VlanRanges},
    pool::{PoolKind, PoolValue},
};

/// The surveys of those of a cluster's devices on which something was found.
pub type Surveys = BTreeMap<DeviceName, Survey>;

/// What an agent found on a device besides Trunkline's own config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Survey {
    /// The ports that carry hand-built config. They are left alone, and are not handed out.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub ports: BTreeSet<InterfaceName>,
    /// The service VLANs that hand-built config uses. They are not handed out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_vlans: Option<VlanRanges>,
    /// The hand-off VLANs that hand-built config uses. They are not handed out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handoff_vlans: Option<VlanRanges>,
    /// One sentence for each piece of hand-built config.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hand_built: Vec<String>,
    /// How many more pieces there are than `handBuilt` lists. `trunkline-agent check` prints all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<usize>,
    /// The settings that would expose tenants, each with its fix. While a device has one, nothing new is placed on it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unsafe_settings: Vec<String>,
    /// The edge's software is too old for `trackStaticRoutes`, so orders with that option are refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cannot_track_routes: bool,
}

impl Survey {
    /// The most pieces of hand-built config that a server lists for a device. It keeps them in the
    /// row that every order locks.
    pub const MAX_LISTED: usize = 50;

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether an agent must know of surveys to deploy safely on the device.
    pub fn restricts_deploys(&self) -> bool {
        let limits_of_orders = Self {
            cannot_track_routes: self.cannot_track_routes,
            ..Self::default()
        };
        *self != limits_of_orders
    }

    /// Cuts the list of hand-built config to `MAX_LISTED`. The ports and the VLANs stay complete.
    pub fn shorten(&mut self) {
        if self.hand_built.len() > Self::MAX_LISTED {
            let cut = self.hand_built.split_off(Self::MAX_LISTED).len();
            self.unlisted = Some(self.unlisted.unwrap_or(0).saturating_add(cut));
        }
    }

    /// The pool values that hand-built config on the device keeps from being handed out.
    pub fn held_values(&self, cluster: &ClusterId, device: &DeviceName) -> Vec<PoolValue> {
        let ports = self.ports.iter();
        let mut values: Vec<_> = ports
            .map(|port| PoolValue::port(cluster, device, port))
            .collect();
        for (kind, ranges) in [
            (PoolKind::ServiceVlan, &self.service_vlans),
            (PoolKind::HandoffVlan, &self.handoff_vlans),
        ] {
            let vlans = ranges.iter().flat_map(VlanRanges::iter);
            values.extend(vlans.map(|vlan| PoolValue::vlan(kind, cluster, vlan)));
        }
        values
    }
}
