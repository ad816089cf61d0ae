//! Writes resources as the file's entries, both to export them and to say how two of them differ.
//!
//! The connection's structs are taken apart and built without `..`, so that a new field does not
//! compile until it is handled here.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use trunkline_domain::{
    Time,
    ipv6::Ipv6Addresses,
    net::TenantTag,
    peering::{Addresses, HIDDEN},
    resource::{self, Access, Handoff, Joint, PublicAccess, Resource, Spec, Status},
};

use crate::{
    Estate, LiveState,
    document::{About, Connection, Document, Folder, PublicConnection, RoutingInstance, Trunk},
    estate::display_name,
};

/// A field that differs between two states of a resource, with both values as text.
pub struct FieldChange {
    pub field: String,
    pub old: String,
    pub new: String,
}

/// One state of a resource, with the activation date to show for it if it is a trunk.
pub struct ResourceState<'a> {
    pub resource: &'a Resource,
    pub activated_at: Option<Time>,
}

/// Describes all that the API has, except what is still being created. `key_file` returns the path
/// that a connection's key was saved to, if it was saved.
pub fn export(live: &LiveState, key_file: impl Fn(&Resource) -> Option<String>) -> Document {
    let estate = &live.estate;
    let mut folders = BTreeMap::<_, Folder>::new();
    let exists =
        |resource: &&Resource| !matches!(live.held.get(&resource.id), Some((Status::Creating, _)));
    for resource in estate.resources.values().filter(exists) {
        let folder = folders
            .entry(estate.folders[&resource.folder_id].to_string())
            .or_default();
        add_entry(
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

/// Returns the fields that differ, with their values as a file has them. Neither the folder nor the
/// key itself is compared.
pub fn differing_fields(
    names: &Estate,
    old: ResourceState,
    new: ResourceState,
) -> Vec<FieldChange> {
    // References are relative to the folder, so both states are described as if in the new folder.
    let moved = Resource {
        folder_id: new.resource.folder_id.clone(),
        ..old.resource.clone()
    };
    let old_fields = entry_fields(names, &moved, old.activated_at.as_ref());
    let new_fields = entry_fields(names, new.resource, new.activated_at.as_ref());
    let show = |value: Option<&Value>| value.map_or("none".to_owned(), Value::to_string);

    let mut changes = vec![FieldChange {
        field: "name".to_owned(),
        old: format!("{:?}", old.resource.name.as_str()),
        new: format!("{:?}", new.resource.name.as_str()),
    }];
    let fields: BTreeSet<_> = old_fields.keys().chain(new_fields.keys()).collect();
    changes.extend(fields.into_iter().map(|field| FieldChange {
        field: field.clone(),
        old: show(old_fields.get(field)),
        new: show(new_fields.get(field)),
    }));
    changes.retain(|change| change.old != change.new);
    changes
}

/// Returns the fields of a resource's entry. Lists are sorted, since their order means nothing.
fn entry_fields(
    names: &Estate,
    resource: &Resource,
    activated: Option<&Time>,
) -> Map<String, Value> {
    let mut folder = Folder::default();
    add_entry(names, resource, activated, None, &mut folder);
    // The folder has one section, and that section has one entry.
    let first_child = |value: Value| match value {
        Value::Object(children) => children.into_values().next(),
        _ => None,
    };
    let section = serde_json::to_value(folder).ok().and_then(first_child);
    match section.and_then(first_child) {
        Some(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

/// Adds a resource's entry to `folder`, unless a file has no section for its kind.
fn add_entry(
    names: &Estate,
    resource: &Resource,
    activated: Option<&Time>,
    key_file: Option<String>,
    folder: &mut Folder,
) {
    let about = About {
        description: resource.description.to_string(),
        labels: resource.labels.clone(),
        created_at: Some(format_time(&resource.created_at)),
    };
    let name = display_name(resource).to_owned();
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
                diversity_group: trunk.diversity_group.as_ref().map(ToString::to_string),
                circuit_id: trunk.records.circuit_id.to_string(),
                cross_connect_id: trunk.records.cross_connect_id.to_string(),
                contacts: trunk
                    .records
                    .contacts
                    .iter()
                    .map(ToString::to_string)
                    .collect(),
                activated_at: activated.map(format_time),
                deletion_protection,
                about,
            };
            folder.trunks.insert(name, entry);
        }
        Spec::Connection(connection) => {
            let trunk = refer(&connection.trunk.0);
            let entry = connection_entry(connection, trunk, key_file, about);
            match &connection.access {
                Access::Private { static_routes: _ } => {
                    folder.connections.insert(name, entry);
                }
                Access::Public(public) => {
                    let entry = public_connection_entry(entry, public);
                    folder.public_connections.insert(name, entry);
                }
            }
        }
        Spec::RoutingInstance(instance) => {
            let connections = sorted(instance.connections.iter().map(|id| refer(&id.0)));
            let networks = instance
                .networks
                .iter()
                .map(|member| (refer(&member.network.0), prefixes_by_zone(member)))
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
        Spec::Network(network) => {
            let external_id = network
                .external_id
                .iter()
                .map(ToString::to_string)
                .collect();
            folder
                .networks
                .insert(name, crate::document::Network { external_id, about });
        }
        Spec::Subnet(_) | Spec::Ticket(_) | Spec::Maintenance(_) => {}
    }
}

/// Describes the fields that both kinds of connection have.
fn connection_entry(
    connection: &resource::Connection,
    trunk_reference: String,
    key_file: Option<String>,
    about: About,
) -> Connection {
    let resource::Connection {
        // The caller has turned the trunk's id into `trunk_reference`.
        trunk: _,
        vlan,
        handoff,
        addresses,
        peer_asn: _,
        bandwidth_limit,
        key,
        // Only the static routes are common to both kinds. `add_entry` describes the rest.
        access: _,
        ipv6,
        mtu,
        bgp_options,
        // A file cannot describe a failover test.
        failover_until: _,
        failover_needs_other_path: _,
    } = connection;
    let mut entry = Connection {
        trunk: Some(trunk_reference),
        vlan: vlan.and_then(TenantTag::vlan).map(|vlan| vlan.get().into()),
        untagged: *vlan == Some(TenantTag::Untagged),
        bandwidth_limit_mbps: bandwidth_limit.map(|limit| limit.get().into()),
        handoff_vlan: handoff
            .as_ref()
            .map(|Handoff { cluster: _, vlan }| vlan.get().into()),
        subnet: None,
        cloud_ip: None,
        peer_ip: None,
        peer_asn: connection.bgp_peer_asn(),
        bgp_disabled: bgp_options.disabled,
        ipv6_subnet: None,
        ipv6_cloud_ip: None,
        ipv6_peer_ip: None,
        key: (key.is_some() && key_file.is_none()).then(|| HIDDEN.to_owned()),
        key_env: None,
        key_file,
        static_routes: sorted(connection.static_routes()),
        mtu: mtu.map(|mtu| mtu.get().into()),
        standby: bgp_options.standby,
        track_static_routes: bgp_options.track_static_routes,
        prefix_limit: bgp_options.prefix_limit.map(|limit| limit.get().into()),
        bfd_disabled: bgp_options.bfd.disabled,
        bfd_interval_ms: bgp_options.bfd.interval_ms.map(|ms| ms.get().into()),
        bfd_multiplier: bgp_options.bfd.multiplier.map(|times| times.get().into()),
        ttl_security: bgp_options.ttl_security,
        local_asn: bgp_options.local_asn,
        about,
    };
    if let Some(Addresses {
        subnet,
        peer_ip,
        cloud_ip,
    }) = addresses
    {
        entry.subnet = Some(subnet.to_string());
        entry.peer_ip = Some(peer_ip.to_string());
        entry.cloud_ip = Some(cloud_ip.to_string());
    }
    if let Some(Ipv6Addresses {
        subnet,
        peer_ip,
        cloud_ip,
    }) = ipv6
    {
        entry.ipv6_subnet = Some(subnet.to_string());
        entry.ipv6_peer_ip = Some(peer_ip.to_string());
        entry.ipv6_cloud_ip = Some(cloud_ip.to_string());
    }
    entry
}

fn public_connection_entry(link: Connection, public: &PublicAccess) -> PublicConnection {
    let PublicAccess {
        services,
        peer_prefixes,
        // `link` has the static routes already.
        static_routes: _,
        // When the file is read, these two follow from the subnet and from the NAT addresses.
        subnet_allotted: _,
        nat_count: _,
        nat_addresses,
    } = public;
    PublicConnection {
        link,
        services: Some(sorted(services.iter().map(|service| service.short()))),
        peer_prefixes: sorted(peer_prefixes),
        nat_addresses: sorted(nat_addresses),
    }
}

/// The API lets a network list one zone twice, so the prefixes of equal zones are merged.
fn prefixes_by_zone(member: &resource::NetworkPrefixes) -> BTreeMap<String, Vec<String>> {
    let prefixes_in = |zone| {
        member
            .zones
            .iter()
            .filter(move |(listed, _)| listed == zone)
            .flat_map(|(_, prefixes)| prefixes)
    };
    member
        .zones
        .iter()
        .map(|(zone, _)| (zone.to_string(), sorted(prefixes_in(zone))))
        .collect()
}

/// Returns the distinct items as text, in the items' own order.
fn sorted<T: Ord + ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    BTreeSet::from_iter(items)
        .iter()
        .map(ToString::to_string)
        .collect()
}

/// Formats a time by RFC 3339, or as a bare date if it is midnight.
fn format_time(time: &Time) -> String {
    time.format("%FT%T%.fZ")
        .to_string()
        .replace("T00:00:00Z", "")
}
