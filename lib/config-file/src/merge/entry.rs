//! The three-way comparison of one resource, field by field.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use trunkline_domain::{
    any_prefix::AnyPrefix,
    resource::{Access, Connection, Joint, Resource, Spec},
};

/// The objects whose keys are fields of their own. Any other, such as a peering's addresses, changes as a whole.
const GROUPS: [&str; 3] = ["spec", "access", "labels"];

/// Which side a field goes to when both have changed it.
#[derive(Clone, Copy, PartialEq)]
pub enum Winner {
    File,
    Api,
}

/// `live` with all that `file` has changed since `base`. All three are `comparable`.
pub fn merge([base, file, live]: [&Resource; 3], winner: Winner) -> Resource {
    if file == base {
        return live.clone();
    }
    let sides = [base, file, live]
        .map(|resource| serde_json::to_value(resource).expect("a resource is plain data"));
    let merged = merge_fields(sides.each_ref(), winner);
    let mut merged: Resource =
        serde_json::from_value(merged).expect("each field is from a resource of the same kind");
    // A file gives only the addresses, so their count must follow them.
    if let Spec::Connection(Connection {
        access: Access::Public(public),
        ..
    }) = &mut merged.spec
    {
        public.nat_count = public.nat_addresses.len() as u8;
    }
    merged
}

/// The resource without what a file cannot say, and with its lists sorted, since their order means nothing.
pub fn comparable(resource: &Resource) -> Resource {
    let mut spec = resource.spec.as_ordered();
    match &mut spec {
        Spec::Trunk(trunk) => {
            trunk.ticket = None;
            trunk
                .placement
                .iter_mut()
                .for_each(|placement| placement.ports.sort());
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
            for member in &mut instance.networks {
                // The API lets a network list one zone twice.
                let mut zones = BTreeMap::<_, BTreeSet<AnyPrefix>>::new();
                member
                    .zones
                    .drain(..)
                    .for_each(|(zone, prefixes)| zones.entry(zone).or_default().extend(prefixes));
                member.zones.extend(
                    zones
                        .into_iter()
                        .map(|(zone, prefixes)| (zone, Vec::from_iter(prefixes))),
                );
            }
        }
        Spec::Network | Spec::Subnet(_) | Spec::Ticket(_) | Spec::Maintenance(_) => {}
    }
    Resource {
        spec,
        ..resource.clone()
    }
}

fn merge_fields(sides: [&Value; 3], winner: Winner) -> Value {
    let keys: BTreeSet<_> = sides
        .iter()
        .filter_map(|side| side.as_object())
        .flat_map(Map::keys)
        .collect();
    let field = |key: &String| {
        let values = sides.map(|side| side.get(key));
        let merged = match values {
            [Some(base), Some(file), Some(live)]
                if GROUPS.contains(&key.as_str()) && live.is_object() =>
            {
                merge_fields([base, file, live], winner)
            }
            _ => choose(values, winner)?.clone(),
        };
        Some((key.clone(), merged))
    };
    keys.into_iter()
        .filter_map(field)
        .collect::<Map<_, _>>()
        .into()
}

fn choose([base, file, live]: [Option<&Value>; 3], winner: Winner) -> Option<&Value> {
    let loses_nothing = live == base || is_on_the_way([base, file, live]);
    if file != base && (loses_nothing || winner == Winner::File) {
        file
    } else {
        live
    }
}

/// Whether a list has had only changes that the file makes too, as after an apply that was interrupted.
fn is_on_the_way(sides: [Option<&Value>; 3]) -> bool {
    let [Some(base), Some(file), Some(live)] = sides.map(|side| side?.as_array()) else {
        return false;
    };
    let mut added = live.iter().filter(|item| !base.contains(item));
    let mut removed = base.iter().filter(|item| !live.contains(item));
    added.all(|item| file.contains(item)) && removed.all(|item| !file.contains(item))
}
