//! Which paths a maintenance takes away.

use super::{Part, Parts, parts};
use crate::{
    inventory::Inventory,
    resource::{Placement, Site},
};

impl Site {
    /// The parts that the work takes away.
    pub fn parts(&self, inventory: &Inventory) -> Parts {
        let in_cluster = inventory
            .cluster(&self.cluster)
            .into_iter()
            .flat_map(|cluster| &cluster.devices);
        let concerned = in_cluster
            .filter(|device| self.devices.is_empty() || self.devices.contains(&device.name));
        concerned
            .map(|device| Part::Device(device.name.clone()))
            .collect()
    }

    /// Whether a trunk depends on one of the devices.
    pub fn covers(&self, inventory: &Inventory, trunk: &Placement) -> bool {
        trunk.cluster == self.cluster
            && !parts(inventory, trunk).is_disjoint(&self.parts(inventory))
    }
}
