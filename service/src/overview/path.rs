//! Describes the path from a tenant's router to its networks, hop by hop.

use std::collections::BTreeSet;

use serde::Serialize;
use trunkline_domain::{
    access::Permission,
    any_prefix::AnyPrefix,
    id::{ClusterId, DeviceName, PopId},
    inventory::Inventory,
    line::{Capacity, ServiceType},
    link_status::LinkStatus,
    net::{Asn, InterfaceName, TenantTag, VlanId},
    peering::Addresses,
    resource::{Resource, Spec},
    telemetry::BgpState,
};
use trunkline_entities::{
    monitoring::readings,
    resources::{StoredResource, relations},
};

use super::{links, named::NamedResource};
use crate::{Context, Result};

const MAX_PATHS: usize = 4;

/// A value is `None` if it is not allocated yet, or if the caller may not see it.
#[derive(Serialize)]
pub struct NetworkPath {
    trunk: Option<Hop>,
    connection: Option<Hop>,
    instance: Option<Hop>,
    /// Whether the connection is in a routing instance, even one that the caller may not see.
    is_attached: bool,
    pop: Option<PopId>,
    capacity: Option<Capacity>,
    switch: Option<DeviceName>,
    ports: Option<Vec<InterfaceName>>,
    service_vlan: Option<VlanId>,
    /// Only staff see the cluster.
    cluster: Option<ClusterId>,
    /// Only staff see the edge router's name.
    edge: Option<DeviceName>,
    vlan: Option<TenantTag>,
    handoff_vlan: Option<VlanId>,
    /// Whether the link between the switch and the edge is up. A BGP session that is down does not
    /// tell, since the fault may lie on either side.
    downlink_up: Option<bool>,
    /// Whether the BGP session with the tenant is up.
    session_up: Option<bool>,
    /// Whether the BGP sessions with the cloud's gateway are up.
    gateway_up: Option<bool>,
    addresses: Option<Addresses>,
    peer_asn: Option<Asn>,
    cloud_asn: Asn,
    /// The services that a public connection reaches.
    services: Option<Vec<ServiceType>>,
    /// The prefixes that the routing instance announces.
    prefixes: Option<BTreeSet<AnyPrefix>>,
}

#[derive(Serialize)]
struct Hop {
    #[serde(flatten)]
    resource: NamedResource,
    /// It is `None` for a routing instance.
    link: Option<LinkStatus>,
}

/// Returns a path for each of the first few connections among a resource and its related ones. A
/// trunk without connections gets a path that ends at the edge router.
pub(super) async fn through(
    context: &Context,
    resource: &Resource,
    related: &[StoredResource],
) -> Result<Vec<NetworkPath>> {
    let Some(inventory) = context.inventory().await? else {
        return Ok(Vec::new());
    };
    let candidates = [resource]
        .into_iter()
        .chain(related.iter().map(|stored| &stored.resource));
    let mut paths = Vec::new();
    for connection in candidates
        .filter(|resource| resource.spec.connection().is_some())
        .take(MAX_PATHS)
    {
        let mut neighbours =
            relations::neighbours(context.db(), std::slice::from_ref(&connection.id)).await?;
        neighbours.retain(|stored| context.may_view(&stored.resource));
        let find = |wanted: fn(&Spec) -> bool| {
            neighbours
                .iter()
                .map(|stored| &stored.resource)
                .find(|neighbour| wanted(&neighbour.spec))
        };
        let trunk = find(|spec| spec.trunk().is_some());
        let instance = find(|spec| spec.routing_instance().is_some());
        paths.push(describe(context, &inventory, trunk, Some(connection), instance).await?);
    }
    if paths.is_empty() && resource.spec.trunk().is_some() {
        paths.push(describe(context, &inventory, Some(resource), None, None).await?);
    }
    Ok(paths)
}

async fn describe(
    context: &Context,
    inventory: &Inventory,
    trunk: Option<&Resource>,
    connection: Option<&Resource>,
    instance: Option<&Resource>,
) -> Result<NetworkPath> {
    let links: Vec<_> = [trunk, connection].into_iter().flatten().collect();
    let statuses = links::statuses(context, &links).await?;
    let hop = |resource: &Resource| Hop {
        resource: resource.into(),
        link: statuses.get(&resource.id).copied(),
    };
    let trunk_spec = trunk.and_then(|trunk| trunk.spec.trunk());
    let connection_spec = connection.and_then(|connection| connection.spec.connection());
    let placement = trunk_spec.and_then(|spec| spec.placement.as_ref());
    let edge = placement.and_then(|placement| inventory.edge_of(&placement.device));
    let is_staff = context.may(Permission::Inspect);
    let reading = readings::recent(context.db(), connection.map(|connection| &connection.id))
        .await?
        .into_values()
        .next();
    let session_up = reading.as_ref().and_then(|reading| {
        Some(reading.link_up? && reading.session.as_ref()?.state == BgpState::Established)
    });
    let is_suspended = statuses
        .values()
        .any(|status| *status == LinkStatus::Suspended);
    let edge_link_up = reading.as_ref().and_then(|reading| reading.link_up);
    let downlink_up = match (session_up, edge_link_up) {
        (Some(true), _) => Some(true),
        (_, Some(false)) if !is_suspended => Some(false),
        _ => None,
    };
    // The gateway need not answer on a private connection that leads to no network.
    let attached = relations::attached(context.db(), Vec::from_iter(connection.map(|it| &it.id)));
    let is_attached = !attached.await?.is_empty();
    let leads_somewhere =
        is_attached || connection_spec.is_some_and(|spec| spec.public().is_some());
    let gateway_up = reading
        .filter(|_| leads_somewhere)
        .zip(connection_spec)
        .and_then(|(reading, spec)| reading.reaches_gateway(spec.ipv6.is_some()));
    Ok(NetworkPath {
        trunk: trunk.map(hop),
        connection: connection.map(hop),
        instance: instance.map(hop),
        pop: trunk_spec.map(|spec| spec.pop.clone()),
        capacity: trunk_spec.map(|spec| spec.capacity),
        switch: placement.map(|placement| placement.device.clone()),
        ports: placement.map(|placement| placement.ports.clone()),
        service_vlan: trunk_spec.and_then(|spec| spec.service_vlan),
        cluster: placement
            .filter(|_| is_staff)
            .map(|placement| placement.cluster.clone()),
        edge: edge.filter(|_| is_staff).map(|edge| edge.name.clone()),
        vlan: connection_spec.and_then(|spec| spec.vlan),
        handoff_vlan: connection_spec.and_then(|spec| Some(spec.handoff.as_ref()?.vlan)),
        is_attached,
        downlink_up,
        session_up,
        gateway_up,
        addresses: connection_spec.and_then(|spec| spec.addresses),
        peer_asn: connection_spec.and_then(|spec| spec.bgp_peer_asn()),
        cloud_asn: connection_spec.map_or(inventory.asn, |spec| {
            spec.bgp_options.shown_asn(inventory.asn)
        }),
        services: connection_spec.and_then(|spec| Some(spec.public()?.services.clone())),
        prefixes: instance.and_then(|instance| Some(instance.spec.routing_instance()?.prefixes())),
    })
}
