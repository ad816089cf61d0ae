//! Finds what a resource relies on that an inventory edit would remove. Pool values are not checked
//! here.

use crate::{
    Faults, Reason,
    id::ZoneId,
    inventory::{Device, DevicePlatform, Inventory},
    resource::{Connection, Joint, Maintenance, Resource, Spec, Trunk},
};

impl Inventory {
    /// Records a fault for everything that `resource` relies on in `before`, and that this
    /// inventory removes or alters.
    pub fn check_keeps_dependencies(
        &self,
        before: &Self,
        resource: &Resource,
        faults: &mut Faults,
    ) {
        let lost = match &resource.spec {
            Spec::Trunk(trunk) => self.lost_by_trunk(before, trunk),
            Spec::Connection(connection) => self.lost_by_connection(before, connection),
            Spec::RoutingInstance(instance) => self.lost_zones(
                instance
                    .networks
                    .iter()
                    .flat_map(|network| &network.zones)
                    .map(|(zone, _)| zone),
            ),
            Spec::Subnet(subnet) => self.lost_zones([&subnet.zone]),
            Spec::Maintenance(maintenance) if !maintenance.is_current(crate::now()) => Vec::new(),
            Spec::Maintenance(Maintenance { site, .. }) => match self.cluster(&site.cluster) {
                Some(cluster) => {
                    let removed = site
                        .devices
                        .iter()
                        .filter(|device| cluster.device(device).is_none());
                    removed.map(|device| format!("devices[{device}]")).collect()
                }
                None => vec![format!("clusters[{}]", site.cluster)],
            },
            Spec::Network | Spec::Ticket(_) => Vec::new(),
        };
        for field in lost {
            faults.add(
                field,
                Reason::ResourceInUse,
                format!("The {resource} relies on this. Keep it as it is, or delete that first."),
            );
        }
    }

    /// Records a fault for each edge whose new platform cannot carry out an option of one of its
    /// connections. `resources` must have those connections and their trunks.
    pub fn check_edges_keep_options(
        &self,
        before: &Self,
        resources: &[Resource],
        faults: &mut Faults,
    ) {
        for trunk in resources {
            let placement = trunk
                .spec
                .trunk()
                .and_then(|trunk| trunk.placement.as_ref());
            let edges =
                placement.and_then(|it| before.edge_of(&it.device).zip(self.edge_of(&it.device)));
            let Some((_, edge)) = edges.filter(|(old, new)| old.platform() != new.platform())
            else {
                continue;
            };
            for resource in resources {
                let mut refused = Faults::default();
                if let Some(connection) = resource
                    .spec
                    .connection()
                    .filter(|it| it.trunk.0 == trunk.id)
                {
                    connection
                        .bgp_options
                        .check_support(edge, None, &mut refused);
                }
                for fault in refused {
                    let description = format!(
                        "The {resource} has {}, which {} cannot carry out. Change that connection first.",
                        fault.field,
                        edge.platform()
                    );
                    faults.add(format!("devices[{}]", edge.name), fault.reason, description);
                }
            }
        }
    }

    fn lost_by_trunk(&self, before: &Self, trunk: &Trunk) -> Vec<String> {
        let Some(placement) = &trunk.placement else {
            return Vec::new();
        };
        let name = &placement.device;
        let Some((_, old)) = before.device(name) else {
            return vec![format!("devices[{name}]")];
        };
        let Some((cluster, new)) = self.device(name) else {
            return vec![format!("devices[{name}]")];
        };
        let mut lost = Vec::new();
        if cluster.id != placement.cluster || self.pop_of_device(name) != Some(&trunk.pop) {
            lost.push(format!("clusters[{}]", placement.cluster));
        }
        // Moving the switch to another edge would leave the tenant's config behind on the old edge,
        // if that edge is removed.
        if old.edge.as_ref().map(|edge| &edge.device) != new.edge.as_ref().map(|edge| &edge.device)
        {
            lost.push(format!("devices[{name}].edge"));
        }
        // A Junos switch has a unit for each trunk on its uplink, which would stay behind too.
        let stays_junos = [old, new].map(Device::platform) == [DevicePlatform::Junos; 2];
        if stays_junos && old.uplink != new.uplink {
            lost.push(format!("devices[{name}].uplink"));
        }
        // Changing the links of a vendor's edge would leave config behind too, because the
        // subinterfaces of the old links would fall out of Trunkline's scope.
        if let Some(old_link) = &old.edge
            && let Some(new_link) = &new.edge
            && let Some((_, old_edge)) = before.device(&old_link.device)
            && let Some((_, new_edge)) = self.device(&new_link.device)
            && old_edge.platform() != DevicePlatform::Linux
            && old_edge.platform() == new_edge.platform()
        {
            if old_link.interface != new_link.interface {
                lost.push(format!("devices[{name}].edge"));
            }
            if old_edge.uplink != new_edge.uplink {
                lost.push(format!("devices[{}].uplink", old_edge.name));
            }
        }
        for port in &placement.ports {
            let owner = self.joint(name, port).map(|(partner, _)| &partner.id);
            let has_same_owner = match &trunk.joint {
                Joint::Partner { partner, .. } => owner == Some(partner),
                _ => owner.is_none(),
            };
            if !has_same_owner || old.port(port) != new.port(port) {
                lost.push(format!("devices[{name}].ports[{port}]"));
            }
        }
        lost
    }

    fn lost_by_connection(&self, before: &Self, connection: &Connection) -> Vec<String> {
        let mut lost = Vec::from_iter((self.asn != before.asn).then(|| "asn".to_owned()));
        let Some(public) = connection.public() else {
            return lost;
        };
        let removed = public.services.iter().filter(|wanted| {
            self.services
                .iter()
                .all(|service| service.service_type != **wanted)
        });
        lost.extend(removed.map(|service| format!("services[{service}]")));
        for (_, tenant_prefix) in connection.tenants_public_prefixes() {
            lost.extend(
                self.own_prefixes()
                    .find(|cloud_prefix| cloud_prefix.overlaps(tenant_prefix))
                    .map(|cloud_prefix| format!("prefixes[{cloud_prefix}]")),
            );
        }

        lost
    }

    fn lost_zones<'a>(&self, used: impl IntoIterator<Item = &'a ZoneId>) -> Vec<String> {
        used.into_iter()
            .filter(|zone| !self.zones.contains(zone))
            .map(|zone| format!("zones[{zone}]"))
            .collect()
    }
}
