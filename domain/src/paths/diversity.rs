//! Diversity groups. An organization's trunks that name the same group never share a switch or an
//! edge.

use std::collections::{BTreeMap, BTreeSet};

use super::{devices, parts};
use crate::{
    Reason, Refusal,
    id::DeviceName,
    inventory::Inventory,
    resource::{Resource, Trunk},
};

/// Returns the devices that `trunk` must keep off, each with the trunk of its group that is there.
/// `others` may hold any resources, and a trunk that is being moved may appear twice.
pub fn devices_of_group<'a>(
    inventory: &Inventory,
    trunk: &Resource,
    others: impl IntoIterator<Item = &'a Resource>,
) -> Vec<(DeviceName, &'a Resource)> {
    let Some(own_group) = trunk.spec.diversity_group() else {
        return Vec::new();
    };
    let members = others.into_iter().filter(|other| {
        other.id != trunk.id
            && other.organization_id == trunk.organization_id
            && other.spec.diversity_group() == Some(own_group)
    });
    let with_devices = |member: &'a Resource| {
        let used = devices_of(inventory, member).into_iter();
        used.map(move |device| (device, member))
    };
    members.flat_map(with_devices).collect()
}

/// Refuses a trunk whose place shares a device with another trunk of its group. The message names no
/// device, because a tenant may read it.
pub fn require_diverse<'a>(
    inventory: &Inventory,
    trunk: &Resource,
    others: impl IntoIterator<Item = &'a Resource>,
) -> Result<(), Refusal> {
    let own_devices = devices_of(inventory, trunk);
    let mut taken = devices_of_group(inventory, trunk, others).into_iter();
    match taken.find(|(device, _)| own_devices.contains(device)) {
        None => Ok(()),
        Some((_, member)) => Err(shares_a_device_with(member)),
    }
}

/// Returns each trunk among `resources` that `require_diverse` would refuse, with the refusal.
pub fn diversity_breaches<'a>(
    inventory: &Inventory,
    resources: impl IntoIterator<Item = &'a Resource>,
) -> Vec<(&'a Resource, Refusal)> {
    let mut members_by_device: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for resource in resources {
        let Some(group) = resource.spec.diversity_group() else {
            continue;
        };
        for device in devices_of(inventory, resource) {
            let key = (&resource.organization_id, group, device);
            members_by_device.entry(key).or_default().push(resource);
        }
    }
    // A trunk may share both its switch and its edge, and is still listed once.
    let mut breaches = BTreeMap::new();
    for members in members_by_device.values() {
        for &trunk in members {
            if let Some(other) = members.iter().find(|other| other.id != trunk.id) {
                breaches.insert(&trunk.id, (trunk, shares_a_device_with(other)));
            }
        }
    }
    breaches.into_values().collect()
}

fn shares_a_device_with(member: &Resource) -> Refusal {
    Refusal::field(
        "diversityGroup",
        Reason::NoDiversePath,
        format!(
            "The trunk would share a switch or an edge router with {member}, which is in the same \
             group. Choose a place behind another edge router, or take one of them out of the group."
        ),
    )
}

fn devices_of(inventory: &Inventory, resource: &Resource) -> BTreeSet<DeviceName> {
    let placements = resource
        .spec
        .trunk()
        .into_iter()
        .flat_map(Trunk::placements);
    let parts = placements.flat_map(|placement| parts(inventory, placement));
    devices(&parts.collect()).cloned().collect()
}
