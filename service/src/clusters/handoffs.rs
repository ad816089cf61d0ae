//! Tells the cloud's gateway what it needs in order to serve each connection.

use trunkline_domain::{
    access::Permission,
    handoff::HandoffAddresses,
    inventory::{Inventory, Service},
    resource::{Kind, Resource, Resources, Site},
};
use trunkline_entities::{
    db::page::Page,
    resources::{self, drains, relations},
};
use trunkline_wire::{
    Int64,
    query::Paging,
    router::{Handoff, HandoffLink, HandoffList},
};

use crate::{
    Context, Result,
    messages::routing_instances::vpc_info,
    paging::{list_of, page_request},
};

/// Lists the connections' hand-offs, which needs `Inspect`. A page's size counts connections. One that
/// is being created has no hand-off yet, and one on an edge with two uplinks has two.
pub async fn list(context: &Context, params: &Paging) -> Result<HandoffList> {
    context.require(Permission::Inspect)?;
    let page = page_request(params)?;
    let tx = context.store().snapshot().await?;
    let page = resources::list(
        &tx,
        &[Kind::PrivateConnection, Kind::PublicConnection],
        Default::default(),
        page,
    )
    .await?;
    let ids: Vec<_> = page
        .items
        .iter()
        .map(|stored| stored.resource.id.clone())
        .collect();
    let related = resources::by_id(relations::neighbours(&tx, &ids).await?);
    let inventory = context.store().inventory(&tx).await?;
    let drained = drains::drained_sites(&tx).await?;
    let page = page.filter_map(|stored| {
        show_handoffs(&stored.resource, &related, inventory.as_deref()?, &drained)
    });
    let page = Page::new(page.items.concat(), page.next);
    Ok(list_of(page, |handoff| handoff))
}

/// Returns `None` until the connection has a hand-off VLAN, and a trunk that is placed.
fn show_handoffs(
    resource: &Resource,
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
    let attached = related.values().find_map(|owner| {
        let instance = owner.spec.routing_instance()?;
        instance
            .connections
            .iter()
            .any(|member| member.0 == resource.id)
            .then_some((owner, instance))
    });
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
        routing_instance_id: attached
            .map(|(owner, _)| owner.id.to_string())
            .unwrap_or_default(),
        vpc_info: attached
            .map(|(_, instance)| vpc_info(instance))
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
