//! Every form.

use trunkline_domain::{
    access::Permission::{Edit, Provision, Repair},
    resource::{
        Kind::{self, *},
        Resource,
    },
};

use super::{
    Action::{self, *},
    Form,
    field::{
        Field,
        Input::{self, *},
        Source::*,
    },
};

const fn field(name: &'static str, label: &'static str, input: Input) -> Field {
    Field::new(name, label, input)
}

const NAME_HINT: &str = "Optional. A letter, then letters, digits, - and _.";
const FOLDER: &[Field] = &[field("folderId", "Folder", One(Folders))];
const WORDS: &[Field] = &[
    field("name", "Name", Text).hint(NAME_HINT),
    field("description", "Description", Prose),
];
const PROTECTION: &[Field] = &[field(
    "deletionProtection",
    "Protect it from deletion",
    Flag,
)];
const CAPACITY: Field = field("capacity", "Capacity", One(Capacities));
const JOINT: &[Field] = &[
    field(
        "joint",
        "Joint",
        Switch(&[
            ("single", "One port"),
            ("lag", "LAG"),
            ("partner", "A partner's port"),
        ]),
    ),
    field(
        "singlePortDirectJoint.transceiverType",
        "Transceiver",
        One(Transceivers),
    )
    .when("joint", "single"),
    field(
        "lagDirectJoint.transceiverType",
        "Transceiver",
        One(Transceivers),
    )
    .when("joint", "lag"),
    field(
        "lagDirectJoint.lagAllocationSettings.lagSize",
        "Ports",
        Text,
    )
    .hint("1 to 10.")
    .when("joint", "lag"),
    field("partnerJointInfo.partnerId", "Partner", One(Partners)).when("joint", "partner"),
];
const LINK: &[Field] = &[
    field("trunkConnectionId", "Trunk", One(Resources(Trunk))),
    field("vlanId", "VLAN", Text).hint("2 to 4000. Leave it empty to get a free one."),
];
const SET_LINK: &[Field] = &[LINK[0], field("vlanId", "VLAN", Text).hint("2 to 4000.")];
const SUBNET: Field = field("ipv4Peering.peeringSubnet", "Peering subnet", Text);
const PRIVATE_SUBNET: &[Field] = &[SUBNET.hint("A private /30 or /31, such as 10.9.0.0/30.")];
const PUBLIC_SUBNET: &[Field] =
    &[SUBNET.hint("A public /30 or /31. Leave it and both addresses empty to get one.")];
const PEERING: &[Field] = &[
    field("ipv4Peering.cloudIp", "Cloud's address", Text),
    field("ipv4Peering.peerIp", "Peer's address", Text),
    field("ipv4Peering.peerBgpAsn", "Peer's ASN", Text),
    field("ipv4Peering.peerBgpMd5Key", "BGP key", Secret).hint("Optional. Empty means no key."),
    field("ipv4StaticRoutes", "Static routes", Routes)
        .hint("Optional. One prefix on each line. They point at the peer."),
];
const IPV6: &[Field] = &[
    field("ipv6Peering.peeringSubnet", "IPv6 peering subnet", Text)
        .hint("Optional. A /126, /127 or /64."),
    field("ipv6Peering.cloudIp", "Cloud's IPv6 address", Text),
    field("ipv6Peering.peerIp", "Peer's IPv6 address", Text),
];
const ANNOUNCED: &[Field] = &[
    field("vpcNetworkId", "Network", One(Resources(Network))),
    field("vpcAzInfoPrefixes[0].azId", "Zone", One(Zones)),
    field("vpcAzInfoPrefixes[0].prefixes", "Prefixes", Lines)
        .hint("One on each line, IPv4 or IPv6."),
];
const WORK: &[Field] = &[
    field("deviceNames", "Devices", Lines)
        .hint("One on each line. Leave it empty for the whole cluster."),
    field("startsAt", "Starts, in UTC", Time),
    field("endsAt", "Ends, in UTC", Time),
    field("description", "Notice", Prose).hint("The tenants whose links it hits read this."),
    field("name", "Name", Text).hint(NAME_HINT),
];
const PUBLIC: &[Field] = &[
    field("ipv4PeerAnnouncedPrefixes", "Peer's prefixes", Lines)
        .hint("One on each line. No others are accepted."),
    field("ipv4NatAddressCount", "NAT addresses", Text)
        .hint("Optional. How many to lend, up to 16."),
    field("ipv4AllowedServiceTypes", "Services", Several(Services)),
];

const fn form(
    name: &'static str,
    title: &'static str,
    action: Action,
    kinds: &'static [Kind],
) -> Form {
    Form {
        name,
        title,
        action,
        kinds,
        about: "",
        needs: Edit,
        fits: |_| true,
        fields: &[],
    }
}

fn is_pending(resource: &Resource) -> bool {
    resource
        .spec
        .ticket()
        .is_some_and(|ticket| ticket.require_pending(trunkline_domain::now()).is_ok())
}

fn is_lag(resource: &Resource) -> bool {
    resource
        .spec
        .trunk()
        .is_some_and(|trunk| matches!(trunk.joint, trunkline_domain::resource::Joint::Lag { .. }))
}

fn is_suspended(resource: &Resource) -> bool {
    resource
        .spec
        .trunk()
        .is_some_and(|trunk| trunk.suspension.is_some())
}

fn is_under_test(resource: &Resource) -> bool {
    resource
        .spec
        .connection()
        .is_some_and(|connection| connection.failover_until.is_some())
}

fn is_drained(resource: &Resource) -> bool {
    resource.spec.maintenance().is_some_and(|work| work.drained)
}

const CONNECTIONS: &[Kind] = &[PrivateConnection, PublicConnection];

pub const FORMS: &[Form] = &[
    Form {
        about: "Support picks the port, and then the trunk appears in the folder.",
        fields: &[
            FOLDER,
            &[
                field("spec.name", "Trunk's name", Text).hint(NAME_HINT),
                field("spec.description", "Description", Prose),
                field("spec.pointOfPresenceId", "Point of presence", One(Pops)),
                field("spec.capacity", "Capacity", One(Capacities)),
                field("spec.userMessage", "Message to support", Prose)
                    .hint("Such as your rack, or the optics that you have."),
            ],
        ],
        ..form("ticket", "Ask for a trunk", Create, &[Ticket, Trunk])
    },
    Form {
        about: "This orders the trunk. If that fails, the ticket is pending again.",
        needs: Provision,
        fits: is_pending,
        fields: &[
            JOINT,
            &[field("name", "Another name", Text).hint("Only if the ticket's name is taken.")],
        ],
        ..form("approve", "Approve", Verb("approve"), &[Ticket])
    },
    Form {
        needs: Provision,
        fits: is_pending,
        fields: &[&[field("reason", "Reason", Prose).hint("The tenant reads this.")]],
        ..form("reject", "Reject", Verb("reject"), &[Ticket])
    },
    Form {
        about: "Support will no longer see it.",
        fits: is_pending,
        ..form("revoke", "Revoke", Verb("revoke"), &[Ticket])
    },
    Form {
        about: "Trunkline picks the cluster, the port and the service VLAN.",
        needs: Provision,
        fields: &[
            FOLDER,
            WORDS,
            &[
                field("pointOfPresenceId", "Point of presence", One(Pops)),
                CAPACITY,
            ],
            JOINT,
            PROTECTION,
        ],
        ..form("trunk", "Order a trunk", Create, &[Trunk])
    },
    Form {
        about: "A VLAN on a trunk, with a BGP session. A routing instance then gives it networks.",
        fields: &[WORDS, LINK, PRIVATE_SUBNET, PEERING, IPV6],
        ..form(
            "private-connection",
            "Add a private connection",
            Create,
            &[PrivateConnection],
        )
    },
    Form {
        about: "A VLAN on a trunk that reaches the cloud's public services.",
        needs: Provision,
        fields: &[WORDS, LINK, PUBLIC_SUBNET, PEERING, PUBLIC],
        ..form(
            "public-connection",
            "Add a public connection",
            Create,
            &[PublicConnection],
        )
    },
    Form {
        fields: &[FOLDER, WORDS],
        ..form("network", "Register a network", Create, &[Network])
    },
    Form {
        about: "It announces a network's prefixes on a private connection. More of each can be added later.",
        fields: &[
            FOLDER,
            WORDS,
            &[
                field(
                    "cicPrivateConnectionInfo[0].cicPrivateConnectionId",
                    "Connection",
                    One(Resources(PrivateConnection)),
                ),
                field(
                    "vpcInfo[0].vpcNetworkId",
                    "Network",
                    One(Resources(Network)),
                ),
                field("vpcInfo[0].azInfos[0].manualInfo.azId", "Zone", One(Zones)),
                field(
                    "vpcInfo[0].azInfos[0].manualInfo.prefixes",
                    "Prefixes",
                    Lines,
                )
                .hint("One on each line."),
            ],
        ],
        ..form(
            "routing-instance",
            "Add a routing instance",
            Create,
            &[RoutingInstance],
        )
    },
    Form {
        fields: &[&[field(
            "cicPrivateConnectionId",
            "Connection",
            One(Resources(PrivateConnection)),
        )]],
        ..form(
            "attach",
            "Attach a connection",
            Verb("addPrivateConnection"),
            &[RoutingInstance],
        )
    },
    Form {
        about: "The connection then reaches none of the networks.",
        fits: |resource| {
            resource
                .spec
                .routing_instance()
                .is_some_and(|instance| !instance.connections.is_empty())
        },
        fields: &[&[field("cicPrivateConnectionId", "Connection", One(Members))]],
        ..form(
            "detach",
            "Detach a connection",
            Verb("removePrivateConnection"),
            &[RoutingInstance],
        )
    },
    Form {
        about: "No BGP session is reset.",
        fields: &[ANNOUNCED],
        ..form(
            "announce",
            "Announce prefixes",
            Verb("upsertPrefixes"),
            &[RoutingInstance],
        )
    },
    Form {
        fields: &[ANNOUNCED],
        ..form(
            "withdraw",
            "Withdraw prefixes",
            Verb("removePrefixes"),
            &[RoutingInstance],
        )
    },
    Form {
        about: "Its BGP is shut, so that the traffic must take your other path. It comes back by itself.",
        fits: |resource| !is_under_test(resource),
        fields: &[&[
            field("minutes", "Minutes", Text).hint("1 to 4320. You can stop it sooner."),
            field("acceptOutage", "Test even if no other path is up", Flag),
        ]],
        ..form(
            "failover-test",
            "Test failover",
            Verb("startFailoverTest"),
            CONNECTIONS,
        )
    },
    Form {
        about: "Its BGP is turned on again.",
        fits: is_under_test,
        ..form(
            "stop-test",
            "Stop the test",
            Verb("stopFailoverTest"),
            CONNECTIONS,
        )
    },
    Form {
        about: "It keeps its id, connections and billing. It is down until the tenant's fibre is patched to the new ports.",
        needs: Repair,
        fields: &[&[
            field("accessDeviceName", "Switch", One(Switches)),
            field("portNames", "Ports", Lines).hint("Leave it empty to get free ones."),
            field(
                "oldPortsWork",
                "The old ports work, so do not mark them broken",
                Flag,
            ),
        ]],
        ..form(
            "relocate",
            "Move to other ports",
            Verb("relocate"),
            &[Trunk],
        )
    },
    Form {
        needs: Repair,
        fits: is_lag,
        fields: &[&[
            field("count", "How many", Text),
            field("portNames", "Or which", Lines).hint("Ports of the same switch."),
        ]],
        ..form(
            "add-members",
            "Add LAG members",
            Verb("addLagMembers"),
            &[Trunk],
        )
    },
    Form {
        needs: Repair,
        fits: is_lag,
        fields: &[&[
            field("portNames", "Ports to remove", Several(Ports)),
            field("markBroken", "Mark them broken", Flag),
        ]],
        ..form(
            "remove-members",
            "Remove LAG members",
            Verb("removeLagMembers"),
            &[Trunk],
        )
    },
    Form {
        about: "All its traffic stops. Nothing is deleted, and billing goes on.",
        needs: Repair,
        fits: |resource| !is_suspended(resource),
        fields: &[&[field("reason", "Reason", Prose).hint("The tenant reads this.")]],
        ..form("suspend", "Suspend", Verb("suspend"), &[Trunk])
    },
    Form {
        about: "It carries traffic again.",
        needs: Repair,
        fits: is_suspended,
        ..form("resume", "Resume", Verb("resume"), &[Trunk])
    },
    Form {
        about: "The tenants that it hits see the notice at once. Nothing is drained until you say so.",
        needs: Repair,
        fields: &[&[field("clusterId", "Cluster", One(Clusters))], WORK],
        ..form("maintenance", "Plan a maintenance", Create, &[Maintenance])
    },
    Form {
        about: "Traffic moves to other paths where there are any. No BGP session is reset.",
        needs: Repair,
        fits: |resource| !is_drained(resource),
        ..form("drain", "Drain", Verb("drain"), &[Maintenance])
    },
    Form {
        about: "Traffic may come back.",
        needs: Repair,
        fits: is_drained,
        ..form("restore", "Restore", Verb("restore"), &[Maintenance])
    },
    Form {
        needs: Repair,
        fields: &[WORK],
        ..form("edit-maintenance", "Edit", Update, &[Maintenance])
    },
    Form {
        about: "Its notice goes, and what it has drained is restored.",
        needs: Repair,
        ..form("delete-maintenance", "Delete", Delete, &[Maintenance])
    },
    Form {
        needs: Provision,
        fields: &[&[CAPACITY]],
        ..form("capacity", "Change capacity", Update, &[Trunk])
    },
    Form {
        fields: &[WORDS, PROTECTION],
        ..form("edit", "Edit", Update, &[Trunk, RoutingInstance])
    },
    Form {
        fields: &[WORDS],
        ..form("edit-record", "Edit", Update, &[Network, Subnet])
    },
    Form {
        about: "A change to the trunk, the VLAN or the peering resets the BGP session.",
        fields: &[WORDS, SET_LINK, PRIVATE_SUBNET, PEERING, IPV6],
        ..form("edit-private", "Edit", Update, &[PrivateConnection])
    },
    Form {
        about: "A change to the trunk, the VLAN or the peering resets the BGP session.",
        needs: Provision,
        fields: &[WORDS, SET_LINK, PUBLIC_SUBNET, PEERING, PUBLIC],
        ..form("edit-public", "Edit", Update, &[PublicConnection])
    },
    Form {
        about: "Any traffic on it stops. This cannot be undone.",
        ..form(
            "delete",
            "Delete",
            Delete,
            &[Trunk, PrivateConnection, RoutingInstance, Network, Subnet],
        )
    },
    Form {
        about: "Its traffic stops. This cannot be undone.",
        needs: Provision,
        ..form("delete-public", "Delete", Delete, &[PublicConnection])
    },
];
