//! Writes resources as the file's entries.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use trunkline_domain::{
    Time,
    peering::HIDDEN,
    resource::{self, Joint, Resource, Spec, Status},
};

use crate::{
    Estate, Live,
    document::{About, Connection, Document, Folder, PublicConnection, RoutingInstance, Trunk},
    estate::name,
};

/// All that the API has, less what is still being created. `key_file` says where a connection's key was put, if anywhere.
pub fn export(live: &Live, key_file: impl Fn(&Resource) -> Option<String>) -> Document {
    let estate = &live.estate;
    let mut folders = BTreeMap::<_, Folder>::new();
    let exists =
        |resource: &&Resource| !matches!(live.held.get(&resource.id), Some((Status::Creating, _)));
    for resource in estate.resources.values().filter(exists) {
        let folder = folders
            .entry(estate.folders[&resource.folder_id].to_string())
            .or_default();
        describe(
            estate,
            resource,
            estate.activated.get(&resource.id),
            key_file(resource),
            folder,
        );
    }
    Document {
        installation: Some(estate.installation.clone()),
        inventory: None,
        exported_at: Some(live.taken_at.format("%FT%T%.6fZ").to_string()),
        exported_during: sorted(live.held.values().map(|(_, operation)| operation)),
        folders: Some(folders),
    }
}

/// Each field that differs between two states of a resource, with its two values as a file has them. Each state comes
/// with its trunk's activation. The folder and the key itself are not among the fields.
pub fn differing_fields(
    names: &Estate,
    [old, new]: [(&Resource, Option<&Time>); 2],
) -> Vec<(String, [String; 2])> {
    // References are relative to the folder.
    let moved = Resource {
        folder_id: new.0.folder_id.clone(),
        ..old.0.clone()
    };
    let states = [fields(names, &moved, old.1), fields(names, new.0, new.1)];
    let keys: BTreeSet<_> = states.iter().flat_map(Map::keys).collect();
    let values = |key: &String| {
        states
            .each_ref()
            .map(|state| state.get(key).map_or("none".to_owned(), Value::to_string))
    };
    let name = (
        "name".to_owned(),
        [old.0, new.0].map(|state| format!("{:?}", state.name.as_str())),
    );
    let all = [name]
        .into_iter()
        .chain(keys.into_iter().map(|key| (key.clone(), values(key))));
    all.filter(|(_, [old, new])| old != new).collect()
}

/// Lists are sorted, since their order means nothing.
fn fields(names: &Estate, resource: &Resource, activated: Option<&Time>) -> Map<String, Value> {
    let mut folder = Folder::default();
    describe(names, resource, activated, None, &mut folder);
    let first = |value: Value| {
        if let Value::Object(entries) = value {
            entries.into_values().next()
        } else {
            None
        }
    };
    match serde_json::to_value(folder)
        .ok()
        .and_then(first)
        .and_then(first)
    {
        Some(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

fn describe(
    names: &Estate,
    resource: &Resource,
    activated: Option<&Time>,
    key_file: Option<String>,
    folder: &mut Folder,
) {
    let about = About {
        description: resource.description.to_string(),
        labels: resource.labels.clone(),
        created_at: Some(time(&resource.created_at)),
    };
    let name = name(resource).to_owned();
    let deletion_protection = resource.deletion_protection;
    let refer = |id| names.reference(&resource.folder_id, id);
    match &resource.spec {
        Spec::Trunk(trunk) => {
            let entry = Trunk {
                device: trunk
                    .placement
                    .as_ref()
                    .map(|placement| placement.device.clone()),
                ports: trunk
                    .placement
                    .as_ref()
                    .map(|placement| sorted(&placement.ports)),
                lag: matches!(trunk.joint, Joint::Lag { size: 1, .. }),
                service_vlan: trunk.service_vlan.map(|vlan| vlan.get().into()),
                capacity: Some(trunk.capacity.short()),
                activated_at: activated.map(time),
                deletion_protection,
                about,
            };
            folder.trunks.insert(name, entry);
        }
        Spec::Connection(connection) => {
            let link = Connection {
                trunk: Some(refer(&connection.trunk.0)),
                about,
                ..link(connection, key_file)
            };
            let Some(public) = connection.public() else {
                return drop(folder.connections.insert(name, link));
            };
            let entry = PublicConnection {
                link,
                services: Some(sorted(
                    public.services.iter().map(|service| service.short()),
                )),
                peer_prefixes: sorted(&public.peer_prefixes),
                nat_addresses: sorted(&public.nat_addresses),
            };
            folder.public_connections.insert(name, entry);
        }
        Spec::RoutingInstance(instance) => {
            let connections = sorted(instance.connections.iter().map(|id| refer(&id.0)));
            let networks = instance
                .networks
                .iter()
                .map(|member| (refer(&member.network.0), zones(member)))
                .collect();
            folder.routing_instances.insert(
                name,
                RoutingInstance {
                    connections,
                    networks,
                    deletion_protection,
                    about,
                },
            );
        }
        Spec::Network => drop(folder.networks.insert(name, about)),
        Spec::Subnet(_) | Spec::Ticket(_) | Spec::Maintenance(_) => {}
    }
}

fn link(connection: &resource::Connection, key_file: Option<String>) -> Connection {
    let addresses = connection.addresses;
    Connection {
        vlan: connection.vlan.map(|vlan| vlan.get().into()),
        handoff_vlan: connection
            .handoff
            .as_ref()
            .map(|handoff| handoff.vlan.get().into()),
        subnet: addresses.map(|addresses| addresses.subnet.to_string()),
        cloud_ip: addresses.map(|addresses| addresses.cloud_ip.to_string()),
        peer_ip: addresses.map(|addresses| addresses.peer_ip.to_string()),
        ipv6_subnet: connection
            .ipv6
            .map(|addresses| addresses.subnet.to_string()),
        ipv6_cloud_ip: connection
            .ipv6
            .map(|addresses| addresses.cloud_ip.to_string()),
        ipv6_peer_ip: connection
            .ipv6
            .map(|addresses| addresses.peer_ip.to_string()),
        peer_asn: Some(connection.peer_asn),
        key: (connection.key.is_some() && key_file.is_none()).then(|| HIDDEN.to_owned()),
        key_file,
        static_routes: sorted(connection.static_routes()),
        ..Connection::default()
    }
}

/// The API lets a network list one zone twice.
fn zones(member: &resource::NetworkPrefixes) -> BTreeMap<String, Vec<String>> {
    let of_zone = |zone| {
        member
            .zones
            .iter()
            .filter(move |(other, _)| other == zone)
            .flat_map(|(_, prefixes)| prefixes)
    };
    member
        .zones
        .iter()
        .map(|(zone, _)| (zone.to_string(), sorted(of_zone(zone))))
        .collect()
}

fn sorted<T: Ord + ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    BTreeSet::from_iter(items)
        .iter()
        .map(ToString::to_string)
        .collect()
}

fn time(time: &Time) -> String {
    time.format("%FT%T%.fZ")
        .to_string()
        .replace("T00:00:00Z", "")
}
