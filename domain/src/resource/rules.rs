//! Checks a changed resource against the inventory and the resources around it. These rules run
//! when a request arrives, and again in the `validate` step. A missing parent has been refused
//! already, so it causes no fault here.

use std::collections::BTreeMap;

use super::{
    Change, Connection, Joint, PublicAccess, Resources, RoutingInstance, Spec, Ticket, Trunk,
    pins::check_pins,
};
use crate::{
    Faults, Reason,
    any_prefix::AnyPrefix,
    id::{PopId, ResourceId, ZoneId},
    inventory::{DeviceRole, Inventory, Partner},
    line::Capacity,
    listed,
    net::Prefix,
    quoted,
};

/// What the rules compare a changed resource with.
pub struct RuleContext<'a> {
    pub inventory: &'a Inventory,
    /// The old and the new parents. For a connection, this also holds its routing instance and that
    /// instance's members.
    pub related: &'a Resources,
}

impl RuleContext<'_> {
    /// Records a fault for each rule that the change breaks.
    pub fn check(&self, change: &Change, faults: &mut Faults) {
        let Some(after) = change.after() else { return };
        // Renaming a resource or turning a link back on must not fail just because the inventory or
        // other resources have changed since the resource was created.
        if change
            .before()
            .is_some_and(|before| before.spec == after.spec)
            || change.only_toggles_link()
        {
            return;
        }
        check_pins(change, self.inventory, self.related, faults);
        match &after.spec {
            Spec::Trunk(trunk) => {
                self.check_trunk(trunk, change.before().is_none(), faults);
                if let Some(next) = trunk.after_cut_over() {
                    self.check_trunk(&next, false, faults);
                }
            }
            Spec::Connection(connection) => {
                check_new_public_prefixes(change, connection, faults);
                check_new_static_routes(change, connection, faults);
                self.check_connection(&after.id, connection, faults);
                self.check_options(connection, faults);
                self.check_new_limit(change, connection, faults);
                self.check_new_private_peering(change, connection, faults);
            }
            Spec::RoutingInstance(instance) => self.check_routing_instance(instance, faults),
            Spec::Subnet(subnet) => self.check_zone("zoneId", &subnet.zone, faults),
            Spec::Ticket(ticket) if ticket.answer.is_none() => {
                self.check_pop_is_open("spec.pointOfPresenceId", &ticket.pop, faults);
                self.check_pair(ticket, faults);
                self.check_on_offer(ticket, faults);
            }
            Spec::Maintenance(maintenance) => maintenance.site.check(self.inventory, faults),
            Spec::Network(_) | Spec::Ticket(_) => {}
        }
    }

    /// Records a fault unless a new trunk may be ordered in this PoP.
    fn check_pop_is_open(&self, field: &str, id: &PopId, faults: &mut Faults) {
        let open = listed(
            self.inventory
                .points_of_presence
                .iter()
                .filter(|pop| !pop.closed)
                .map(|pop| &pop.id),
        );
        let (reason, problem) = match self.inventory.pop(id) {
            None => (Reason::UnknownReference, "is not a point of presence"),
            Some(pop) if pop.closed => (Reason::PopClosed, "is closed to new orders"),
            Some(_) => return,
        };
        faults.add(
            field,
            reason,
            format!("{id} {problem}. Use one of: {open}."),
        );
    }

    /// Refuses a ticket for a pair in a PoP that could never keep two trunks apart.
    fn check_pair(&self, ticket: &Ticket, faults: &mut Faults) {
        let Some(pop) = self.inventory.pop(&ticket.pop).filter(|_| ticket.is_pair) else {
            return;
        };
        let devices = pop.clusters.iter().flat_map(|cluster| &cluster.devices);
        let edges = devices.filter(|device| device.role == DeviceRole::Edge);
        if edges.count() < 2 {
            let description = format!(
                "Two trunks in {} would share an edge router. Ask for one trunk in each of two PoPs.",
                pop.id
            );
            faults.add("spec.redundantPair", Reason::NoDiversePath, description);
        }
    }

    fn check_on_offer(&self, ticket: &Ticket, faults: &mut Faults) {
        let Some(pop) = self.inventory.pop(&ticket.pop) else {
            return;
        };
        // A PoP that is still being built has no ports, and may take tickets already.
        let largest = self.inventory.offerings(pop).largest_capacity();
        if let Some(largest) = largest.filter(|largest| ticket.capacity > *largest) {
            let description = format!(
                "{} is more than the ports in {} carry. Ask for at most {largest}, or in another PoP.",
                ticket.capacity, pop.id
            );
            faults.add("spec.capacity", Reason::CapacityExceedsPort, description);
        }
    }

    /// A trunk whose capacity is lowered later polices its connections by itself.
    fn check_new_limit(&self, change: &Change, connection: &Connection, faults: &mut Faults) {
        let before = change.before().and_then(|before| before.spec.connection());
        let is_new = change.moves_connection()
            || before.is_none_or(|before| before.bandwidth_limit != connection.bandwidth_limit);
        let trunk = self.related.get(&connection.trunk.0);
        if let Some(limit) = connection.bandwidth_limit.filter(|_| is_new)
            && let Some(capacity) =
                trunk.and_then(|trunk| Some(trunk.spec.trunk()?.capacity.mbps()))
            && limit.get() > capacity
        {
            let description =
                format!("The trunk carries {capacity} Mbit/s. Use at most {capacity}.");
            faults.add("bandwidthLimitMbps", Reason::OutOfRange, description);
        }
    }

    /// A private peering may have the tenant's public addresses, but not the cloud's.
    fn check_new_private_peering(
        &self,
        change: &Change,
        connection: &Connection,
        faults: &mut Faults,
    ) {
        let subnet = |connection: &Connection| Some(connection.addresses?.subnet);
        let old = change
            .before()
            .and_then(|before| subnet(before.spec.connection()?));
        let new = subnet(connection).filter(|new| Some(*new) != old);
        if let Some(new) = new.filter(|_| connection.public().is_none())
            && Prefix::public(&new.to_string()).is_ok()
            && self.inventory.own_prefixes().any(|own| own.overlaps(new))
        {
            let description =
                format!("{new} belongs to the cloud. Use private addresses, or your own.");
            faults.add(
                "ipv4Peering.peeringSubnet",
                Reason::InvalidPeeringSubnet,
                description,
            );
        }
    }

    fn check_options(&self, connection: &Connection, faults: &mut Faults) {
        let options = &connection.bgp_options;
        if options.disabled && connection.ipv6.is_some() {
            let advice = "IPv6 has no static routes, so it needs BGP. Leave this off, or remove the IPv6 peering.";
            faults.add("bgpOptions.disabled", Reason::InvalidValue, advice);
        }
        if options.local_asn.is_some() && options.local_asn == connection.bgp_peer_asn() {
            let description = format!(
                "{} is your router's ASN too. Choose another for the cloud.",
                connection.peer_asn
            );
            faults.add("bgpOptions.localAsn", Reason::Duplicate, description);
        }
        if options.track_static_routes && options.bfd.disabled {
            faults.add(
                "bgpOptions.bfd.disabled",
                Reason::InvalidValue,
                "Tracked static routes need BFD. Leave this off, or turn bgpOptions.trackStaticRoutes off.",
            );
        }
        let trunk = self.related.get(&connection.trunk.0);
        let trunk = trunk.and_then(|trunk| trunk.spec.trunk());
        for placement in trunk.into_iter().flat_map(Trunk::placements) {
            connection.check_support(self.inventory, placement, None, faults);
        }
    }

    fn check_trunk(&self, trunk: &Trunk, is_new: bool, faults: &mut Faults) {
        // A trunk with pinned ports exists physically already, so its PoP may have closed since.
        if is_new && trunk.placement.is_none() {
            self.check_pop_is_open("pointOfPresenceId", &trunk.pop, faults);
        }
        let joint_fields = [
            "singlePortDirectJoint",
            "lagDirectJoint",
            "partnerJointInfo",
            "pinned.portNames",
        ];
        if joint_fields.iter().any(|field| faults.within(field)) {
            return;
        }
        let speed = match &trunk.joint {
            Joint::Partner { partner, .. } => match self.inventory.partner(partner) {
                Some(partner) => self.partner_speed(partner, trunk, faults),
                None => {
                    let known = listed(self.inventory.partners.iter().map(|partner| &partner.id));
                    let description = format!("{partner} is not a partner. Use one of: {known}.");
                    faults.add(
                        "partnerJointInfo.partnerId",
                        Reason::UnknownReference,
                        description,
                    );
                    None
                }
            },
            joint => joint
                .ports()
                .map(|(transceiver, count)| transceiver.mbps() * u32::from(count)),
        };
        if let Some(speed) = speed.filter(|speed| trunk.capacity.mbps() > *speed) {
            let largest = Capacity::largest_within(speed);
            let description = format!(
                "{} is more than the joint's {speed} Mbit/s. Use at most {largest}.",
                trunk.capacity
            );
            faults.add("capacity", Reason::CapacityExceedsPort, description);
        }
    }

    /// The speed of the trunk's joint or, before it is placed, of the fastest joint that it could
    /// get. Returns `None`, with a fault, if the partner has no such joint.
    fn partner_speed(&self, partner: &Partner, trunk: &Trunk, faults: &mut Faults) -> Option<u32> {
        let usable = partner
            .joints
            .iter()
            .filter(|joint| match &trunk.placement {
                Some(placement) => {
                    placement.device == joint.device && placement.ports.contains(joint.first_port())
                }
                None => self.inventory.pop_of_device(&joint.device) == Some(&trunk.pop),
            });
        let speed = usable
            .map(|joint| self.inventory.joint_mbps(joint))
            .map(|(_, speed)| speed)
            .max();
        if speed.is_none() && !faults.covers("pointOfPresenceId") {
            let pops = listed(self.inventory.pops_of(partner));
            let description = format!(
                "{} has no joint in {}. It is in: {pops}.",
                partner.id, trunk.pop
            );
            faults.add(
                "partnerJointInfo.partnerId",
                Reason::UnknownReference,
                description,
            );
        }
        speed
    }

    fn check_connection(&self, id: &ResourceId, connection: &Connection, faults: &mut Faults) {
        if connection.bgp_peer_asn() == Some(self.inventory.asn) {
            let description = format!(
                "{} is the cloud's own ASN. Use the ASN of your router.",
                connection.peer_asn
            );
            faults.add("ipv4Peering.peerBgpAsn", Reason::AsnReserved, description);
        }
        if let Some(public) = connection.public() {
            self.check_public_access(connection, public, faults);
        }
        let subnet = connection.addresses.map(|addresses| addresses.subnet);
        let route_field = |i| format!("ipv4StaticRoutes[{i}].prefix");
        for (i, route) in connection.static_routes().iter().enumerate() {
            if subnet.is_some_and(|subnet| subnet.contains(*route)) {
                let description =
                    format!("{route} is in the peering subnet, which needs no route. Remove it.");
                faults.add(route_field(i), Reason::PrefixConflict, description);
            }
        }
        for instance_resource in self.related.values() {
            let attached = |instance: &&RoutingInstance| {
                instance.connections.iter().any(|member| member.0 == *id)
            };
            let Some(instance) = instance_resource.spec.routing_instance().filter(attached) else {
                continue;
            };
            let announced = instance.prefixes();
            for (i, route) in connection
                .static_routes()
                .iter()
                .enumerate()
                .filter(|(_, route)| announced.contains(&AnyPrefix::V4(**route)))
            {
                let description = format!(
                    "{instance_resource} announces {route} from the cloud. Remove it here or there."
                );
                faults.add(route_field(i), Reason::PrefixConflict, description);
            }
            for prefix in announced
                .iter()
                .filter(|prefix| is_in_peering_subnet(connection, **prefix))
            {
                let field = if prefix.v4().is_some() {
                    "ipv4Peering.peeringSubnet"
                } else {
                    "ipv6Peering.peeringSubnet"
                };
                let description = format!(
                    "{instance_resource} announces {prefix} from the cloud. Choose another subnet."
                );
                faults.add(field, Reason::PrefixConflict, description);
            }
        }
    }

    fn check_public_access(
        &self,
        connection: &Connection,
        public: &PublicAccess,
        faults: &mut Faults,
    ) {
        let offered = || {
            self.inventory
                .services
                .iter()
                .map(|service| service.service_type)
        };
        for (i, service) in public
            .services
            .iter()
            .enumerate()
            .filter(|(_, service)| !offered().any(|s| s == **service))
        {
            let description = format!(
                "{service} is not offered here. Use any of: {}.",
                listed(offered())
            );
            faults.add(
                format!("ipv4AllowedServiceTypes[{i}]"),
                Reason::UnknownReference,
                description,
            );
        }
        // Only the listed prefixes are known to be the tenant's.
        for (i, route) in public.static_routes.iter().enumerate() {
            if !public
                .peer_prefixes
                .iter()
                .any(|prefix| prefix.contains(*route))
            {
                let description = format!(
                    "{route} is within none of ipv4PeerAnnouncedPrefixes. List it there too."
                );
                faults.add(
                    format!("ipv4StaticRoutes[{i}].prefix"),
                    Reason::PrefixConflict,
                    description,
                );
            }
        }
        for (field, prefix) in connection.tenants_public_prefixes() {
            if let Some(cloud_prefix) = self
                .inventory
                .own_prefixes()
                .find(|cloud_prefix| cloud_prefix.overlaps(prefix))
            {
                let description = format!(
                    "{prefix} overlaps the cloud's own {cloud_prefix}. Use the tenant's own addresses."
                );
                faults.add(field, Reason::PrefixConflict, description);
            }
        }
    }

    fn check_routing_instance(&self, instance: &RoutingInstance, faults: &mut Faults) {
        for (n, network) in instance.networks.iter().enumerate() {
            for (z, (zone, _)) in network.zones.iter().enumerate() {
                self.check_zone(
                    &format!("vpcInfo[{n}].azInfos[{z}].manualInfo.azId"),
                    zone,
                    faults,
                );
            }
        }
        let prefixes = instance.prefix_fields();
        let mut field_by_prefix = BTreeMap::new();
        for (prefix, field) in &prefixes {
            if let Some(other) = field_by_prefix.insert(prefix, field) {
                faults.add(
                    field,
                    Reason::Duplicate,
                    format!("{prefix} is announced already, at {other}. Announce it once."),
                );
            }
        }
        for id in &instance.connections {
            let Some(connection) = self
                .related
                .get(&id.0)
                .and_then(|member| member.spec.connection())
            else {
                continue;
            };
            let clashes = |prefix: AnyPrefix| {
                prefix
                    .v4()
                    .is_some_and(|prefix| connection.static_routes().contains(&prefix))
                    || is_in_peering_subnet(connection, prefix)
            };
            for (prefix, field) in prefixes.iter().filter(|(prefix, _)| clashes(*prefix)) {
                let description = format!(
                    "{id} has {prefix} as a static route or in its peering. Remove it here or there."
                );
                faults.add(field, Reason::PrefixConflict, description);
            }
        }
    }

    fn check_zone(&self, field: &str, zone: &ZoneId, faults: &mut Faults) {
        if !self.inventory.zones.contains(zone) {
            let description = format!(
                "{} is not a zone. Use one of: {}.",
                quoted(zone.as_str()),
                listed(&self.inventory.zones)
            );
            faults.add(field, Reason::UnknownReference, description);
        }
    }
}

/// Refuses newly listed public prefixes that nobody can own. A prefix that the connection has
/// already is left to the review report, so that it blocks no other change.
fn check_new_public_prefixes(change: &Change, connection: &Connection, faults: &mut Faults) {
    let before = change.before().and_then(|before| before.spec.connection());
    let old = before
        .map(Connection::tenants_public_prefixes)
        .unwrap_or_default();
    for (field, prefix) in connection.tenants_public_prefixes() {
        if old.iter().all(|(_, old)| *old != prefix) {
            faults.check(&field, prefix.require_ownable());
        }
    }
}

/// Refuses new static routes into link-local space. A stored one blocks no other change, and the
/// edge does not get it.
fn check_new_static_routes(change: &Change, connection: &Connection, faults: &mut Faults) {
    let before = change.before().and_then(|before| before.spec.connection());
    let old = before.map(Connection::static_routes).unwrap_or_default();
    for (i, route) in connection.static_routes().iter().enumerate() {
        if !old.contains(route) {
            let field = format!("ipv4StaticRoutes[{i}].prefix");
            faults.check(&field, route.require_not_link_local());
        }
    }
}

fn is_in_peering_subnet(connection: &Connection, prefix: AnyPrefix) -> bool {
    connection
        .peering_subnets()
        .any(|subnet| subnet.net().contains(&prefix.net()))
}
