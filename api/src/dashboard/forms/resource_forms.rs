//! Describes the forms that order a change to a resource. A page offers their buttons in this order.

use trunkline_domain::{
    access::Permission::{Provision, Repair},
    resource::{
        Kind::{self, *},
        Resource,
    },
};

use super::{
    field::{Input::*, Source::*},
    field_groups::*,
    form::{Action::*, Form},
};

const CONNECTIONS: &[Kind] = &[PrivateConnection, PublicConnection];

pub const FORMS: &[Form] = &[
    Form {
        description: "Support picks the port, and then the trunk appears in the folder.",
        fields: &[
            FOLDER,
            &[
                field("spec.name", "Trunk's name", Text).hint(NAME_HINT),
                field("spec.description", "Description", Prose),
                field("spec.pointOfPresenceId", "Point of presence", One(Pops)),
                field("spec.capacity", "Capacity", One(Capacities)),
                field(
                    "spec.redundantPair",
                    "Two trunks that share no switch or edge router",
                    Flag,
                ),
                diversity_group("spec.diversityGroup"),
                field("spec.userMessage", "Message to support", Prose)
                    .hint("Such as your rack, or the optics that you have."),
            ],
        ],
        ..Form::new("ticket", "Ask for a trunk", Create, &[Ticket, Trunk])
    },
    Form {
        description: "This orders the trunk. If that fails, the ticket is pending again.",
        needs: Provision,
        applies_to: is_pending,
        fields: &[
            JOINT,
            &[field("name", "Another name", Text).hint("Only if the ticket's name is taken.")],
        ],
        ..Form::new("approve", "Approve", Verb("approve"), &[Ticket])
    },
    Form {
        needs: Provision,
        applies_to: is_pending,
        fields: &[&[field("reason", "Reason", Prose).hint("The tenant reads this.")]],
        ..Form::new("reject", "Reject", Verb("reject"), &[Ticket])
    },
    Form {
        description: "Support will no longer see it.",
        applies_to: is_pending,
        ..Form::new("revoke", "Revoke", Verb("revoke"), &[Ticket])
    },
    Form {
        description: "Trunkline picks the cluster, the port and the service VLAN.",
        needs: Provision,
        fields: &[
            FOLDER,
            NAME_AND_DESCRIPTION,
            &[
                field("pointOfPresenceId", "Point of presence", One(Pops)),
                CAPACITY,
                diversity_group("diversityGroup"),
            ],
            JOINT,
            PROTECTION,
        ],
        ..Form::new("trunk", "Order a trunk", Create, &[Trunk])
    },
    Form {
        description: "A VLAN on a trunk, with a BGP session. A routing instance then gives it networks.",
        fields: &[
            NAME_AND_DESCRIPTION,
            NEW_LINK,
            PRIVATE_SUBNET,
            PEERING,
            IPV6,
        ],
        ..Form::new(
            "private-connection",
            "Add a private connection",
            Create,
            &[PrivateConnection],
        )
    },
    Form {
        description: "A VLAN on a trunk that reaches the cloud's public services.",
        needs: Provision,
        fields: &[
            NAME_AND_DESCRIPTION,
            NEW_LINK,
            PUBLIC_SUBNET,
            PEERING,
            PUBLIC_ACCESS,
        ],
        ..Form::new(
            "public-connection",
            "Add a public connection",
            Create,
            &[PublicConnection],
        )
    },
    Form {
        fields: &[FOLDER, NAME_AND_DESCRIPTION, EXTERNAL_ID],
        ..Form::new("network", "Register a network", Create, &[Network])
    },
    Form {
        description: "It announces a network's prefixes on a private connection. More of each can be added later.",
        fields: &[
            FOLDER,
            NAME_AND_DESCRIPTION,
            &[
                field(
                    "cicPrivateConnectionInfo[0].cicPrivateConnectionId",
                    "Connection",
                    One(Resources(PrivateConnection)),
                )
                .optional(),
                field(
                    "vpcInfo[0].vpcNetworkId",
                    "Network",
                    One(Resources(Network)),
                )
                .optional(),
                field("vpcInfo[0].azInfos[0].manualInfo.azId", "Zone", One(Zones)).optional(),
                field(
                    "vpcInfo[0].azInfos[0].manualInfo.prefixes",
                    "Prefixes",
                    Lines,
                )
                .hint("One on each line."),
            ],
        ],
        ..Form::new(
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
        ..Form::new(
            "attach",
            "Attach a connection",
            Verb("addPrivateConnection"),
            &[RoutingInstance],
        )
    },
    Form {
        description: "The connection then reaches none of the networks.",
        applies_to: |resource| {
            resource
                .spec
                .routing_instance()
                .is_some_and(|instance| !instance.connections.is_empty())
        },
        fields: &[&[field(
            "cicPrivateConnectionId",
            "Connection",
            One(MemberConnections),
        )]],
        ..Form::new(
            "detach",
            "Detach a connection",
            Verb("removePrivateConnection"),
            &[RoutingInstance],
        )
    },
    Form {
        description: "All of the network's prefixes are withdrawn. No BGP session is reset.",
        applies_to: |resource| {
            resource
                .spec
                .routing_instance()
                .is_some_and(|instance| !instance.networks.is_empty())
        },
        fields: &[&[field(
            "deletedVpcNetworkIds",
            "Networks",
            Several(MemberNetworks),
        )]],
        ..Form::new(
            "detach-network",
            "Detach a network",
            Verb("updateNetworks"),
            &[RoutingInstance],
        )
    },
    Form {
        description: "No BGP session is reset.",
        fields: &[ANNOUNCED],
        ..Form::new(
            "announce",
            "Announce prefixes",
            Verb("upsertPrefixes"),
            &[RoutingInstance],
        )
    },
    Form {
        fields: &[ANNOUNCED],
        ..Form::new(
            "withdraw",
            "Withdraw prefixes",
            Verb("removePrefixes"),
            &[RoutingInstance],
        )
    },
    Form {
        description: "Its BGP is shut, so that the traffic must take your other path. It comes back by itself.",
        applies_to: |resource| !is_under_test(resource),
        fields: &[&[
            field("minutes", "Minutes", Text).hint("1 to 4320. You can stop it sooner."),
            field("acceptOutage", "Test even if no other path is up", Flag),
        ]],
        ..Form::new(
            "failover-test",
            "Test failover",
            Verb("startFailoverTest"),
            CONNECTIONS,
        )
    },
    Form {
        description: "Its BGP is turned on again.",
        applies_to: is_under_test,
        ..Form::new(
            "stop-test",
            "Stop the test",
            Verb("stopFailoverTest"),
            CONNECTIONS,
        )
    },
    Form {
        description: "It keeps its id, connections and billing. Unless the old ports keep working, it is down until the tenant's fibre is patched to the new ones.",
        needs: Repair,
        applies_to: |resource| !is_relocating(resource),
        fields: &[&[
            field("accessDeviceName", "Switch", One(Switches)),
            field("portNames", "Ports", Lines).hint("Leave it empty to get free ones."),
            field("transceiverType", "Other optics", One(Transceivers)).optional(),
            field("lagSize", "Ports in a LAG", Text)
                .hint("Optional. 1 to 10, or 0 for a single port. Empty keeps what it has."),
            field(
                "makeBeforeBreak",
                "Keep the old ports working until the cut-over",
                Flag,
            ),
            field(
                "oldPortsWork",
                "The old ports work, so do not mark them broken",
                Flag,
            ),
        ]],
        ..Form::new(
            "relocate",
            "Move to other ports",
            Verb("relocate"),
            &[Trunk],
        )
    },
    Form {
        description: "Its traffic moves to the ports that it holds. First check with the tenant that they are cabled.",
        needs: Repair,
        applies_to: is_relocating,
        ..Form::new("cut-over", "Cut over", Verb("cutOver"), &[Trunk])
    },
    Form {
        description: "It stays where it is, and gives the new ports back.",
        needs: Repair,
        applies_to: is_relocating,
        ..Form::new(
            "abandon-move",
            "Abandon the move",
            Verb("abandonRelocation"),
            &[Trunk],
        )
    },
    Form {
        needs: Repair,
        applies_to: is_lag,
        fields: &[&[
            field("count", "How many", Text),
            field("portNames", "Or which", Lines).hint("Ports of the same switch."),
        ]],
        ..Form::new(
            "add-members",
            "Add LAG members",
            Verb("addLagMembers"),
            &[Trunk],
        )
    },
    Form {
        needs: Repair,
        applies_to: is_lag,
        fields: &[&[
            field("portNames", "Ports to remove", Several(Ports)),
            field("markBroken", "Mark them broken", Flag),
        ]],
        ..Form::new(
            "remove-members",
            "Remove LAG members",
            Verb("removeLagMembers"),
            &[Trunk],
        )
    },
    Form {
        description: "All its traffic stops. Nothing is deleted, and billing goes on.",
        needs: Repair,
        applies_to: |resource| !is_suspended(resource),
        fields: &[&[field("reason", "Reason", Prose).hint("The tenant reads this.")]],
        ..Form::new("suspend", "Suspend", Verb("suspend"), &[Trunk])
    },
    Form {
        needs: Repair,
        applies_to: is_suspended,
        fields: &[&[
            field("reason", "New reason", Prose).hint("The tenant reads this."),
            field("replaceReason", "Replace the present reason", Flag),
        ]],
        ..Form::new(
            "suspension-reason",
            "Change the reason",
            Verb("suspend"),
            &[Trunk],
        )
    },
    Form {
        description: "It carries traffic again.",
        needs: Repair,
        applies_to: is_suspended,
        ..Form::new("resume", "Resume", Verb("resume"), &[Trunk])
    },
    Form {
        description: "The tenants that it hits see the notice at once. Nothing is drained until you say so.",
        needs: Repair,
        fields: &[&[field("clusterId", "Cluster", One(Clusters))], MAINTENANCE],
        ..Form::new("maintenance", "Plan a maintenance", Create, &[Maintenance])
    },
    Form {
        description: "Traffic moves to other paths where there are any. No BGP session is reset.",
        needs: Repair,
        applies_to: |resource| !is_drained(resource),
        fields: &[&[field(
            "acceptOutage",
            "Drain even if a tenant's second path is not up",
            Flag,
        )]],
        ..Form::new("drain", "Drain", Verb("drain"), &[Maintenance])
    },
    Form {
        description: "Traffic may come back.",
        needs: Repair,
        applies_to: is_drained,
        ..Form::new("restore", "Restore", Verb("restore"), &[Maintenance])
    },
    Form {
        needs: Repair,
        fields: &[MAINTENANCE],
        ..Form::new("edit-maintenance", "Edit", Update, &[Maintenance])
    },
    Form {
        description: "Its notice goes, and what it has drained is restored.",
        needs: Repair,
        ..Form::new("delete-maintenance", "Delete", Delete, &[Maintenance])
    },
    Form {
        needs: Provision,
        fields: &[&[CAPACITY]],
        ..Form::new("capacity", "Change capacity", Update, &[Trunk])
    },
    Form {
        needs: Provision,
        fields: &[&[diversity_group("diversityGroup")]],
        ..Form::new("diversity", "Set diversity group", Update, &[Trunk])
    },
    Form {
        needs: Provision,
        fields: &[&[field("records.circuitId", "Circuit id", Text)]],
        ..Form::new("circuit", "Set circuit id", Update, &[Trunk])
    },
    Form {
        description: "The letter of authorization prints them.",
        fields: &[RECORDS],
        ..Form::new("records", "Edit contacts", Update, &[Trunk])
    },
    Form {
        fields: &[NAME_AND_DESCRIPTION, PROTECTION],
        ..Form::new("edit", "Edit", Update, &[Trunk, RoutingInstance])
    },
    Form {
        fields: &[NAME_AND_DESCRIPTION],
        ..Form::new("edit-subnet", "Edit", Update, &[Subnet])
    },
    Form {
        fields: &[NAME_AND_DESCRIPTION, EXTERNAL_ID],
        ..Form::new("edit-network", "Edit", Update, &[Network])
    },
    Form {
        description: "A change to the trunk, the VLAN or the peering resets the BGP session.",
        fields: &[
            NAME_AND_DESCRIPTION,
            EXISTING_LINK,
            PRIVATE_SUBNET,
            PEERING,
            IPV6,
        ],
        ..Form::new("edit-private", "Edit", Update, &[PrivateConnection])
    },
    Form {
        description: "A change to the trunk, the VLAN or the peering resets the BGP session.",
        needs: Provision,
        fields: &[
            NAME_AND_DESCRIPTION,
            EXISTING_LINK,
            PUBLIC_SUBNET,
            PEERING,
            PUBLIC_ACCESS,
        ],
        ..Form::new("edit-public", "Edit", Update, &[PublicConnection])
    },
    Form {
        description: "Any traffic on it stops. This cannot be undone.",
        ..Form::new(
            "delete",
            "Delete",
            Delete,
            &[Trunk, PrivateConnection, RoutingInstance, Network, Subnet],
        )
    },
    Form {
        description: "Its traffic stops. This cannot be undone.",
        needs: Provision,
        ..Form::new("delete-public", "Delete", Delete, &[PublicConnection])
    },
];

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

fn is_relocating(resource: &Resource) -> bool {
    resource
        .spec
        .trunk()
        .is_some_and(|trunk| trunk.relocation.is_some())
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
