//! Tells the cloud's gateway what it needs in order to serve each connection.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_domain::{
    handoff::HandoffAddresses,
    inventory::{Inventory, Service},
    resource::{Resource, Resources, Site},
};
use trunkline_entities::events::handoffs::Key;
use trunkline_wire::{
    Int64,
    router::{Handoff, HandoffLink, VpcInfo},
};

use crate::messages::routing_instances::vpc_info;

/// Returns the hand-offs of all connections. A connection on an edge with two uplinks has two.
pub fn of_all(all: &Resources, inventory: &Inventory, drained: &[Site]) -> BTreeMap<Key, Value> {
    let mut instances = BTreeMap::new();
    for resource in all.values() {
        let members = resource
            .spec
            .routing_instance()
            .into_iter()
            .flat_map(|it| &it.connections);
        instances.extend(members.map(|member| (&member.0, resource)));
    }
    let handoffs = all.values().filter_map(|resource| {
        of_connection(
            resource,
            instances.get(&resource.id).copied(),
            all,
            inventory,
            drained,
        )
    });
    handoffs
        .flatten()
        .map(|handoff| (key_of(&handoff), json!(handoff)))
        .collect()
}

fn key_of(handoff: &Handoff) -> Key {
    Key {
        connection_id: handoff.connection_id.clone(),
        cluster_id: handoff.cluster_id.clone(),
        vlan: handoff
            .vlan_id
            .map(|vlan| vlan.0.to_string())
            .unwrap_or_default(),
        edge: handoff.edge_device_name.clone(),
        uplink: handoff.uplink.clone(),
    }
}

/// Returns `None` until the connection has a hand-off VLAN, and a trunk that is placed.
fn of_connection(
    resource: &Resource,
    instance: Option<&Resource>,
    related: &Resources,
    inventory: &Inventory,
    drained: &[Site],
) -> Option<Vec<Handoff>> {
    let connection = resource.spec.connection()?;
    let handoff = connection.handoff.as_ref()?;
    let trunk = related.get(&connection.trunk.0)?.spec.trunk()?;
    let placement = trunk.placement.as_ref()?;
    let cluster = inventory.cluster(&placement.cluster)?;
    let edge = inventory.edge_of(&placement.device)?;
    let public = connection.public();
    let is_reached =
        |it: &&Service| public.is_some_and(|public| public.services.contains(&it.service_type));
    let services: Vec<_> = inventory.services.iter().filter(is_reached).collect();
    let shared = Handoff {
        connection_id: resource.id.to_string(),
        organization_id: resource.organization_id.to_string(),
        cluster_id: cluster.id.to_string(),
        edge_device_name: edge.name.to_string(),
        asn: Some(Int64(inventory.asn.get().into())),
        tracked: cluster.tracks_gateway(),
        drained: drained.iter().any(|site| site.covers(inventory, placement)),
        service_types: texts(services.iter().map(|service| service.service_type)),
        service_prefixes: texts(services.iter().flat_map(|service| &service.prefixes)),
        nat_addresses: texts(public.iter().flat_map(|public| &public.nat_addresses)),
        vlan_id: Some(Int64(handoff.vlan.get().into())),
        mtu: Some(Int64(connection.packet_size().into())),
        ipv6: connection.ipv6.is_some(),
        public: connection.public().is_some(),
        routing_instance_id: instance.map(|it| it.id.to_string()).unwrap_or_default(),
        vpc_info: instance
            .and_then(|it| networks_of(it, related))
            .unwrap_or_default(),
        ..Handoff::default()
    };
    let handoffs = edge.handoffs().map(|(uplink, addresses)| Handoff {
        uplink: uplink.to_string(),
        ipv4_link: Some(ipv4_link(&addresses)),
        ipv6_link: shared.ipv6.then(|| ipv6_link(&addresses)),
        ..shared.clone()
    });
    Some(handoffs.collect())
}

fn networks_of(instance: &Resource, related: &Resources) -> Option<Vec<VpcInfo>> {
    let instance = instance.spec.routing_instance()?;
    let mut shown = vpc_info(instance);
    for (info, member) in shown.iter_mut().zip(&instance.networks) {
        let external_id = related
            .get(&member.network.0)
            .and_then(|it| it.spec.external_id());
        info.external_id = external_id.map(ToString::to_string).unwrap_or_default();
    }
    Some(shown)
}

fn ipv4_link(addresses: &HandoffAddresses) -> HandoffLink {
    HandoffLink {
        subnet: addresses.subnet.to_string(),
        edge_ip: addresses.edge.to_string(),
        gateway_ip: addresses.gateway.to_string(),
        beacon: addresses.beacons()[0].to_string(),
    }
}

fn ipv6_link(addresses: &HandoffAddresses) -> HandoffLink {
    HandoffLink {
        subnet: addresses.ipv6_subnet.to_string(),
        edge_ip: addresses.ipv6_edge.to_string(),
        gateway_ip: addresses.ipv6_gateway.to_string(),
        beacon: addresses.beacons()[1].to_string(),
    }
}

fn texts(items: impl Iterator<Item = impl ToString>) -> Vec<String> {
    items.map(|item| item.to_string()).collect()
}
