//! Describes the forms for subscriptions.

use poem::http::Method;
use trunkline_domain::access::Permission::{Edit, Repair, Sell, Subscribe};

use super::{
    field::{Field, Input::*, Source::*},
    field_groups::field,
    form::{DirectCall, Form},
};

const EVENTS: &str = "/ui/events";
const SUBSCRIPTION: &str = "/ui/events/{id}";

const CREATE: &DirectCall = &DirectCall {
    next: Some("/ui/events/{reply.id}"),
    ..DirectCall::new(&Method::POST, "/events/v1/subscriptions", EVENTS)
};

const SCOPE: &[Field] = &[
    field(
        "scope",
        "Of",
        Switch(&[
            ("folder", "One folder"),
            ("organization", "A whole organization"),
        ]),
    ),
    field("folderId", "Folder", One(Folders)).when("scope", "folder"),
    field("organizationId", "Organization", One(Organizations)).when("scope", "organization"),
];

const RECEIVER: &[Field] = &[
    field(
        "receiver",
        "By",
        Switch(&[("webhook", "Webhook"), ("mail", "Mail")]),
    ),
    field("url", "URL", Text).when("receiver", "webhook"),
    field("email", "Mail address", Text).when("receiver", "mail"),
    field("types", "Types", Lines)
        .hint("Optional. Such as link.down, bgp.* or maintenance.*. Without any, all types."),
    field("description", "Description", Prose),
];

pub const FORMS: &[Form] = &[
    Form {
        fields: &[SCOPE, RECEIVER],
        ..Form::direct("subscription", "Subscribe", Edit, CREATE)
    },
    Form {
        fields: &[&[field("partnerId", "Partner", Hidden)], RECEIVER],
        ..Form::direct(
            "partner-subscription",
            "Subscribe to the partner's offers",
            Sell,
            CREATE,
        )
    },
    Form {
        fields: &[
            &[field("installation", "Every tenant's events", Flag)],
            RECEIVER,
        ],
        ..Form::direct(
            "staff-subscription",
            "Subscribe to all events",
            Repair,
            CREATE,
        )
    },
    Form::direct(
        "test-subscription",
        "Send a test",
        Subscribe,
        &DirectCall::new(
            &Method::POST,
            "/events/v1/subscriptions/{id}:test",
            SUBSCRIPTION,
        ),
    ),
    Form::direct(
        "replay-subscription",
        "Send again what has not arrived",
        Subscribe,
        &DirectCall::new(
            &Method::POST,
            "/events/v1/subscriptions/{id}:replay",
            SUBSCRIPTION,
        ),
    ),
    Form::direct(
        "delete-subscription",
        "Delete the subscription",
        Subscribe,
        &DirectCall {
            next: Some(EVENTS),
            ..DirectCall::new(
                &Method::DELETE,
                "/events/v1/subscriptions/{id}",
                SUBSCRIPTION,
            )
        },
    ),
];
