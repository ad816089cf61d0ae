//! What tenants own, and support orders for them.

use serde_json::Value;
use trunkline_domain::line::{Capacity, ServiceType, Transceiver};

use super::COLLECTIONS;
use crate::cli::verb::{Answer, Flag, Input, Noun, Verb, flag, verb};

const CONNECTIONS: &str = "ID=id NAME=name STATUS=status TRUNK=trunkConnectionId VLAN=vlanId PEER=ipv4Peering.peerIp ASN=ipv4Peering.peerBgpAsn FOLDER=folderId";

pub fn nouns() -> Vec<Noun> {
    vec![
        trunk(),
        ticket(),
        private_connection(),
        public_connection(),
        routing_instance(),
        network(),
        subnet(),
        operation(),
    ]
}

/// The verbs that all resources share. `changeable` are the flags of `update`, which `create` has too.
fn resource(
    name: &'static str,
    about: &'static str,
    columns: &'static str,
    changeable: fn() -> Vec<Flag>,
    create: impl FnOnce(Verb) -> Verb,
) -> Noun {
    let (_, all, _) = COLLECTIONS
        .iter()
        .find(|(noun, ..)| *noun == name)
        .expect("it is a collection");
    let one = format!("{all}/{{{name}}}");
    let header = || {
        [
            flag("name", "name", "Unique in its folder"),
            flag("description", "description", "Up to 256 characters"),
            flag(
                "label",
                "labels",
                "Replaces all the labels; \"\" removes them",
            )
            .read_as(Input::Labels),
        ]
    };
    let filters = [
        flag("name", "name", "Only the one with this name"),
        flag("status", "status", "Such as ACTIVE"),
    ];
    let verbs = vec![
        verb("list", format!("GET {all}"), "Lists them, oldest first")
            .may_name_folder("?folderId")
            .with(filters.map(|flag| flag.read_as(Input::Filter)))
            .lists(columns),
        verb("get", format!("GET {one}"), "Shows one"),
        create(
            verb("create", format!("POST {all}"), "Orders one")
                .orders()
                .with(header())
                .with(changeable()),
        ),
        verb(
            "update",
            format!("PATCH {one}"),
            "Changes what is given, and keeps the rest",
        )
        .orders()
        .with(header())
        .with(changeable()),
        verb("delete", format!("DELETE {one}"), "Deletes one").orders(),
        verb(
            "move",
            format!("POST {one}:move"),
            "Moves one to another folder",
        )
        .orders()
        .with([flag("to", "destinationFolderId", "The folder").names("folder")]),
        verb(
            "history",
            format!("GET {one}/operations"),
            "Lists its operations, newest first",
        )
        .answers(Answer::Operations),
    ];
    Noun { name, about, verbs }
}

fn more(mut noun: Noun, verbs: impl IntoIterator<Item = Verb>) -> Noun {
    noun.verbs.extend(verbs);
    noun
}

fn trunk() -> Noun {
    const ONE: &str = "GET /cic/v1/trunkConnections/{trunk}";
    let columns = "ID=id NAME=name STATUS=status POP=pointOfPresenceId CAPACITY=capacity
        JOINT=singlePortDirectJoint.portName|lagDirectJoint.lagAllocationSettings.lagInfo.portNames|partnerJointInfo.partnerId
        SUSPENDED=suspended FOLDER=folderId";
    let create = |create: Verb| {
        create
            .needs_folder()
            .with([flag(
                "pop",
                "pointOfPresenceId",
                "An id from `trunkline pop list`",
            )])
            .with(joint())
            .tidied_by(lag)
    };
    let trunk = resource(
        "trunk",
        "Physical links: a port, a LAG or a share of a partner's port",
        columns,
        || vec![capacity("capacity"), protection("deletionProtection")],
        create,
    );
    more(
        more(
            trunk,
            super::link::of_trunk("/cic/v1/trunkConnections/{trunk}"),
        ),
        [
            verb(
                "private-connections",
                format!("{ONE}/privateConnections"),
                "Lists its private connections",
            )
            .lists(CONNECTIONS),
            verb(
                "public-connections",
                format!("{ONE}/publicConnections"),
                "Lists its public connections",
            )
            .lists(CONNECTIONS),
            verb(
                "partner-service",
                format!("{ONE}/partnerService"),
                "Shows what the partner must know to carry it",
            ),
            verb(
                "activation",
                format!("{ONE}/activation"),
                "Shows when and why its billing began",
            ),
        ],
    )
}

fn ticket() -> Noun {
    const ALL: &str = "/cic/v1/trunkConnectionTickets";
    let columns = "ID=id STATUS=status CREATED=createdAt BY=subjectId POP=spec.pointOfPresenceId CAPACITY=spec.capacity NAME=spec.name";
    let wanted = [
        flag(
            "pop",
            "spec.pointOfPresenceId",
            "An id from `trunkline pop list`",
        ),
        capacity("spec.capacity"),
        flag("message", "spec.userMessage", "For support"),
        flag("name", "spec.name", "The trunk's"),
        flag("description", "spec.description", "The trunk's"),
        flag("label", "spec.labels", "The trunk's").read_as(Input::Labels),
        protection("spec.deletionProtection"),
    ];
    let status = flag("status", "status", "Such as STATUS_PENDING_SUPPORT").read_as(Input::Filter);
    let answer = |name, about| verb(name, format!("POST {ALL}/{{ticket}}:{name}"), about).orders();
    let verbs = vec![
        verb("list", format!("GET {ALL}"), "Lists them, oldest first")
            .may_name_folder("?folderId")
            .with([status])
            .lists(columns),
        verb("get", format!("GET {ALL}/{{ticket}}"), "Shows one"),
        verb("create", format!("POST {ALL}"), "Asks support for a trunk")
            .orders()
            .needs_folder()
            .with(wanted),
        answer("revoke", "Takes one back"),
        answer("approve", "Creates the trunk")
            .with(joint())
            .with([flag("name", "name", "In place of the one asked for")])
            .tidied_by(lag),
        answer("reject", "Turns one down").with([flag("reason", "reason", "For the tenant")]),
    ];
    Noun {
        name: "ticket",
        about: "Tenants' requests for trunks",
        verbs,
    }
}

fn private_connection() -> Noun {
    const ONE: &str = "/cic/v1/privateConnections/{private-connection}";
    let about = "VLANs on a trunk that reach a tenant's own networks";
    let flags = || {
        let ipv6 = [
            flag(
                "ipv6-subnet",
                "ipv6Peering.peeringSubnet",
                "A /126, /127 or /64; \"\" for all three removes IPv6",
            ),
            flag(
                "ipv6-cloud-ip",
                "ipv6Peering.cloudIp",
                "The cloud's address in it",
            ),
            flag(
                "ipv6-peer-ip",
                "ipv6Peering.peerIp",
                "The tenant's address in it",
            ),
        ];
        link().into_iter().chain(ipv6).collect()
    };
    let connection = resource("private-connection", about, CONNECTIONS, flags, |create| {
        create.may_name_folder("folderId")
    });
    more(
        more(connection, super::link::of_connection(ONE)),
        [
            verb(
                "add-routes",
                format!("POST {ONE}:upsertStaticRoutes"),
                "Adds static routes",
            )
            .orders()
            .with([routes()]),
            verb(
                "remove-routes",
                format!("POST {ONE}:removeStaticRoutes"),
                "Removes static routes",
            )
            .orders()
            .with([routes()]),
        ],
    )
}

fn public_connection() -> Noun {
    let flags = || {
        let public = [
            flag(
                "service",
                "ipv4AllowedServiceTypes[]",
                "Such as s3 or all-public",
            )
            .read_as(Input::Parsed(|text| {
                Ok(ServiceType::from_short(text)?.as_str().into())
            })),
            flag(
                "prefix",
                "ipv4PeerAnnouncedPrefixes[]",
                "The only prefixes that the tenant may announce",
            ),
            flag(
                "nat-addresses",
                "ipv4NatAddressCount",
                "How many of the cloud's addresses to lend",
            ),
        ];
        link().into_iter().chain(public).collect()
    };
    let about = "VLANs on a trunk that reach the cloud's public services";
    more(
        resource("public-connection", about, CONNECTIONS, flags, |create| {
            create.may_name_folder("folderId")
        }),
        super::link::of_connection("/cic/v1/publicConnections/{public-connection}"),
    )
}

fn routing_instance() -> Noun {
    const ALL: &str = "/cloudrouter/v1/routingInstances";
    let columns = "ID=id NAME=name STATUS=status CONNECTIONS=cicPrivateConnectionInfo.cicPrivateConnectionId PREFIXES=vpcInfo.azInfos.manualInfo.prefixes";
    let announced = |[network, zone, prefixes]: [&'static str; 3]| {
        [
            flag("network", network, "Whose prefixes they are").names("network"),
            flag("zone", zone, "The zone that they are in"),
            flag("prefix", prefixes, "What the connections are told"),
        ]
    };
    let connection =
        |target| flag("connection", target, "A private connection").names("private-connection");
    let first = announced([
        "vpcInfo[0].vpcNetworkId",
        "vpcInfo[0].azInfos[0].manualInfo.azId",
        "vpcInfo[0].azInfos[0].manualInfo.prefixes[]",
    ]);
    let create = |create: Verb| {
        create.needs_folder().with(first).with([connection(
            "cicPrivateConnectionInfo[].cicPrivateConnectionId",
        )])
    };
    let edit = |name, route, about| {
        verb(
            name,
            format!("POST {ALL}/{{routing-instance}}:{route}"),
            about,
        )
        .orders()
    };
    let prefixes = || {
        announced([
            "vpcNetworkId",
            "vpcAzInfoPrefixes[0].azId",
            "vpcAzInfoPrefixes[0].prefixes[]",
        ])
    };
    let about = "What ties private connections to networks";
    more(
        resource(
            "routing-instance",
            about,
            columns,
            || vec![protection("deletionProtection")],
            create,
        ),
        [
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
            .with([flag("network", "deletedVpcNetworkIds[]", "A network").names("network")])
            .tidied_by(|body| body["strictRemove"] = true.into()),
            edit("attach", "addPrivateConnection", "Adds a connection")
                .with([connection("cicPrivateConnectionId")]),
            edit("detach", "removePrivateConnection", "Removes a connection")
                .with([connection("cicPrivateConnectionId")]),
            verb(
                "of-network",
                format!("GET {ALL}/getByVpcNetworkId/{{network}}"),
                "Shows the one that a network is in",
            ),
            verb(
                "of-connection",
                format!("GET {ALL}/getByCicPrivateConnectionId/{{private-connection}}"),
                "Shows the one that a connection is in",
            ),
        ],
    )
}

fn network() -> Noun {
    let noun = resource(
        "network",
        "The registry of tenants' networks",
        "ID=id NAME=name DESCRIPTION=description",
        Vec::new,
        Verb::needs_folder,
    );
    more(
        noun,
        [verb(
            "subnets",
            "GET /vpc/v1/networks/{network}/subnets",
            "Lists its subnets",
        )
        .lists(SUBNETS)],
    )
}

const SUBNETS: &str = "ID=id NAME=name NETWORK=networkId ZONE=zoneId BLOCKS=v4CidrBlocks";

fn subnet() -> Noun {
    let place = [
        flag("network", "networkId", "The network that it is in").names("network"),
        flag("zone", "zoneId", "Its zone"),
    ];
    let blocks = || vec![flag("block", "v4CidrBlocks[]", "Such as 10.128.0.0/24")];
    let edit = |name, route, about| {
        verb(
            name,
            format!("POST /vpc/v1/subnets/{{subnet}}:{route}"),
            about,
        )
        .orders()
    };
    let noun = resource(
        "subnet",
        "The registry of their subnets",
        SUBNETS,
        blocks,
        |create| create.needs_folder().with(place),
    );
    more(
        noun,
        [
            edit("add-blocks", "add-cidr-blocks", "Adds blocks").with(blocks()),
            edit("remove-blocks", "remove-cidr-blocks", "Removes blocks").with(blocks()),
            edit("relocate", "relocate", "Moves it to another zone").with([flag(
                "zone",
                "destinationZoneId",
                "The zone",
            )]),
        ],
    )
}

fn operation() -> Noun {
    let filters = [
        flag(
            "done",
            "?done",
            "Only the finished, or with =false the unfinished",
        )
        .read_as(Input::Switch),
        flag("resource", "?resourceId", "Only those on this resource").names("resource"),
        flag(
            "failed",
            "failed",
            "Only those with an error, or with =false those without",
        )
        .read_as(Input::FilterSwitch),
        flag("by", "createdBy", "Only this subject's").read_as(Input::Filter),
    ];
    let verbs = vec![
        verb("list", "GET /operations", "Lists them, newest first")
            .may_name_folder("?folderId")
            .with(filters)
            .answers(Answer::Operations),
        verb("get", "GET /operations/{operation}", "Shows one"),
        verb(
            "steps",
            "GET /operations/{operation}/steps",
            "Shows what it waits for, and its steps with their attempts",
        )
        .answers(Answer::Told(crate::cli::reports::steps)),
        verb(
            "wait",
            "GET /operations/{operation}",
            "Follows one to its end",
        )
        .answers(Answer::Operation),
        verb(
            "cancel",
            "POST /operations/{operation}:cancel",
            "Rolls one back",
        )
        .answers(Answer::Operation),
        verb(
            "retry",
            "POST /operations/{operation}:retry",
            "Tries one again now",
        )
        .answers(Answer::Operation),
    ];
    Noun {
        name: "operation",
        about: "Changes under way, and their records",
        verbs,
    }
}

fn link() -> Vec<Flag> {
    const KEY: &str = "ipv4Peering.peerBgpMd5Key";
    vec![
        flag("trunk", "trunkConnectionId", "The trunk that carries it").names("trunk"),
        flag(
            "vlan",
            "vlanId",
            "The tenant's tag, 2 to 4000; a new connection without one gets a free one",
        ),
        flag("subnet", "ipv4Peering.peeringSubnet", "A /30 or /31"),
        flag(
            "cloud-ip",
            "ipv4Peering.cloudIp",
            "The cloud's address in it",
        ),
        flag(
            "peer-ip",
            "ipv4Peering.peerIp",
            "The tenant's address in it",
        ),
        flag("peer-asn", "ipv4Peering.peerBgpAsn", "The tenant's ASN"),
        flag(
            "key-file",
            KEY,
            "A file with the BGP key, or - for standard input",
        )
        .read_as(Input::SecretFile),
        flag("ask-key", KEY, "Asks for the BGP key").read_as(Input::SecretPrompt),
        flag("no-key", KEY, "Removes the BGP key").read_as(Input::Blank),
        routes(),
    ]
}

fn routes() -> Flag {
    flag(
        "route",
        "ipv4StaticRoutes[].prefix",
        "Prefixes that are routed to the peer",
    )
}

fn capacity(target: &'static str) -> Flag {
    flag("capacity", target, "Such as 500M or 10G").read_as(Input::Parsed(|text| {
        Ok(Capacity::from_short(text)?.to_string().into())
    }))
}

fn protection(target: &'static str) -> Flag {
    flag(
        "protect",
        target,
        "Refuses deletion; =false allows it again",
    )
    .read_as(Input::Switch)
}

fn joint() -> [Flag; 3] {
    let transceiver = |text: &str| {
        Ok(Transceiver::from_api_name(text)
            .or_else(|_| text.parse())?
            .api_name()
            .into())
    };
    [
        flag(
            "transceiver",
            "singlePortDirectJoint.transceiverType",
            "Such as 10GBASE-LR",
        )
        .read_as(Input::Parsed(transceiver)),
        flag(
            "lag-size",
            "lagDirectJoint.lagAllocationSettings.lagSize",
            "Makes it a LAG of so many ports",
        ),
        flag(
            "partner",
            "partnerJointInfo.partnerId",
            "In place of a transceiver, an id from `trunkline partner list`",
        ),
    ]
}

fn lag(body: &mut Value) {
    if body.get("lagDirectJoint").is_some()
        && let Some(mut single) = body
            .as_object_mut()
            .and_then(|body| body.remove("singlePortDirectJoint"))
    {
        body["lagDirectJoint"]["transceiverType"] = single["transceiverType"].take();
    }
}
