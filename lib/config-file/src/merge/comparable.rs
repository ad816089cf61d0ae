//! Brings a resource into a form in which only the differences that a file can express remain.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    any_prefix::AnyPrefix,
    resource::{Access, Joint, NetworkPrefixes, Resource, Spec},
};

/// Clears the fields that a file cannot give, and sorts the lists, whose order means nothing.
pub fn comparable(resource: &Resource) -> Resource {
    let mut spec = resource.spec.as_ordered();
    match &mut spec {
        Spec::Trunk(trunk) => {
            trunk.ticket = None;
            trunk.offer = None;
            trunk.relocation = None;
            trunk.staff_notes.clear();
            if let Some(placement) = &mut trunk.placement {
                placement.ports.sort();
            }
            if let Joint::Partner { service_key, .. } = &mut trunk.joint {
                service_key.clear();
            }
        }
        Spec::Connection(connection) => match &mut connection.access {
            Access::Private { static_routes } => static_routes.sort(),
            Access::Public(public) => {
                public.services.sort();
                public.peer_prefixes.sort();
                public.static_routes.sort();
                public.nat_addresses.sort();
            }
        },
        Spec::RoutingInstance(instance) => {
            instance.connections.sort();
            instance.networks.sort_by(|a, b| a.network.cmp(&b.network));
            instance.networks.iter_mut().for_each(sort_zones);
        }
        Spec::Network(_) | Spec::Subnet(_) | Spec::Ticket(_) | Spec::Maintenance(_) => {}
    }
    Resource {
        spec,
        ..resource.clone()
    }
}

/// Sorts the zones and their prefixes. The API lets a network list one zone twice, so equal zones
/// are merged.
fn sort_zones(member: &mut NetworkPrefixes) {
    let mut zones = BTreeMap::<_, BTreeSet<AnyPrefix>>::new();
    for (zone, prefixes) in member.zones.drain(..) {
        zones.entry(zone).or_default().extend(prefixes);
    }
    for (zone, prefixes) in zones {
        member.zones.push((zone, Vec::from_iter(prefixes)));
    }
}
