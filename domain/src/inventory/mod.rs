//! The network as NetInfra describes it. These types are the inventory file's format.

mod check;
mod connect;
mod device;
mod difference;
mod merge;
mod model;
mod offerings;
mod panel;
mod partner;
mod platform;
mod port;
mod rename;

pub use connect::{Connect, LegacySshAlgorithm};
pub use device::{Device, EdgeLink, JointLag, Scope};
pub use difference::Difference;
pub use model::Model;
pub use offerings::Offerings;
pub use panel::PatchPanel;
pub use partner::{Partner, PartnerJoint};
pub use platform::{DevicePlatform, DeviceRole, InterfaceNames};
pub use port::{Port, PortGroup, PortPattern, port_name};
pub use rename::Renames;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    id::{ClusterId, DeviceName, PopId, ZoneId},
    label::Description,
    line::ServiceType,
    net::{Asn, Prefix, VlanRanges},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inventory {
    /// The cloud's side of every BGP peering.
    pub asn: Asn,
    /// The company that runs the cloud, as letters of authorization name it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operator: Description,
    /// The cloud's availability zones.
    #[serde(default)]
    pub zones: Vec<ZoneId>,
    pub points_of_presence: Vec<Pop>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partners: Vec<Partner>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub public_pools: PublicPools,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
}

/// A site where tenants connect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pop {
    pub id: PopId,
    #[serde(default)]
    pub name: Description,
    #[serde(default)]
    pub address: Description,
    /// The city or region. A resiliency report names PoPs that have the same one as a shared fate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metro: Option<Description>,
    /// Takes no new trunks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub closed: bool,
    #[serde(default)]
    pub clusters: Vec<Cluster>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patch_panels: Vec<PatchPanel>,
}

/// A few devices that are configured as one unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cluster {
    pub id: ClusterId,
    /// One for each trunk, such as "100-199, 300".
    pub service_vlans: VlanRanges,
    /// One for each connection.
    pub handoff_vlans: VlanRanges,
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_reject: OnReject,
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_drift: OnDrift,
    /// A port that a trunk gives up goes to no other organization until someone confirms that the fibre is gone.
    #[serde(default = "default_true")]
    pub confirm_unplug: bool,
    /// A connection announces the cloud's prefixes only while its gateway answers. Left out, it is true for a
    /// cluster that is new to the API, and otherwise stays as it is. An agent that deploys from a file takes it as false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track_gateway: Option<bool>,
    pub devices: Vec<Device>,
}

crate::text::named_enum!(
    /// What becomes of an operation whose change a device refuses.
    #[derive(Default)]
    OnReject, "a policy" {
    #[default]
    Rollback = "rollback",
    Hold = "hold",
});

crate::text::named_enum!(
    /// What becomes of hand edits that are found while a cluster has nothing to deploy.
    #[derive(Default)]
    OnDrift, "a policy" {
    #[default]
    Repair = "repair",
    Report = "report",
});

/// The cloud's own addresses that it lends to public connections.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PublicPools {
    /// Handed out as /31s.
    #[serde(default)]
    pub peering: Vec<Prefix>,
    /// Handed out as /32s.
    #[serde(default)]
    pub nat: Vec<Prefix>,
}

/// What a public connection is told when it asks for a service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Service {
    #[serde(rename = "type")]
    pub service_type: ServiceType,
    pub prefixes: Vec<Prefix>,
}

impl Inventory {
    pub fn pop(&self, id: &PopId) -> Option<&Pop> {
        self.points_of_presence.iter().find(|pop| pop.id == *id)
    }

    pub fn pop_of(&self, cluster: &ClusterId) -> Option<&Pop> {
        self.points_of_presence
            .iter()
            .find(|pop| pop.clusters.iter().any(|other| other.id == *cluster))
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.points_of_presence.iter().flat_map(|pop| &pop.clusters)
    }

    pub fn cluster(&self, id: &ClusterId) -> Option<&Cluster> {
        self.clusters().find(|cluster| cluster.id == *id)
    }

    pub fn device(&self, name: &DeviceName) -> Option<(&Cluster, &Device)> {
        self.clusters()
            .find_map(|cluster| Some((cluster, cluster.device(name)?)))
    }

    /// The edge router that serves a device's ports.
    pub fn edge_of(&self, device: &DeviceName) -> Option<&Device> {
        let (cluster, device) = self.device(device)?;
        cluster.device(device.edge_name())
    }

    pub fn pop_of_device(&self, name: &DeviceName) -> Option<&PopId> {
        let (cluster, _) = self.device(name)?;
        Some(&self.pop_of(&cluster.id)?.id)
    }

    /// The public addresses that are the cloud's: its pools and its services.
    pub fn own_prefixes(&self) -> impl Iterator<Item = Prefix> {
        let services = self.services.iter().flat_map(|service| &service.prefixes);
        self.public_pools
            .peering
            .iter()
            .chain(&self.public_pools.nat)
            .chain(services)
            .copied()
    }

    /// Whether the subnet lies in the cloud's peering pool, so that a public connection that uses
    /// it has borrowed it.
    pub fn is_in_peering_pool(&self, subnet: Prefix) -> bool {
        self.public_pools
            .peering
            .iter()
            .any(|pool| pool.contains(subnet))
    }

    /// A device's ports that direct trunks can be given.
    pub fn pooled_ports<'a>(&'a self, device: &'a Device) -> impl Iterator<Item = &'a Port> {
        device
            .ports
            .iter()
            .filter(|port| self.joint(&device.name, &port.name).is_none())
    }

    /// The device as an agent gets it, with its `scope` and its `joint_lags` filled in.
    pub fn device_with_scope(&self, cluster: &Cluster, device: &Device) -> Device {
        Device {
            scope: self.scope(cluster, device),
            joint_lags: self.joint_lags(device),
            ..device.clone()
        }
    }

    /// Only a vendor's device has a scope, so a Linux device gives `None`.
    fn scope(&self, cluster: &Cluster, device: &Device) -> Option<Scope> {
        if device.platform() == DevicePlatform::Linux {
            return None;
        }
        let vlans = match device.role {
            DeviceRole::Access => cluster.service_vlans.clone(),
            DeviceRole::Edge => cluster.handoff_vlans.clone(),
        };
        let links = cluster
            .devices
            .iter()
            .filter_map(|switch| switch.edge.as_ref());
        let own_ports = device.ports.iter().filter(|_| device.is_vendor_edge());
        let downlinks = links
            .filter(|link| link.device == device.name)
            .map(|link| link.interface.clone())
            .chain(own_ports.map(|port| port.name.clone()))
            .collect();
        Some(Scope {
            asn: self.asn,
            vlans,
            downlinks,
        })
    }
}

impl Cluster {
    pub fn tracks_gateway(&self) -> bool {
        self.track_gateway.unwrap_or(false)
    }

    pub fn device(&self, name: &DeviceName) -> Option<&Device> {
        self.devices.iter().find(|device| device.name == *name)
    }

    /// The devices that carry a trunk on this device: the device, and a switch's edge.
    pub fn path<'a>(&'a self, access: &'a DeviceName) -> impl Iterator<Item = &'a DeviceName> {
        let edge = self.device(access).and_then(|device| device.edge.as_ref());
        [access].into_iter().chain(edge.map(|edge| &edge.device))
    }
}

fn default_true() -> bool {
    true
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
