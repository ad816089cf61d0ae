//! A device in the inventory: its role, how to reach it, and its ports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Connect, DevicePlatform, DeviceRole, LegacySshAlgorithm, Model, Port, PortGroup,
    port::expand_ports,
};
use crate::{
    handoff::{HANDOFFS, HandoffAddresses},
    id::DeviceName,
    line::Speed,
    net::{Asn, InterfaceName, VlanRanges},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub name: DeviceName,
    /// The device's earlier name. It keeps its trunks, marks and history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<DeviceName>,
    /// `access` or `edge`.
    pub role: DeviceRole,
    /// `linux`, or a vendor's model such as `Juniper MX204`. With `platform` it may be any text.
    pub model: Model,
    /// `linux`, `junos`, `iosxr`, `eos` or `huawei-vrp`. Without it, `model` decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<DevicePlatform>,
    /// `sim`, or `ssh://user@host:22`. Credentials are the agent's own settings.
    pub connect: Connect,
    /// The machine through which SSH reaches the device, as `ssh://user@host:22`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jump_host: Option<Connect>,
    /// Weak algorithms that SSH may use with this device, such as `diffie-hellman-group14-sha1`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub legacy_ssh_algorithms: Vec<LegacySshAlgorithm>,
    /// Towards the edge on an access switch; towards the cloud's gateway on an edge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uplink: Option<InterfaceName>,
    /// On an edge, in place of `uplink`: two interfaces, each to a gateway of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uplinks: Vec<InterfaceName>,
    /// The speed of each uplink, such as `100G`. The capacity report compares what is sold with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uplink_speed: Option<Speed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edge: Option<EdgeLink>,
    /// The ports into which customers plug. An edge may have them too.
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "expand_ports"
    )]
    #[schemars(with = "Vec<PortGroup>")]
    pub ports: Vec<Port>,
    /// Not part of the inventory file. The API adds it to the vendor devices that it gives to agents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// Not part of the inventory file. The API adds it from the partners' joints.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub joint_lags: Vec<JointLag>,
}

/// A partner's joint that is a LAG. Its trunks are placed on its first port.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JointLag {
    pub number: u16,
    pub ports: Vec<InterfaceName>,
}

/// With a device's own ports and uplink, all that decides which of its config Trunkline owns. A vendor's VLANs and
/// subinterfaces are known by number, so no name prefix can set them apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DeviceScope")]
pub struct Scope {
    pub asn: Asn,
    /// The service VLANs on an access switch, and the hand-off VLANs on an edge.
    pub vlans: VlanRanges,
    /// An edge's interfaces towards its switches, and its own ports.
    pub downlinks: Vec<InterfaceName>,
}

/// The far end of an access switch's uplink.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EdgeLink {
    pub device: DeviceName,
    pub interface: InterfaceName,
}

impl Device {
    /// The platform that the device names, or else the one that its model implies. The inventory's
    /// check refuses a device that has neither.
    pub fn platform(&self) -> DevicePlatform {
        let implied = || self.model.platform();
        self.platform
            .or_else(implied)
            .unwrap_or(DevicePlatform::Linux)
    }

    /// The one or two uplinks. The inventory's check refuses a device that has none.
    pub fn all_uplinks(&self) -> &[InterfaceName] {
        match &self.uplink {
            Some(uplink) => std::slice::from_ref(uplink),
            None => &self.uplinks,
        }
    }

    /// A switch's uplink, or an edge's first.
    pub fn first_uplink(&self) -> &InterfaceName {
        let first = self.all_uplinks().first();
        first.expect("the inventory's check has found an uplink")
    }

    /// Each of an edge's uplinks, with the addresses of the hand-offs on it.
    pub fn handoffs(&self) -> impl Iterator<Item = (&InterfaceName, HandoffAddresses)> {
        self.all_uplinks().iter().zip(HANDOFFS)
    }

    /// The edge router that serves this device's ports, which is the device itself unless it is a
    /// switch.
    pub fn edge_name(&self) -> &DeviceName {
        self.edge.as_ref().map_or(&self.name, |link| &link.device)
    }

    /// Whether a trunk can be put on the device.
    pub fn takes_trunks(&self) -> bool {
        self.role == DeviceRole::Access || !self.ports.is_empty()
    }

    /// Whether the device is an edge of a vendor's. Trunkline builds no LAG on such a device.
    pub fn is_vendor_edge(&self) -> bool {
        self.role == DeviceRole::Edge && self.platform() != DevicePlatform::Linux
    }

    /// The LAG of the partner's joint that has this first port, if that joint is a LAG.
    pub fn joint_lag(&self, first_port: &InterfaceName) -> Option<&JointLag> {
        let mut lags = self.joint_lags.iter();
        lags.find(|lag| lag.ports.first() == Some(first_port))
    }

    pub fn port(&self, name: &InterfaceName) -> Option<&Port> {
        self.ports.iter().find(|port| port.name == *name)
    }
}
