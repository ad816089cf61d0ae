//! The way from a tenant's router to its networks, hop by hop.

use serde_json::{Value, json};
use trunkline_domain::{
    access::Permission,
    inventory::Inventory,
    resource::{Resource, Spec},
    telemetry::BgpState,
};
use trunkline_entities::{
    monitoring::readings,
    reports::overview,
    resources::{self, Stored},
};

use crate::{Context, Result};

const MOST: usize = 4;

/// One for each of the first few connections that have to do with the resource. A bare trunk has one of its own.
pub async fn through(
    context: &Context,
    resource: &Resource,
    related: &[Stored],
) -> Result<Vec<Value>> {
    let Some(inventory) = context.store().inventory(context.db()).await? else {
        return Ok(Vec::new());
    };
    let around = [resource]
        .into_iter()
        .chain(related.iter().map(|stored| &stored.resource));
    let mut paths = Vec::new();
    for connection in around
        .filter(|resource| resource.spec.connection().is_some())
        .take(MOST)
    {
        let mut near =
            resources::neighbours(context.db(), std::slice::from_ref(&connection.id)).await?;
        near.retain(|stored| {
            context
                .caller
                .may(Permission::View, stored.resource.target())
        });
        let find = |wanted: fn(&Spec) -> bool| {
            near.iter()
                .map(|stored| &stored.resource)
                .find(|other| wanted(&other.spec))
        };
        let trunk = find(|spec| spec.trunk().is_some());
        let instance = find(|spec| spec.routing_instance().is_some());
        paths.push(path(context, &inventory, trunk, Some(connection), instance).await?);
    }
    if paths.is_empty() && resource.spec.trunk().is_some() {
        paths.push(path(context, &inventory, Some(resource), None, None).await?);
    }
    Ok(paths)
}

async fn path(
    context: &Context,
    inventory: &Inventory,
    trunk: Option<&Resource>,
    connection: Option<&Resource>,
    instance: Option<&Resource>,
) -> Result<Value> {
    let links = overview::links_up(
        context.db(),
        [trunk, connection]
            .into_iter()
            .flatten()
            .map(|resource| &resource.id),
    )
    .await?;
    let named = |resource: Option<&Resource>| {
        resource
            .map(|resource| json!({"id": resource.id, "name": resource.name, "up": links.get(resource.id.as_str())}))
    };
    let line = trunk.and_then(|trunk| trunk.spec.trunk());
    let link = connection.and_then(|connection| connection.spec.connection());
    let placement = line.and_then(|line| line.placement.as_ref());
    let edge = placement.and_then(|placement| inventory.device(&placement.device)?.1.edge.as_ref());
    let staff = context.may(Permission::Inspect);
    let reading = readings::recent(context.db(), connection.map(|connection| &connection.id))
        .await?
        .into_values()
        .next();
    let session_up = reading
        .as_ref()
        .and_then(|it| Some(it.link_up? && it.session.as_ref()?.state == BgpState::Established));
    let gateway_up = reading
        .zip(link)
        .and_then(|(reading, link)| reading.reaches_gateway(link.ipv6.is_some()));
    Ok(json!({
        "trunk": named(trunk),
        "connection": named(connection),
        "instance": named(instance),
        "pop": line.map(|line| &line.pop),
        "capacity": line.map(|line| line.capacity),
        "switch": placement.map(|placement| &placement.device),
        "ports": placement.map(|placement| &placement.ports),
        "service_vlan": line.and_then(|line| line.service_vlan),
        "cluster": placement.filter(|_| staff).map(|placement| &placement.cluster),
        "edge": edge.filter(|_| staff).map(|edge| &edge.device),
        "vlan": link.and_then(|link| link.vlan),
        "handoff_vlan": link.and_then(|link| Some(link.handoff.as_ref()?.vlan)),
        "session_up": session_up,
        "gateway_up": gateway_up,
        "addresses": link.and_then(|link| link.addresses),
        "peer_asn": link.map(|link| link.peer_asn),
        "cloud_asn": inventory.asn,
        "services": link.and_then(|link| Some(&link.public()?.services)),
        "prefixes": instance.and_then(|instance| Some(instance.spec.routing_instance()?.prefixes())),
    }))
}
