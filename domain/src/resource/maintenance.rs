//! Planned work on some of a cluster's devices. A maintenance belongs to the operator, and its
//! description is the notice that tenants see.

use std::{collections::BTreeSet, ops::Range};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::{
    Faults, Reason, Time,
    id::{ClusterId, DeviceName},
    inventory::Inventory,
    listed,
    text::named_enum,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Maintenance {
    pub site: Site,
    pub starts_at: Time,
    pub ends_at: Time,
    pub drained: bool,
}

/// The devices that a maintenance works on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub cluster: ClusterId,
    /// An empty set means all of the cluster's devices.
    pub devices: BTreeSet<DeviceName>,
}

named_enum!(
    /// The state of the path that would take over a connection's traffic.
    OtherPath, "a state of the other path" {
    None = "NONE",
    /// Another path exists, but it is not known to work.
    Down = "DOWN",
    Up = "UP",
});

impl Maintenance {
    /// Whether the maintenance still matters: it has not ended, or its devices are still drained.
    pub fn is_current(&self, now: Time) -> bool {
        self.drained || now < self.ends_at
    }

    /// The time from `now` on in which the work is planned or under way. A drain shows that it is
    /// under way, whatever was planned. The range is empty once the work is over.
    pub fn time_left(&self, now: Time) -> Range<Time> {
        if self.drained {
            now..self.ends_at.max(now + TimeDelta::seconds(1))
        } else {
            self.starts_at.max(now)..self.ends_at
        }
    }
}

impl Site {
    /// Records a fault if the inventory lacks the cluster or one of the devices.
    pub fn check(&self, inventory: &Inventory, faults: &mut Faults) {
        let Some(cluster) = inventory.cluster(&self.cluster) else {
            let known = listed(inventory.clusters().map(|cluster| &cluster.id));
            let description = format!("{} is not a cluster. Use one of: {known}.", self.cluster);
            return faults.add("clusterId", Reason::UnknownReference, description);
        };
        if let Some(unknown_device) = self
            .devices
            .iter()
            .find(|device| cluster.device(device).is_none())
        {
            let known = listed(cluster.devices.iter().map(|device| &device.name));
            let description = format!(
                "{unknown_device} is not in {}. Use any of: {known}.",
                cluster.id
            );
            faults.add("deviceNames", Reason::UnknownReference, description);
        }
    }
}
