//! What can be ordered in a point of presence.

use std::collections::BTreeMap;

use super::{Inventory, Partner, Pop};
use crate::line::{Capacity, Transceiver};

/// The largest LAG that is on offer. Staff may order a larger one.
const MAX_OFFERED_LAG: usize = 8;

/// What a PoP's ports could carry if they were free.
pub struct Offerings<'a> {
    /// The most ports of each transceiver that one trunk can have.
    pub ports: BTreeMap<Transceiver, usize>,
    /// Each partner that has a joint there, with the speed of its fastest.
    pub partners: Vec<(&'a Partner, Capacity)>,
}

impl Inventory {
    pub fn offerings(&self, pop: &Pop) -> Offerings<'_> {
        let mut ports = BTreeMap::<_, usize>::new();
        for device in pop.clusters.iter().flat_map(|cluster| &cluster.devices) {
            let largest_lag = if device.is_vendor_edge() {
                1
            } else {
                MAX_OFFERED_LAG
            };
            let mut counts = BTreeMap::<_, usize>::new();
            for port in self.pooled_ports(device) {
                let count = counts.entry(port.transceiver).or_default();
                *count = largest_lag.min(*count + 1);
                let most = ports.entry(port.transceiver).or_default();
                *most = (*count).max(*most);
            }
        }
        let fastest_joint = |partner: &Partner| {
            let joints = partner.joints.iter();
            let here = joints.filter(|joint| self.pop_of_device(&joint.device) == Some(&pop.id));
            let speed = here.map(|joint| self.joint_mbps(joint).1).max()?;
            Some(Capacity::largest_within(speed))
        };
        let partners = self.partners.iter();
        let partners = partners.filter_map(|partner| Some((partner, fastest_joint(partner)?)));
        Offerings {
            ports,
            partners: partners.collect(),
        }
    }
}

impl Offerings<'_> {
    /// Returns `None` if the PoP has no port.
    pub fn largest_capacity(&self) -> Option<Capacity> {
        let direct = self.ports.iter().map(|(transceiver, count)| {
            Capacity::largest_within(transceiver.mbps() * *count as u32)
        });
        let through_partners = self.partners.iter().map(|(_, speed)| *speed);
        direct.chain(through_partners).max()
    }
}
