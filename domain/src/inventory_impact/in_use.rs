//! Finds what a resource relies on that an inventory edit would remove. Pool values are not checked
//! here.

use std::collections::BTreeMap;

use crate::{
    Faults, Reason,
    id::ZoneId,
    inventory::{Device, DevicePlatform, Inventory, JointLag},
    net::InterfaceName,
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
            Spec::Trunk(trunk) => {
                let next = trunk.after_cut_over();
                let states = [trunk].into_iter().chain(&next);
                states
                    .flat_map(|trunk| self.lost_by_trunk(before, trunk))
                    .collect()
            }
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
            Spec::Network(_) | Spec::Ticket(_) => Vec::new(),
        };
        for field in lost {
            faults.add(
                field,
                Reason::ResourceInUse,
                format!("The {resource} relies on this. Keep it as it is, or delete that first."),
            );
        }
    }

    /// Records a fault for each device that could no longer carry one of its connections. `resources`
    /// must have those connections and their trunks.
    pub fn check_keeps_support(&self, before: &Self, resources: &[Resource], faults: &mut Faults) {
        let placements: BTreeMap<_, _> = resources
            .iter()
            .filter_map(|trunk| Some((&trunk.id, trunk.spec.trunk()?.placement.as_ref()?)))
            .collect();
        for resource in resources {
            let Some(connection) = resource.spec.connection() else {
                continue;
            };
            let Some(placement) = placements.get(&connection.trunk.0) else {
                continue;
            };
            let [old, new] = [before, self].map(|inventory| {
                let mut refused = Faults::default();
                connection.check_support(inventory, placement, None, &mut refused);
                refused
            });
            for fault in new.into_iter().filter(|fault| !old.covers(&fault.field)) {
                let description = format!(
                    "The {resource} has {}, which would not work after this edit. Change that connection first. {}",
                    fault.field, fault.description
                );
                let edge = self.edge_of(&placement.device);
                let device = edge.map_or(&placement.device, |edge| &edge.name);
                faults.add(format!("devices[{device}]"), fault.reason, description);
            }
        }
    }

    /// The LAG of the partner's joint that has this port, if there is one.
    fn lag_with(&self, device: &Device, port: &InterfaceName) -> Option<JointLag> {
        let (_, joint) = self.joint(&device.name, port)?;
        joint.lag(device)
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
        if let Some(old_edge) = before.edge_of(name)
            && let Some(new_edge) = self.edge_of(name)
            && old_edge.platform() != DevicePlatform::Linux
            && old_edge.platform() == new_edge.platform()
        {
            if old.edge != new.edge {
                lost.push(format!("devices[{name}].edge"));
            }
            if !new_edge.all_uplinks().starts_with(old_edge.all_uplinks()) {
                lost.push(format!("devices[{}].uplink", old_edge.name));
            }
        }
        for port in &placement.ports {
            let owner = self.joint(name, port).map(|(partner, _)| &partner.id);
            let has_same_owner = match &trunk.joint {
                Joint::Partner { partner, .. } => owner == Some(partner),
                _ => owner.is_none(),
            };
            // A joint's LAG may gain and lose members, but must stay the same interface.
            let [old_lag, new_lag] = [before.lag_with(old, port), self.lag_with(new, port)]
                .map(|lag| lag.map(|lag| (lag.number, lag.ports[0].clone())));
            if !has_same_owner || old.port(port) != new.port(port) || old_lag != new_lag {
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
