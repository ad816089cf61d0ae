//! Changes one part of a routing instance, which needs `Edit` on it, or finds the instance by one
//! of its members.

use std::collections::HashSet;

use trunkline_domain::{
    Faults, Reason, Refusal,
    id::{ConnectionId, NetworkId},
    listed,
    resource::{self as domain, Kind, Spec},
};
use trunkline_entities::resources::relations;
use trunkline_wire::{operation::Operation, resource::Update, router::*};

use crate::{
    Context, OrderContext, Result,
    etag::Tagged,
    messages::{
        collection::read_id,
        routing_instances::{RoutingInstances, read_zone},
    },
    request::Parsed,
    resources::{changing, reading},
    visible,
};

/// Orders an update whose body holds the routing instance's id.
pub async fn update(
    context: &OrderContext,
    body: &Parsed<Update<RoutingInstanceById>>,
) -> Result<Operation> {
    let (request, mut faults) = body.parts()?;
    // A client may send back a routing instance that it has read, which has `id`. Parsing drops
    // that field as output-only, so it is taken from the body as it was sent.
    let sent: serde_json::Value = serde_json::from_slice(&body.sent)?;
    let id = Some(&*request.resource.routing_instance_id)
        .filter(|id| !id.is_empty())
        .or(sent["id"].as_str());
    if id.is_none() {
        faults.missing("routingInstanceId", "the id of the routing instance");
        faults.into_result()?;
    }
    changing::update::<RoutingInstances, _>(context, id.unwrap_or_default(), body).await
}

/// Orders more prefixes of a network announced, and adds the network if the instance lacks it. No
/// BGP session is reset.
pub async fn upsert_prefixes(
    context: &OrderContext,
    id: &str,
    body: &Parsed<NetworkPrefixes>,
) -> Result<Operation> {
    edit(
        context,
        "UpsertPrefixes",
        id,
        body,
        |instance, request, faults| {
            let given = read_network("", &request, faults);
            let is_member = |member: &domain::NetworkPrefixes| member.network == given.network;
            let only_adds_network =
                given.zones.is_empty() && !instance.networks.iter().any(is_member);
            if !only_adds_network {
                require_prefixes(&request, faults);
            }
            let network = find_or_add(
                &mut instance.networks,
                |member| member.network == given.network,
                || domain::NetworkPrefixes {
                    network: given.network.clone(),
                    zones: Vec::new(),
                },
            );
            for (zone, prefixes) in given.zones {
                let (_, announced) = find_or_add(
                    &mut network.zones,
                    |(existing, _)| *existing == zone,
                    || (zone.clone(), Vec::new()),
                );
                let new: Vec<_> = prefixes
                    .into_iter()
                    .filter(|prefix| !announced.contains(prefix))
                    .collect();
                announced.extend(new);
            }
        },
    )
    .await
}

/// Orders prefixes of a network withdrawn.
pub async fn remove_prefixes(
    context: &OrderContext,
    id: &str,
    body: &Parsed<NetworkPrefixes>,
) -> Result<Operation> {
    edit(
        context,
        "RemovePrefixes",
        id,
        body,
        |instance, request, faults| {
            let given = read_network("", &request, faults);
            require_prefixes(&request, faults);
            let Some(index) = network_index("vpcNetworkId", instance, &given.network, faults)
            else {
                return;
            };
            let zones = &mut instance.networks[index].zones;
            for (z, (zone, prefixes)) in given.zones.iter().enumerate() {
                for (p, prefix) in prefixes.iter().enumerate() {
                    match zones.iter_mut().find(|(existing, announced)| {
                        existing == zone && announced.contains(prefix)
                    }) {
                        Some((_, announced)) => announced.retain(|existing| existing != prefix),
                        None => {
                            let description = format!(
                                "This network does not announce {prefix} in {zone}. Leave it out."
                            );
                            faults.add(
                                format!("vpcAzInfoPrefixes[{z}].prefixes[{p}]"),
                                Reason::UnknownReference,
                                description,
                            );
                        }
                    }
                }
            }
            zones.retain(|(_, announced)| !announced.is_empty());
        },
    )
    .await
}

/// Orders a private connection attached.
pub async fn add_connection(
    context: &OrderContext,
    id: &str,
    body: &Parsed<ConnectionInfo>,
) -> Result<Operation> {
    edit(
        context,
        "AddPrivateConnection",
        id,
        body,
        |instance, request, faults| {
            let connection = read_connection(&request, faults);
            find_or_add(
                &mut instance.connections,
                |existing| *existing == connection,
                || connection.clone(),
            );
        },
    )
    .await
}

/// Orders a private connection detached.
pub async fn remove_connection(
    context: &OrderContext,
    id: &str,
    body: &Parsed<ConnectionInfo>,
) -> Result<Operation> {
    edit(
        context,
        "RemovePrivateConnection",
        id,
        body,
        |instance, request, faults| {
            let connection = read_connection(&request, faults);
            if !instance.connections.contains(&connection) {
                let description = format!(
                    "{connection} is not attached. Attached are: {}.",
                    listed(&instance.connections)
                );
                faults.add(
                    "cicPrivateConnectionId",
                    Reason::UnknownReference,
                    description,
                );
            }
            instance
                .connections
                .retain(|existing| *existing != connection);
        },
    )
    .await
}

/// Orders networks removed, replaced and added, all in one operation.
pub async fn update_networks(
    context: &OrderContext,
    id: &str,
    body: &Parsed<UpdateNetworksRequest>,
) -> Result<Operation> {
    edit(
        context,
        "UpdateNetworks",
        id,
        body,
        |instance, request, faults| {
            if request.deleted_vpc_network_ids.is_empty()
                && request.updated_vpc_networks.is_empty()
                && request.added_vpc_networks.is_empty()
            {
                let expected = "a network to remove, unless you add or update one";
                faults.missing("deletedVpcNetworkIds", expected);
            }
            for (i, text) in request.deleted_vpc_network_ids.iter().enumerate() {
                let field = format!("deletedVpcNetworkIds[{i}]");
                let network = read_id(&field, text, "the id of a network", faults);
                if request.strict_remove {
                    network_index(&field, instance, &network, faults);
                }
                instance.networks.retain(|member| member.network != network);
            }
            for (i, updated) in request.updated_vpc_networks.iter().enumerate() {
                let path = format!("updatedVpcNetworks[{i}].");
                let given = read_network(&path, updated, faults);
                if let Some(index) = network_index(
                    &format!("{path}vpcNetworkId"),
                    instance,
                    &given.network,
                    faults,
                ) {
                    instance.networks[index] = given;
                }
            }
            for (i, added) in request.added_vpc_networks.iter().enumerate() {
                let path = format!("addedVpcNetworks[{i}].");
                let given = read_network(&path, added, faults);
                if instance
                    .networks
                    .iter()
                    .any(|member| member.network == given.network)
                {
                    let description = format!(
                        "{} is there already. List it under updatedVpcNetworks.",
                        given.network
                    );
                    faults.add(
                        format!("{path}vpcNetworkId"),
                        Reason::Duplicate,
                        description,
                    );
                }
                instance.networks.push(given);
            }
        },
    )
    .await
}

/// Orders the change that `edit` makes. The request's own faults are reported first, under its own
/// field names. Faults that the domain's rules find later are named as fields of the routing
/// instance.
async fn edit<Request: serde::de::DeserializeOwned + schemars::JsonSchema + 'static>(
    context: &OrderContext,
    verb: &str,
    id: &str,
    body: &Parsed<Request>,
    edit: fn(&mut domain::RoutingInstance, Request, &mut Faults),
) -> Result<Operation> {
    changing::edit::<RoutingInstances>(context, verb, id, &body.sent, |resource| {
        let (request, mut faults) = body.parts()?;
        if let Spec::RoutingInstance(instance) = &mut resource.spec {
            edit(instance, request, &mut faults);
        }
        faults.into_result()?;
        Ok(Faults::default())
    })
    .await
}

/// Returns the routing instance that a network or a private connection is in. The caller must be
/// able to see both.
pub async fn get_by_member(
    context: &Context,
    kind: Kind,
    id: &str,
) -> Result<Tagged<RoutingInstance>> {
    let member = visible::resource(context, kind, id).await?.resource;
    let instance = relations::routing_instance_of(context.db(), &member.id).await?;
    let instance = instance.filter(|instance| context.may_view(&instance.resource));
    let instance = instance.ok_or_else(|| {
        Refusal::new(
            Reason::NotFound,
            format!("The {member} is in no routing instance that you may see."),
        )
    })?;
    reading::get::<RoutingInstances>(context, instance.resource.id.as_str()).await
}

fn read_network(
    path: &str,
    message: &NetworkPrefixes,
    faults: &mut Faults,
) -> domain::NetworkPrefixes {
    let mut seen = HashSet::new();
    let zone = |(z, zone)| {
        read_zone(
            &format!("{path}vpcAzInfoPrefixes[{z}]"),
            zone,
            &mut seen,
            faults,
        )
    };
    let zones = message
        .vpc_az_info_prefixes
        .iter()
        .enumerate()
        .map(zone)
        .collect();
    domain::NetworkPrefixes {
        network: read_id(
            &format!("{path}vpcNetworkId"),
            &message.vpc_network_id,
            "the id of a network",
            faults,
        ),
        zones,
    }
}

/// Notes a fault if a request names no prefix at all, because its order would do nothing.
fn require_prefixes(request: &NetworkPrefixes, faults: &mut Faults) {
    let zones = &request.vpc_az_info_prefixes;
    if zones.iter().all(|zone| zone.prefixes.is_empty()) {
        faults.missing("vpcAzInfoPrefixes[0].prefixes", "at least one prefix");
    }
}

fn read_connection(message: &ConnectionInfo, faults: &mut Faults) -> ConnectionId {
    read_id(
        "cicPrivateConnectionId",
        &message.cic_private_connection_id,
        "the id of a private connection",
        faults,
    )
}

/// Returns a network's index in the instance, or notes a fault if it is not there.
fn network_index(
    field: &str,
    instance: &domain::RoutingInstance,
    network: &NetworkId,
    faults: &mut Faults,
) -> Option<usize> {
    let index = instance
        .networks
        .iter()
        .position(|member| member.network == *network);
    if index.is_none() {
        let members = listed(instance.networks.iter().map(|member| &member.network));
        faults.add(
            field,
            Reason::UnknownReference,
            format!("{network} is not in this routing instance. Its networks: {members}."),
        );
    }
    index
}

/// Returns the item that matches, after adding a new one if none does.
fn find_or_add<T>(
    items: &mut Vec<T>,
    matches: impl Fn(&T) -> bool,
    new: impl FnOnce() -> T,
) -> &mut T {
    let index = items.iter().position(matches).unwrap_or_else(|| {
        items.push(new());
        items.len() - 1
    });
    &mut items[index]
}
