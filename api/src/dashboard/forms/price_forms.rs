//! Describes the editors for the price list and for a contract. Each edits the same YAML as the command line sends.

use poem::http::Method;
use trunkline_domain::access::Permission::Administer;

use super::{
    field::{Field, Input::*},
    field_groups::field,
    form::{DirectCall, Form},
};

const REPRICE: Field = field("reprice", "Also change months that are complete", Flag);

pub const FORMS: &[Form] = &[
    Form {
        description: "The list holds from this month until the next list.",
        fields: &[&[
            field("priceList", "Prices, in YAML", Document)
                .hint("Its keys are currency, decimals, per_month, per_hour, once, per_gib, points_of_presence and service_levels."),
            REPRICE,
        ]],
        ..Form::direct("prices", "Edit the prices", Administer, &DirectCall::new(&Method::PUT, "/billing/v1/prices/{month}", "/ui/billing?month={month}"))
    },
    Form {
        description: "The contract holds from this month until the next one. Write {} to end it.",
        fields: &[&[
            field("contract", "Contract, in YAML", Document).hint("It takes the keys of a price list, and minimum_term_months and billed_to."),
            REPRICE,
        ]],
        ..Form::direct(
            "contract",
            "Edit the contract",
            Administer,
            &DirectCall::new(&Method::PUT, "/billing/v1/organizations/{organizationId}/prices/{month}", "/ui/billing?folder={organizationId}&month={month}"),
        )
    },
];
