//! Describes the forms for partners and their offers.

use poem::http::Method;
use trunkline_domain::access::Permission::{Administer, Edit, Sell};

use super::{
    field::{Field, Input::*, Source::*},
    field_groups::{CAPACITY, FOLDER, NAME_HINT, diversity_group, field},
    form::{DirectCall, Form},
};

const PARTNER: Field = field("partnerId", "Partner", Hidden);

pub const FORMS: &[Form] = &[
    Form {
        description: "The offer holds its capacity until the tenant answers, or it expires.",
        fields: &[&[
            PARTNER,
            field("organizationId", "Organization's id", Text).hint("The tenant tells you this."),
            field("pointOfPresenceId", "Point of presence", One(Pops)),
            CAPACITY,
            field("expiresAt", "Expires, in UTC", Time)
                .hint("Optional. The default is in 14 days."),
            field("description", "Message", Prose),
        ]],
        ..Form::direct("offer", "Make an offer", Sell, &post("/cic/v1/trunkOffers"))
    },
    Form {
        description: "This orders the offer's trunk.",
        fields: &[
            FOLDER,
            &[
                field("name", "Trunk's name", Text).hint(NAME_HINT),
                diversity_group("diversityGroup"),
            ],
        ],
        ..Form::direct(
            "accept-offer",
            "Accept the offer",
            Edit,
            &DirectCall {
                next: Some("/ui/operations/{reply.id}"),
                ..post("/cic/v1/trunkOffers/{id}:accept")
            },
        )
    },
    Form::direct(
        "decline-offer",
        "Decline the offer",
        Edit,
        &post("/cic/v1/trunkOffers/{id}:decline"),
    ),
    Form::direct(
        "withdraw-offer",
        "Withdraw the offer",
        Sell,
        &post("/cic/v1/trunkOffers/{id}:withdraw"),
    ),
    Form {
        description: "Its holder sees this partner's joints, and makes offers on them.",
        fields: &[&[
            PARTNER,
            field("role", "Role", Hidden),
            field(
                "holder",
                "To",
                Switch(&[("subject", "One person or program"), ("group", "A group")]),
            ),
            field("subject", "Subject", Text).when("holder", "subject"),
            field("group", "Group", Text).when("holder", "group"),
        ]],
        ..Form::direct(
            "partner-role",
            "Grant the partner's role",
            Administer,
            &post("/admin/v1/roleBindings"),
        )
    },
];

const fn post(route: &'static str) -> DirectCall {
    DirectCall::new(&Method::POST, route, "/ui/partners")
}
