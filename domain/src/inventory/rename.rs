//! Finds the devices that an edit renames, and gives an inventory their new names.

use std::collections::BTreeMap;

use super::Inventory;
use crate::id::DeviceName;

/// Each renamed device's new name, by its old name.
pub type Renames = BTreeMap<DeviceName, DeviceName>;

impl Inventory {
    /// Returns the renames that lead from `before` to this inventory. A `renamed_from` that has been
    /// applied already does nothing, so it may stay in a file.
    pub fn renames_since(&self, before: &Self) -> Renames {
        let devices = self.clusters().flat_map(|cluster| &cluster.devices);
        let renamed = devices.filter_map(|device| {
            let old = device.renamed_from.as_ref()?;
            let is_due = before.device(old).is_some() && before.device(&device.name).is_none();
            is_due.then(|| (old.clone(), device.name.clone()))
        });
        renamed.collect()
    }

    /// Replaces the old names of devices, also in the switches, panels and joints that refer to them.
    pub fn with_names(mut self, renames: &Renames) -> Self {
        let rename = |name: &mut DeviceName| {
            if let Some(new) = renames.get(name) {
                name.clone_from(new);
            }
        };
        for pop in &mut self.points_of_presence {
            let clusters = pop.clusters.iter_mut();
            for device in clusters.flat_map(|cluster| &mut cluster.devices) {
                rename(&mut device.name);
                device
                    .edge
                    .iter_mut()
                    .for_each(|link| rename(&mut link.device));
            }
            let panels = pop.patch_panels.iter_mut();
            panels.for_each(|panel| rename(&mut panel.device));
        }
        let joints = self.partners.iter_mut().flat_map(|it| &mut it.joints);
        joints.for_each(|joint| rename(&mut joint.device));
        self
    }
}
