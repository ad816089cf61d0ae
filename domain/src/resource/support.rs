//! Which connections the devices of a trunk can carry.

use super::{Connection, Placement};
use crate::{
    Faults, Reason,
    any_prefix::AnyPrefix,
    inventory::{DevicePlatform, Inventory},
    net::TenantTag,
    survey::Survey,
};

impl Connection {
    /// Records a fault for each part of the connection that would not work on a trunk with this
    /// placement. `survey` is what an agent last found on the edge. The messages name no device,
    /// because a tenant reads them.
    pub fn check_support(
        &self,
        inventory: &Inventory,
        placement: &Placement,
        survey: Option<&Survey>,
        faults: &mut Faults,
    ) {
        let Some((_, device)) = inventory.device(&placement.device) else {
            return;
        };
        let Some(edge) = inventory.edge_of(&placement.device) else {
            return;
        };
        self.bgp_options.check_support(edge, survey, faults);
        let needs_tags = device.is_vendor_edge() || device.platform() == DevicePlatform::Junos;
        if self.vlan == Some(TenantTag::Untagged) && needs_tags {
            let description = format!(
                "This trunk's port is on {}, where Trunkline passes only tagged frames. Use a VLAN.",
                device.platform()
            );
            faults.add("untagged", Reason::NotSupported, description);
        }
        let cluster = inventory.cluster(&placement.cluster);
        let has_beacons = cluster.is_some_and(|cluster| cluster.tracks_gateway());
        for (_, handoff) in edge.handoffs() {
            let mut taken = vec![
                AnyPrefix::V4(handoff.subnet),
                AnyPrefix::V6(handoff.ipv6_subnet),
            ];
            if has_beacons {
                taken.extend(handoff.beacons());
            }
            for taken in taken {
                let field = match taken {
                    AnyPrefix::V4(_) => "ipv4Peering.peeringSubnet",
                    AnyPrefix::V6(_) => "ipv6Peering.peeringSubnet",
                };
                let overlaps = |own: AnyPrefix| {
                    own.net().contains(&taken.net()) || taken.net().contains(&own.net())
                };
                if self.peering_subnets().any(overlaps) {
                    let description = format!(
                        "This overlaps {taken}, which the cloud uses. Choose another subnet."
                    );
                    faults.add(field, Reason::InvalidPeeringSubnet, description);
                }
            }
        }
    }
}
