//! The commands for routing instances, and for the networks and subnets that they announce.

use super::{
    filters,
    resource::{protection_flag, resource_noun},
};
use crate::cli::verb::{Noun, Verb, flag, verb};

const SUBNET_COLUMNS: &str = "ID=id NAME=name NETWORK=networkId ZONE=zoneId BLOCKS=v4CidrBlocks";

pub fn routing_instance() -> Noun {
    const COLLECTION: &str = "/cloudrouter/v1/routingInstances";
    let columns = "ID=id NAME=name STATUS=status CONNECTIONS=cicPrivateConnectionInfo.cicPrivateConnectionId PREFIXES=vpcInfo.azInfos.manualInfo.prefixes";
    let announced = |[network, zone, prefixes]: [&'static str; 3]| {
        [
            flag("network", network, "Whose prefixes they are").refers_to("network"),
            flag("zone", zone, "The zone that they are in"),
            flag("prefix", prefixes, "What the connections are told"),
        ]
    };
    let connection =
        |target| flag("connection", target, "A private connection").refers_to("private-connection");
    let first_network = announced([
        "vpcInfo[0].vpcNetworkId",
        "vpcInfo[0].azInfos[0].manualInfo.azId",
        "vpcInfo[0].azInfos[0].manualInfo.prefixes[]",
    ]);
    let create = |create: Verb| {
        create.needs_folder().with(first_network).with([connection(
            "cicPrivateConnectionInfo[].cicPrivateConnectionId",
        )])
    };
    let edit = |name, route, about| {
        verb(
            name,
            format!("POST {COLLECTION}/{{routing-instance}}:{route}"),
            about,
        )
        .starts_operation()
    };
    let prefixes = || {
        announced([
            "vpcNetworkId",
            "vpcAzInfoPrefixes[0].azId",
            "vpcAzInfoPrefixes[0].prefixes[]",
        ])
    };
    let about = "What ties private connections to networks";
    resource_noun(
        "routing-instance",
        about,
        columns,
        || vec![protection_flag("deletionProtection")],
        create,
    )
    .with_verbs([
        edit(
            "add-prefixes",
            "upsertPrefixes",
            "Announces more, and adds the network if need be",
        )
        .with(prefixes()),
        edit("remove-prefixes", "removePrefixes", "Stops announcing some").with(prefixes()),
        edit(
            "remove-network",
            "updateNetworks",
            "Removes networks with their prefixes",
        )
        .with([flag("network", "deletedVpcNetworkIds[]", "A network").refers_to("network")])
        .adjusted_by(|body| body["strictRemove"] = true.into()),
        edit("attach", "addPrivateConnection", "Adds a connection")
            .with([connection("cicPrivateConnectionId")]),
        edit("detach", "removePrivateConnection", "Removes a connection")
            .with([connection("cicPrivateConnectionId")]),
        verb(
            "resiliency",
            format!("GET {COLLECTION}/{{routing-instance}}/resiliency"),
            "Shows which failures its connections survive, and what they share",
        ),
        super::link::outages(&format!("{COLLECTION}/{{routing-instance}}")),
        verb(
            "availability",
            format!("GET {COLLECTION}/{{routing-instance}}/availability/{{month}}"),
            "Shows how much of a month it was up, beside its target",
        ),
        verb(
            "of-network",
            format!("GET {COLLECTION}/getByVpcNetworkId/{{network}}"),
            "Shows the one that a network is in",
        ),
        verb(
            "of-connection",
            format!("GET {COLLECTION}/getByCicPrivateConnectionId/{{private-connection}}"),
            "Shows the one that a connection is in",
        ),
    ])
}

pub fn network() -> Noun {
    let noun = resource_noun(
        "network",
        "The registry of tenants' networks",
        "ID=id NAME=name EXTERNAL-ID=externalId DESCRIPTION=description",
        || {
            vec![flag(
                "external-id",
                "externalId",
                "The cloud's own id for it",
            )]
        },
        Verb::needs_folder,
    );
    noun.with_verbs([verb(
        "subnets",
        "GET /vpc/v1/networks/{network}/subnets",
        "Lists its subnets",
    )
    .with(filters::shared())
    .lists(SUBNET_COLUMNS)])
}

pub fn subnet() -> Noun {
    let place = [
        flag("network", "networkId", "The network that it is in").refers_to("network"),
        flag("zone", "zoneId", "Its zone"),
    ];
    let blocks = || vec![flag("block", "v4CidrBlocks[]", "Such as 10.128.0.0/24")];
    let edit = |name, route, about| {
        verb(
            name,
            format!("POST /vpc/v1/subnets/{{subnet}}:{route}"),
            about,
        )
        .starts_operation()
    };
    let noun = resource_noun(
        "subnet",
        "The registry of their subnets",
        SUBNET_COLUMNS,
        blocks,
        |create| create.needs_folder().with(place),
    );
    noun.with_verbs([
        edit("add-blocks", "add-cidr-blocks", "Adds blocks").with(blocks()),
        edit("remove-blocks", "remove-cidr-blocks", "Removes blocks").with(blocks()),
        edit("relocate", "relocate", "Moves it to another zone").with([flag(
            "zone",
            "destinationZoneId",
            "The zone",
        )]),
    ])
}
