//! Planned work on some of a cluster's devices. It belongs to the operator, and its description is the tenants' notice.

use std::collections::BTreeSet;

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

/// Where the work is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub cluster: ClusterId,
    /// None stands for all of the cluster's.
    pub devices: BTreeSet<DeviceName>,
}

named_enum!(
    /// What would carry a connection's traffic in its place.
    OtherPath, "a state of the other path" {
    None = "NONE",
    /// There is one, but it is not known to work.
    Down = "DOWN",
    Up = "UP",
});

impl Maintenance {
    pub fn is_current(&self, now: Time) -> bool {
        self.drained || now < self.ends_at
    }
}

impl Site {
    pub fn check(&self, inventory: &Inventory, faults: &mut Faults) {
        let Some(cluster) = inventory.cluster(&self.cluster) else {
            let known = listed(inventory.clusters().map(|cluster| &cluster.id));
            let description = format!("{} is not a cluster. Use one of: {known}.", self.cluster);
            return faults.add("clusterId", Reason::UnknownReference, description);
        };
        if let Some(stranger) = self
            .devices
            .iter()
            .find(|device| cluster.device(device).is_none())
        {
            let known = listed(cluster.devices.iter().map(|device| &device.name));
            let description = format!("{stranger} is not in {}. Use any of: {known}.", cluster.id);
            faults.add("deviceNames", Reason::UnknownReference, description);
        }
    }
}
