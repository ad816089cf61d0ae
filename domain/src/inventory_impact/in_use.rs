//! What a resource relies on in the inventory, apart from its pool values.

use crate::{
    Faults, Reason,
    id::ZoneId,
    inventory::Inventory,
    resource::{Connection, Joint, Maintenance, Resource, Spec, Trunk},
};

impl Inventory {
    /// Notes all that `user` needs and that this inventory would take from `before`.
    pub fn check_keeps(&self, before: &Self, user: &Resource, faults: &mut Faults) {
        let lost = match &user.spec {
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
            Spec::Maintenance(work) if !work.is_current(crate::now()) => Vec::new(),
            Spec::Maintenance(Maintenance { site, .. }) => match self.cluster(&site.cluster) {
                Some(cluster) => {
                    let gone = site
                        .devices
                        .iter()
                        .filter(|device| cluster.device(device).is_none());
                    gone.map(|device| format!("devices[{device}]")).collect()
                }
                None => vec![format!("clusters[{}]", site.cluster)],
            },
            Spec::Network | Spec::Ticket(_) => Vec::new(),
        };
        for field in lost {
            faults.add(
                field,
                Reason::ResourceInUse,
                format!("The {user} relies on this. Keep it as it is, or delete that first."),
            );
        }
    }

    fn lost_by_trunk(&self, before: &Self, trunk: &Trunk) -> Vec<String> {
        let Some(placement) = &trunk.placement else {
            return Vec::new();
        };
        let name = &placement.device;
        let (Some((_, old)), Some((cluster, new))) = (before.device(name), self.device(name))
        else {
            return vec![format!("devices[{name}]")];
        };
        let mut lost = Vec::new();
        if cluster.id != placement.cluster || self.pop_of_device(name) != Some(&trunk.pop) {
            lost.push(format!("clusters[{}]", placement.cluster));
        }
        // Another edge would leave the tenant's config behind on the old one, if that is removed.
        if old.edge.as_ref().map(|edge| &edge.device) != new.edge.as_ref().map(|edge| &edge.device)
        {
            lost.push(format!("devices[{name}].edge"));
        }
        // So would other links on a vendor's edge, where the old ones' subinterfaces would leave Trunkline's scope.
        if let Some((old_link, new_link)) = old.edge.as_ref().zip(new.edge.as_ref())
            && let Some(((_, old_edge), (_, new_edge))) = before
                .device(&old_link.device)
                .zip(self.device(&new_link.device))
            && old_edge
                .model
                .series()
                .is_some_and(|series| new_edge.model.series() == Some(series))
        {
            lost.extend(
                (old_link.interface != new_link.interface).then(|| format!("devices[{name}].edge")),
            );
            lost.extend(
                (old_edge.uplink != new_edge.uplink)
                    .then(|| format!("devices[{}].uplink", old_edge.name)),
            );
        }
        for port in &placement.ports {
            let owner = self.joint(name, port).map(|(partner, _)| &partner.id);
            let kept = match &trunk.joint {
                Joint::Partner { partner, .. } => owner == Some(partner),
                _ => owner.is_none(),
            };
            if !kept || old.port(port) != new.port(port) {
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
        let gone = public.services.iter().filter(|wanted| {
            self.services
                .iter()
                .all(|service| service.service_type != **wanted)
        });
        lost.extend(gone.map(|service| format!("services[{service}]")));
        for (_, tenants) in connection.tenants_public_prefixes() {
            lost.extend(
                self.own_prefixes()
                    .find(|own| own.overlaps(tenants))
                    .map(|own| format!("prefixes[{own}]")),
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
