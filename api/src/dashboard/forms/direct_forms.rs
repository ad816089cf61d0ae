//! Describes the forms that take effect at once: those for customers' accounts, and for ports.

use poem::http::Method;
use trunkline_domain::access::Permission::{Administer, Provision, Repair};
use trunkline_service::overview::customers::AllowedSubjects;

use super::{
    field::{Field, Input::*, Source::*},
    field_groups::field,
    form::{DirectCall, Form},
};

const CUSTOMERS: &str = "/ui/customers";
const CUSTOMER: &str = "/ui/customers/{organizationId}";

const NAME: Field = field("name", "Name", Text).hint("A letter, then letters, digits, - and _.");
const DISPLAY_NAME: Field = field("displayName", "Company's name", Text)
    .free_text()
    .hint("Optional. As letters and statements should print it.");
const ORGANIZATION: Field = field("organizationId", "Organization", Hidden);
const SUBJECT: Field = field("subject", "Subject", Text)
    .hint("The name of a person or a program, such as example-co-ops.");

const ROLE_AND_SCOPE: &[Field] = &[
    field("role", "Role", One(TenantRoles)),
    field(
        "scope",
        "Where",
        Switch(&[
            ("organization", "In the whole organization"),
            ("folder", "In one folder"),
        ]),
    ),
    ORGANIZATION.when("scope", "organization"),
    field("folderId", "Folder", One(CustomerFolders)).when("scope", "folder"),
];

pub const QUOTAS: &[Field] = &[
    field("trunks", "Trunks", Text),
    field(
        "privateConnectionsPerTrunk",
        "Private connections on a trunk",
        Text,
    ),
    field(
        "publicConnectionsPerTrunk",
        "Public connections on a trunk",
        Text,
    ),
    field("routingInstances", "Routing instances", Text),
    field(
        "connectionsPerRoutingInstance",
        "Connections in a routing instance",
        Text,
    ),
    field(
        "networksPerRoutingInstance",
        "Networks in a routing instance",
        Text,
    ),
    field(
        "prefixesPerRoutingInstance",
        "Prefixes in a routing instance",
        Text,
    ),
    field(
        "receivedPrefixesPerConnection",
        "Prefix limit of a connection",
        Text,
    ),
    field("networks", "Networks", Text),
    field("subnetsPerNetwork", "Subnets in a network", Text),
    field("openTickets", "Open tickets", Text),
    field("unfinishedOperations", "Unfinished operations", Text),
];

pub const FORMS: &[Form] = &[
    Form {
        description: "An organization is one customer. Its quotas and its bill cover all its folders.",
        fields: &[&[NAME, DISPLAY_NAME]],
        ..Form::direct(
            "organization",
            "Add the organization",
            Administer,
            &DirectCall {
                back: CUSTOMERS,
                next: Some("/ui/customers/{reply.id}"),
                next_step: Some("/ui/forms/folder?organizationId={reply.id}&step=2"),
                ..call(&Method::POST, "/admin/v1/organizations")
            },
        )
    },
    Form {
        description: "Every link and network lies in a folder. One is enough to begin with.",
        fields: &[&[ORGANIZATION, NAME]],
        ..Form::direct(
            "folder",
            "Add a folder",
            Administer,
            &DirectCall {
                next_step: Some("/ui/forms/quotas?organizationId={organizationId}&step=3"),
                ..call(&Method::POST, "/admin/v1/folders")
            },
        )
    },
    Form {
        description: "An order past a quota is refused. No quota can go below what is in use.",
        fields: &[QUOTAS],
        ..Form::direct(
            "quotas",
            "Set the quotas",
            Provision,
            &DirectCall {
                next_step: Some("/ui/forms/role?organizationId={organizationId}&step=4"),
                ..call(
                    &Method::PATCH,
                    "/admin/v1/organizations/{organizationId}/quotas",
                )
            },
        )
    },
    Form {
        description: "Whoever the identity provider puts into this group has the role.",
        fields: &[
            &[field("group", "Group", Text).hint("Exactly as the provider names it.")],
            ROLE_AND_SCOPE,
        ],
        ..Form::direct(
            "group-role",
            "Grant a role to a group",
            Administer,
            &call(&Method::POST, "/admin/v1/roleBindings"),
        )
    },
    Form {
        description: "A service account is for one program. It then needs a role and a token.",
        fields: &[&[
            ORGANIZATION,
            NAME,
            field("description", "Description", Prose),
        ]],
        ..Form::direct(
            "service-account",
            "Add a service account",
            Administer,
            &call(&Method::POST, "/admin/v1/serviceAccounts"),
        )
    },
    Form::direct(
        "delete-service-account",
        "Delete the service account",
        Administer,
        &call(&Method::DELETE, "/admin/v1/serviceAccounts/{id}"),
    ),
    Form {
        fields: &[&[SUBJECT], ROLE_AND_SCOPE],
        ..Form::direct(
            "role",
            "Grant a role",
            Administer,
            &DirectCall {
                next_step: Some(
                    "/ui/forms/token?organizationId={organizationId}&subject={reply.subject}&step=5",
                ),
                subjects: Some(AllowedSubjects::OwnOrNew),
                ..call(&Method::POST, "/admin/v1/roleBindings")
            },
        )
    },
    Form {
        description: "A token has all the roles of its subject. Its secret is shown only once.",
        fields: &[&[
            SUBJECT,
            field("expiresAt", "Expires, in UTC", Time)
                .hint("Optional. Without it, the token lasts until it is revoked."),
            field("description", "Description", Prose),
        ]],
        ..Form::direct(
            "token",
            "Create a token",
            Administer,
            &DirectCall {
                subjects: Some(AllowedSubjects::Own),
                ..call(&Method::POST, "/admin/v1/tokens")
            },
        )
    },
    Form {
        fields: &[&[NAME, DISPLAY_NAME]],
        ..Form::direct(
            "rename-organization",
            "Rename the organization",
            Administer,
            &call(&Method::PATCH, "/admin/v1/organizations/{organizationId}"),
        )
    },
    Form {
        fields: &[&[NAME]],
        ..Form::direct(
            "rename-folder",
            "Rename the folder",
            Administer,
            &call(&Method::PATCH, "/admin/v1/folders/{id}"),
        )
    },
    Form {
        description: "It must have no folders. Its subjects lose their roles, and their tokens are revoked.",
        ..Form::direct(
            "delete-organization",
            "Delete the organization",
            Administer,
            &DirectCall {
                next: Some(CUSTOMERS),
                ..call(&Method::DELETE, "/admin/v1/organizations/{organizationId}")
            },
        )
    },
    Form {
        description: "It must be empty. The roles in it are removed too.",
        ..Form::direct(
            "delete-folder",
            "Delete the folder",
            Administer,
            &call(&Method::DELETE, "/admin/v1/folders/{id}"),
        )
    },
    Form::direct(
        "remove-role",
        "Remove the role",
        Administer,
        &call(&Method::DELETE, "/admin/v1/roleBindings/{id}"),
    ),
    Form::direct(
        "revoke-token",
        "Revoke the token",
        Administer,
        &call(&Method::POST, "/admin/v1/tokens/{id}:revoke"),
    ),
    Form {
        description: "No tenant sees them. The search finds them.",
        fields: &[&[field("staffNotes", "Notes", Prose).free_text()]],
        ..Form::direct(
            "staff-notes",
            "Save the staff's notes",
            Repair,
            &DirectCall {
                back: "/ui/resources/{id}",
                next: Some("/ui/operations/{reply.id}"),
                ..call(&Method::PATCH, "/cic/v1/trunkConnections/{id}/records")
            },
        )
    },
    Form {
        description: "A marked port is given to no new trunk. A trunk that has the port keeps it.",
        fields: &[&[
            field("names", "Ports", Lines).hint("Names, or patterns such as port[1-4]."),
            field("note", "Note", Text).hint("It is added to any note that the mark has already."),
            field("mark", "Mark", One(PortMarks)),
        ]],
        ..Form::direct(
            "mark-ports",
            "Mark ports",
            Repair,
            &DirectCall {
                back: "/ui/clusters/{cluster}#devices",
                ..call(&Method::POST, "/inventory/v1/devices/{device}:markPorts")
            },
        )
    },
];

/// Returns a call whose form is opened from a customer's page, and leads back there.
const fn call(method: &'static Method, route: &'static str) -> DirectCall {
    DirectCall::new(method, route, CUSTOMER)
}
