//! Changes one part of a routing instance, or finds the instance by a member.

use std::collections::HashSet;

use trunkline_domain::{
    Faults, Reason, Refusal,
    id::{ConnectionId, NetworkId},
    listed,
    resource::{self as domain, Kind, Spec},
};
use trunkline_entities::resources;
use trunkline_wire::{operation::Operation, resource::Update, router::*};

use crate::{
    Context, OrderContext, Result,
    messages::{
        collection::read_id,
        routing_instances::{RoutingInstances, read_zone},
    },
    request::Parsed,
    resources::{changing, reading},
    visible,
};

/// Update, with the id in the body.
pub async fn update(
    context: &OrderContext,
    body: &Parsed<Update<RoutingInstanceById>>,
) -> Result<Operation> {
    let (request, mut faults) = body.parts()?;
    // A routing instance as read has `id`, which the body's check drops as output-only.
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

/// Announce more prefixes of a network.
///
/// The network is added if it is not there. No BGP session is reset.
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
            let network = entry(
                &mut instance.networks,
                |member| member.network == given.network,
                || domain::NetworkPrefixes {
                    network: given.network.clone(),
                    zones: Vec::new(),
                },
            );
            for (zone, prefixes) in given.zones {
                let (_, announced) = entry(
                    &mut network.zones,
                    |(other, _)| *other == zone,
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

/// Stop announcing prefixes of a network.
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
            let Some(index) = position("vpcNetworkId", instance, &given.network, faults) else {
                return;
            };
            let zones = &mut instance.networks[index].zones;
            for (z, (zone, prefixes)) in given.zones.iter().enumerate() {
                for (p, prefix) in prefixes.iter().enumerate() {
                    match zones
                        .iter_mut()
                        .find(|(other, announced)| other == zone && announced.contains(prefix))
                    {
                        Some((_, announced)) => announced.retain(|other| other != prefix),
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

/// Attach a private connection.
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
            entry(
                &mut instance.connections,
                |other| *other == connection,
                || connection.clone(),
            );
        },
    )
    .await
}

/// Detach a private connection.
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
            instance.connections.retain(|other| *other != connection);
        },
    )
    .await
}

/// Add, replace and remove networks at once.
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
            for (i, text) in request.deleted_vpc_network_ids.iter().enumerate() {
                let field = format!("deletedVpcNetworkIds[{i}]");
                let network = read_id(&field, text, "the id of a network", faults);
                if request.strict_remove {
                    position(&field, instance, &network, faults);
                }
                instance.networks.retain(|member| member.network != network);
            }
            for (i, updated) in request.updated_vpc_networks.iter().enumerate() {
                let at = format!("updatedVpcNetworks[{i}].");
                let given = read_network(&at, updated, faults);
                if let Some(index) = position(
                    &format!("{at}vpcNetworkId"),
                    instance,
                    &given.network,
                    faults,
                ) {
                    instance.networks[index] = given;
                }
            }
            for (i, added) in request.added_vpc_networks.iter().enumerate() {
                let at = format!("addedVpcNetworks[{i}].");
                let given = read_network(&at, added, faults);
                if instance
                    .networks
                    .iter()
                    .any(|member| member.network == given.network)
                {
                    let description = format!(
                        "{} is there already. List it under updatedVpcNetworks.",
                        given.network
                    );
                    faults.add(format!("{at}vpcNetworkId"), Reason::Duplicate, description);
                }
                instance.networks.push(given);
            }
        },
    )
    .await
}

/// The request's own faults come first, under its own field names. Later ones are named as fields of the routing instance.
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

pub async fn by_member(context: &Context, kind: Kind, id: &str) -> Result<RoutingInstance> {
    let member = visible::resource(context, kind, id).await?.resource;
    let instance = resources::routing_instance_of(context.db(), &member.id).await?;
    let instance = instance.filter(|instance| {
        context.caller.may(
            trunkline_domain::access::Permission::View,
            instance.resource.target(),
        )
    });
    let instance = instance.ok_or_else(|| {
        Refusal::new(
            Reason::NotFound,
            format!("The {member} is in no routing instance that you may see."),
        )
    })?;
    reading::get::<RoutingInstances>(context, instance.resource.id.as_str()).await
}

fn read_network(
    at: &str,
    message: &NetworkPrefixes,
    faults: &mut Faults,
) -> domain::NetworkPrefixes {
    let mut seen = HashSet::new();
    let zone = |(z, zone)| {
        read_zone(
            &format!("{at}vpcAzInfoPrefixes[{z}]"),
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
            &format!("{at}vpcNetworkId"),
            &message.vpc_network_id,
            "the id of a network",
            faults,
        ),
        zones,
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

fn position(
    field: &str,
    instance: &domain::RoutingInstance,
    network: &NetworkId,
    faults: &mut Faults,
) -> Option<usize> {
    let found = instance
        .networks
        .iter()
        .position(|member| member.network == *network);
    if found.is_none() {
        let members = listed(instance.networks.iter().map(|member| &member.network));
        faults.add(
            field,
            Reason::UnknownReference,
            format!("{network} is not in this routing instance. Its networks: {members}."),
        );
    }
    found
}

/// The item that matches, after adding it if none does.
fn entry<T>(items: &mut Vec<T>, matches: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> &mut T {
    let index = items.iter().position(matches).unwrap_or_else(|| {
        items.push(new());
        items.len() - 1
    });
    &mut items[index]
}
