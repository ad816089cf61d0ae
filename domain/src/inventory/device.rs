//! A device in the inventory: its role, how to reach it, and its ports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Connect, DeviceRole, Model, Port, PortGroup, port::expand_ports};
use crate::{
    id::DeviceName,
    net::{Asn, InterfaceName, VlanRanges},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub name: DeviceName,
    /// `access` or `edge`.
    pub role: DeviceRole,
    /// `linux`, or a vendor's model such as `Juniper MX204`.
    pub model: Model,
    /// `sim`, or `ssh://user@host:22`. Credentials are the agent's own settings.
    pub connect: Connect,
    /// Towards the edge on an access switch; towards the cloud's gateway on an edge.
    pub uplink: InterfaceName,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edge: Option<EdgeLink>,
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
}

/// With a device's own ports and uplink, all that decides which of its config Trunkline owns. A vendor's VLANs and
/// subinterfaces are known by number, so no name prefix can set them apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DeviceScope")]
pub struct Scope {
    pub asn: Asn,
    /// The service VLANs on an access switch, and the hand-off VLANs on an edge.
    pub vlans: VlanRanges,
    /// An edge's interfaces towards its switches.
    pub downlinks: Vec<InterfaceName>,
}

/// The far end of an access switch's uplink.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EdgeLink {
    pub device: DeviceName,
    pub interface: InterfaceName,
}

impl Device {
    pub fn port(&self, name: &InterfaceName) -> Option<&Port> {
        self.ports.iter().find(|port| port.name == *name)
    }
}
