//! Partners, and the joints on which they resell capacity.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Device, Inventory, JointLag, port_name};
use crate::{
    id::{DeviceName, PartnerId, PopId},
    label::Description,
    net::InterfaceName,
};

/// A carrier that resells capacity on ports of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "InventoryPartner")]
pub struct Partner {
    pub id: PartnerId,
    #[serde(default)]
    pub name: Description,
    #[serde(default)]
    pub url: Description,
    #[serde(default)]
    pub joints: Vec<PartnerJoint>,
}

/// A port or a LAG that belongs to a partner, and so is in no pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartnerJoint {
    pub device: DeviceName,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<InterfaceName>,
    /// In place of `port`: the ports of a LAG. The first one names the joint.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<InterfaceName>,
    /// The number that the LAG gets on the device. A vendor's switch needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lag_number: Option<i64>,
    /// How many times over the joint's speed may be sold, from 1 to 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oversubscription: Option<f64>,
}

impl PartnerJoint {
    pub fn all_ports(&self) -> &[InterfaceName] {
        match &self.port {
            Some(port) => std::slice::from_ref(port),
            None => &self.ports,
        }
    }

    /// The port on which the joint's trunks are placed.
    pub fn first_port(&self) -> &InterfaceName {
        let first = self.all_ports().first();
        first.expect("the inventory's check has found a port")
    }

    /// The joint's name within the whole installation, which is that of its first port.
    pub fn name(&self) -> String {
        port_name(&self.device, self.first_port())
    }

    /// Returns `None` unless the joint is a LAG. Without `lag_number`, the LAG is numbered by the place
    /// of its first port among the device's ports.
    pub fn lag(&self, device: &Device) -> Option<JointLag> {
        let first = self.ports.first()?;
        let place = device.ports.iter().position(|port| port.name == *first)?;
        let number = self.lag_number.unwrap_or(place as i64 + 1);
        Some(JointLag {
            number: number.try_into().ok()?,
            ports: self.ports.clone(),
        })
    }
}

impl Inventory {
    pub fn partner(&self, id: &PartnerId) -> Option<&Partner> {
        self.partners.iter().find(|partner| partner.id == *id)
    }

    pub fn joints(&self) -> impl Iterator<Item = (&Partner, &PartnerJoint)> {
        let partners = self.partners.iter();
        partners.flat_map(|partner| partner.joints.iter().map(move |joint| (partner, joint)))
    }

    /// The PoPs in which a partner has a joint.
    pub fn pops_of(&self, partner: &Partner) -> BTreeSet<&PopId> {
        partner
            .joints
            .iter()
            .filter_map(|joint| self.pop_of_device(&joint.device))
            .collect()
    }

    /// The joint that has this port and its partner, or `None` if the port is not a partner's.
    pub fn joint(
        &self,
        device: &DeviceName,
        port: &InterfaceName,
    ) -> Option<(&Partner, &PartnerJoint)> {
        self.joints()
            .find(|(_, joint)| joint.device == *device && joint.all_ports().contains(port))
    }

    /// Returns the capacity that may be sold on a joint, and then the speed of its ports together.
    pub fn joint_mbps(&self, joint: &PartnerJoint) -> (u32, u32) {
        let device = self.device(&joint.device).map(|(_, device)| device);
        let speed_of = |name| Some(device?.port(name)?.transceiver.mbps());
        let speed: u32 = joint.all_ports().iter().filter_map(speed_of).sum();
        let limit = f64::from(speed) * joint.oversubscription.unwrap_or(1.0);
        (limit.round() as u32, speed)
    }

    /// The capacity that may be sold on the joint that has this name.
    pub fn joint_limit(&self, name: &str) -> Option<i64> {
        let (device, port) = name.split_once('/')?;
        let (_, joint) = self.joint(&device.parse().ok()?, &port.parse().ok()?)?;
        let (limit, _) = self.joint_mbps(joint);
        Some(limit.into())
    }

    pub(super) fn joint_lags(&self, device: &Device) -> Vec<JointLag> {
        let joints = self.joints().map(|(_, joint)| joint);
        let own = joints.filter(|joint| joint.device == device.name);
        own.filter_map(|joint| joint.lag(device)).collect()
    }
}
