//! The commands for statements, prices and contracts.

use crate::cli::verb::{Input, Noun, Reply, flag, verb};

const FOLDER: &str = "/billing/v1/folders/{folder}";
const ORGANIZATION: &str = "/billing/v1/organizations/{organization}";
const ALL: &str = "/billing/v1/statements/{month}";
const PRICES: &str = "/billing/v1/prices/{month}";

pub fn noun() -> Noun {
    let read =
        |name, path: String, about| verb(name, format!("GET {path}"), about).reading_history();
    let of_folder = format!("{FOLDER}/statements/{{month}}");
    let of_organization = format!("{ORGANIZATION}/statements/{{month}}");
    let contract = format!("{ORGANIZATION}/prices/{{month}}");
    let reprice = || {
        flag(
            "reprice",
            "?reprice",
            "Also changes months that are complete",
        )
        .read_as(Input::Switch)
    };
    let file = super::netinfra::file_flag;
    let verbs = vec![
        read("statement", of_folder.clone(), "Shows a folder's month"),
        read("csv", of_folder + "/csv", "Prints it as CSV").returns(Reply::Text),
        read("organization-statement", of_organization.clone(), "Shows an organization's month, with its deleted folders too"),
        read("organization-csv", of_organization + "/csv", "Prints that as CSV").returns(Reply::Text),
        verb("all-statements", format!("GET {ALL}"), "Lists every organization's month")
            .lists("ID=organizationId NAME=organizationName TOTAL=total CURRENCY=currency BILLED-TO=billedTo COMPLETE=complete UNPRICED=unpricedSkus"),
        verb("all-csv", format!("GET {ALL}/csv"), "Prints all their lines as CSV").returns(Reply::Text),
        verb("focus", format!("GET {ALL}/focus"), "Prints them in the columns of FOCUS 1.0").returns(Reply::Text),
        read("usage", format!("{FOLDER}/usage/{{month}}"), "Lists a folder's hourly records")
            .lists("RESOURCE=resourceId SKU=sku QUANTITY=quantity START=startTime END=endTime"),
        verb("prices", format!("GET {PRICES}"), "Shows the prices that hold in a month"),
        verb("set-prices", format!("PUT {PRICES}"), "Stores those that hold from a month on").with([file(), reprice()]),
        verb("delete-prices", format!("DELETE {PRICES}"), "Removes a month's own list").with([reprice()]),
        read("contract", contract.clone(), "Shows an organization's own prices and terms in a month"),
        verb("set-contract", format!("PUT {contract}"), "Stores those that hold from a month on").with([file(), reprice()]),
        verb("delete-contract", format!("DELETE {contract}"), "Removes a month's own contract").with([reprice()]),
    ];
    Noun {
        name: "billing",
        about: "Usage, statements, prices and contracts, for a month such as 2026-03",
        verbs,
    }
}
