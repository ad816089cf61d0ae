//! The routes that change one part of a routing instance, or find it by a member.

use std::collections::HashSet;

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Faults, Reason, Refusal,
    id::{ConnectionId, NetworkId},
    listed,
    resource::{self as domain, Kind, Spec},
};
use trunkline_entities::resources;
use trunkline_wire::{operation::Operation, query::Mutating, resource::Update, router::*};

use super::{
    collection::read_id,
    routing_instances::{RoutingInstances, read_zone},
};
use crate::{
    Tag,
    http::{Body, Call, Reply},
};

pub struct RoutingVerbs;

#[OpenApi(prefix_path = "/cloudrouter/v1", tag = "Tag::Routing")]
impl RoutingVerbs {
    /// Update, with the id in the body
    #[oai(
        path = "/routingInstances",
        method = "patch",
        operation_id = "updateRoutingInstanceById"
    )]
    async fn update(
        &self,
        call: Call<Mutating>,
        body: Body<Update<RoutingInstanceById>>,
    ) -> Reply<Operation> {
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
        call.update::<RoutingInstances, _>(id.unwrap_or_default(), &body)
            .await
    }

    /// Get the routing instance that a network is in
    #[oai(
        path = "/routingInstances/getByVpcNetworkId/:id",
        method = "get",
        operation_id = "getRoutingInstanceByNetwork"
    )]
    async fn by_network(&self, call: Call, id: Path<String>) -> Reply<RoutingInstance> {
        by_member(&call, Kind::Network, &id).await
    }

    /// Get the routing instance that a private connection is in
    #[oai(
        path = "/routingInstances/getByCicPrivateConnectionId/:id",
        method = "get",
        operation_id = "getRoutingInstanceByConnection"
    )]
    async fn by_connection(&self, call: Call, id: Path<String>) -> Reply<RoutingInstance> {
        by_member(&call, Kind::PrivateConnection, &id).await
    }

    /// Announce more prefixes of a network
    ///
    /// The network is added if it is not there. No BGP session is reset.
    #[oai(
        path = "/routingInstances/:id/_verb/upsertPrefixes",
        method = "post",
        operation_id = "upsertPrefixes"
    )]
    async fn upsert_prefixes(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<NetworkPrefixes>,
    ) -> Reply<Operation> {
        edit(
            &call,
            "UpsertPrefixes",
            &id,
            &body,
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

    /// Stop announcing prefixes of a network
    #[oai(
        path = "/routingInstances/:id/_verb/removePrefixes",
        method = "post",
        operation_id = "removePrefixes"
    )]
    async fn remove_prefixes(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<NetworkPrefixes>,
    ) -> Reply<Operation> {
        edit(&call, "RemovePrefixes", &id, &body, |instance, request, faults| {
            let given = read_network("", &request, faults);
            let Some(index) = position("vpcNetworkId", instance, &given.network, faults) else { return };
            let zones = &mut instance.networks[index].zones;
            for (z, (zone, prefixes)) in given.zones.iter().enumerate() {
                for (p, prefix) in prefixes.iter().enumerate() {
                    match zones.iter_mut().find(|(other, announced)| other == zone && announced.contains(prefix)) {
                        Some((_, announced)) => announced.retain(|other| other != prefix),
                        None => {
                            let description =
                                format!("This network does not announce {prefix} in {zone}. Leave it out.");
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
        })
        .await
    }

    /// Attach a private connection
    #[oai(
        path = "/routingInstances/:id/_verb/addPrivateConnection",
        method = "post",
        operation_id = "addPrivateConnection"
    )]
    async fn add_connection(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<ConnectionInfo>,
    ) -> Reply<Operation> {
        edit(
            &call,
            "AddPrivateConnection",
            &id,
            &body,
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

    /// Detach a private connection
    #[oai(
        path = "/routingInstances/:id/_verb/removePrivateConnection",
        method = "post",
        operation_id = "removePrivateConnection"
    )]
    async fn remove_connection(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<ConnectionInfo>,
    ) -> Reply<Operation> {
        edit(
            &call,
            "RemovePrivateConnection",
            &id,
            &body,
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

    /// Add, replace and remove networks at once
    #[oai(
        path = "/routingInstances/:id/_verb/updateNetworks",
        method = "post",
        operation_id = "updateNetworks"
    )]
    async fn update_networks(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<UpdateNetworksRequest>,
    ) -> Reply<Operation> {
        edit(
            &call,
            "UpdateNetworks",
            &id,
            &body,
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
}

/// The request's own faults come first, under its own field names. Later ones are named as fields of the routing instance.
async fn edit<Request: serde::de::DeserializeOwned + schemars::JsonSchema + 'static>(
    call: &Call<Mutating>,
    verb: &str,
    id: &str,
    body: &Body<Request>,
    edit: fn(&mut domain::RoutingInstance, Request, &mut Faults),
) -> Reply<Operation> {
    call.edit::<RoutingInstances>(verb, id, &body.sent, |resource| {
        let (request, mut faults) = body.parts()?;
        if let Spec::RoutingInstance(instance) = &mut resource.spec {
            edit(instance, request, &mut faults);
        }
        faults.into_result()?;
        Ok(Faults::default())
    })
    .await
}

async fn by_member(call: &Call, kind: Kind, id: &str) -> Reply<RoutingInstance> {
    let member = call.load(kind, id).await?.resource;
    let instance = resources::routing_instance_of(call.db(), &member.id).await?;
    let instance = instance.filter(|instance| {
        call.caller.may(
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
    call.get::<RoutingInstances>(instance.resource.id.as_str())
        .await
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
