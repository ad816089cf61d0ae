//! Describes every form. A page offers their buttons in this order.

use trunkline_domain::{
    access::Permission::{Edit, Provision, Repair},
    resource::{
        Kind::{self, *},
        Resource,
    },
};

use super::{
    field::{Input::*, Source::*},
    field_groups::*,
    form::{
        Action::{self, *},
        Form,
    },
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
                field("spec.userMessage", "Message to support", Prose)
                    .hint("Such as your rack, or the optics that you have."),
            ],
        ],
        ..form("ticket", "Ask for a trunk", Create, &[Ticket, Trunk])
    },
    Form {
        description: "This orders the trunk. If that fails, the ticket is pending again.",
        needs: Provision,
        applies_to: is_pending,
        fields: &[
            JOINT,
            &[field("name", "Another name", Text).hint("Only if the ticket's name is taken.")],
        ],
        ..form("approve", "Approve", Verb("approve"), &[Ticket])
    },
    Form {
        needs: Provision,
        applies_to: is_pending,
        fields: &[&[field("reason", "Reason", Prose).hint("The tenant reads this.")]],
        ..form("reject", "Reject", Verb("reject"), &[Ticket])
    },
    Form {
        description: "Support will no longer see it.",
        applies_to: is_pending,
        ..form("revoke", "Revoke", Verb("revoke"), &[Ticket])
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
            ],
            JOINT,
            PROTECTION,
        ],
        ..form("trunk", "Order a trunk", Create, &[Trunk])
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
        ..form(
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
        ..form(
            "public-connection",
            "Add a public connection",
            Create,
            &[PublicConnection],
        )
    },
    Form {
        fields: &[FOLDER, NAME_AND_DESCRIPTION],
        ..form("network", "Register a network", Create, &[Network])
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
        description: "The connection then reaches none of the networks.",
        applies_to: |resource| {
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
        description: "No BGP session is reset.",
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
        description: "Its BGP is shut, so that the traffic must take your other path. It comes back by itself.",
        applies_to: |resource| !is_under_test(resource),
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
        description: "Its BGP is turned on again.",
        applies_to: is_under_test,
        ..form(
            "stop-test",
            "Stop the test",
            Verb("stopFailoverTest"),
            CONNECTIONS,
        )
    },
    Form {
        description: "It keeps its id, connections and billing. It is down until the tenant's fibre is patched to the new ports.",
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
        applies_to: is_lag,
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
        applies_to: is_lag,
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
        description: "All its traffic stops. Nothing is deleted, and billing goes on.",
        needs: Repair,
        applies_to: |resource| !is_suspended(resource),
        fields: &[&[field("reason", "Reason", Prose).hint("The tenant reads this.")]],
        ..form("suspend", "Suspend", Verb("suspend"), &[Trunk])
    },
    Form {
        description: "It carries traffic again.",
        needs: Repair,
        applies_to: is_suspended,
        ..form("resume", "Resume", Verb("resume"), &[Trunk])
    },
    Form {
        description: "The tenants that it hits see the notice at once. Nothing is drained until you say so.",
        needs: Repair,
        fields: &[&[field("clusterId", "Cluster", One(Clusters))], MAINTENANCE],
        ..form("maintenance", "Plan a maintenance", Create, &[Maintenance])
    },
    Form {
        description: "Traffic moves to other paths where there are any. No BGP session is reset.",
        needs: Repair,
        applies_to: |resource| !is_drained(resource),
        ..form("drain", "Drain", Verb("drain"), &[Maintenance])
    },
    Form {
        description: "Traffic may come back.",
        needs: Repair,
        applies_to: is_drained,
        ..form("restore", "Restore", Verb("restore"), &[Maintenance])
    },
    Form {
        needs: Repair,
        fields: &[MAINTENANCE],
        ..form("edit-maintenance", "Edit", Update, &[Maintenance])
    },
    Form {
        description: "Its notice goes, and what it has drained is restored.",
        needs: Repair,
        ..form("delete-maintenance", "Delete", Delete, &[Maintenance])
    },
    Form {
        needs: Provision,
        fields: &[&[CAPACITY]],
        ..form("capacity", "Change capacity", Update, &[Trunk])
    },
    Form {
        fields: &[NAME_AND_DESCRIPTION, PROTECTION],
        ..form("edit", "Edit", Update, &[Trunk, RoutingInstance])
    },
    Form {
        fields: &[NAME_AND_DESCRIPTION],
        ..form("edit-record", "Edit", Update, &[Network, Subnet])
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
        ..form("edit-private", "Edit", Update, &[PrivateConnection])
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
        ..form("edit-public", "Edit", Update, &[PublicConnection])
    },
    Form {
        description: "Any traffic on it stops. This cannot be undone.",
        ..form(
            "delete",
            "Delete",
            Delete,
            &[Trunk, PrivateConnection, RoutingInstance, Network, Subnet],
        )
    },
    Form {
        description: "Its traffic stops. This cannot be undone.",
        needs: Provision,
        ..form("delete-public", "Delete", Delete, &[PublicConnection])
    },
];

/// Returns a form without fields, which needs `Edit` and applies to any resource of its kinds.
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
        description: "",
        needs: Edit,
        applies_to: |_| true,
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
