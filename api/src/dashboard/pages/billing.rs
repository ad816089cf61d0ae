//! The page that shows a folder's or an organization's statement for a month.

use poem::{IntoResponse, Response};
use serde_json::json;
use trunkline_domain::billing::Month;
use trunkline_service::{
    Result,
    billing::{self, csv_export, prices, statements},
    overview::choices::{self, Choice},
};
use trunkline_wire::billing::Statement;

use crate::{
    dashboard::{page::Page, visit::Visit},
    http::Csv,
};

pub async fn show(visit: &Visit) -> Result<Page> {
    let month = month(visit)?.to_string();
    let organizations = choices::organizations(visit).await?;
    let mut payers = choices::folders(visit).await?;
    payers.extend(
        organizations
            .iter()
            .map(|(id, name)| (id.clone(), format!("{name}, all folders"))),
    );
    let first_payer = payers.first().map(|(id, _)| id.as_str());
    let payer = visit.query.term("folder").or(first_payer);
    let statement = match payer {
        Some(payer) => Some(statement_of(visit, payer, &organizations, &month).await?),
        None => None,
    };
    let context = json!({
        "folders": payers,
        "folder": payer,
        "month": month,
        "statement": statement,
        "prices": prices::get(visit, &month).await?.message,
    });
    Ok(Page::new("billing.html", context))
}

pub async fn csv(visit: &Visit) -> Result<Response> {
    let organizations = choices::organizations(visit).await?;
    let month = month(visit)?.to_string();
    let statement = statement_of(visit, visit.query.get("folder"), &organizations, &month).await?;
    Ok(Csv(csv_export::render(&statement)?).into_response())
}

/// Returns the month that was asked for, or else the current one.
fn month(visit: &Visit) -> Result<Month> {
    let current = trunkline_domain::now().format("%Y-%m").to_string();
    billing::read_month(visit.query.term("month").unwrap_or(&current))
}

/// `payer` is the id of one of the organizations, or else of a folder.
async fn statement_of(
    visit: &Visit,
    payer: &str,
    organizations: &[Choice],
    month: &str,
) -> Result<Statement> {
    if organizations.iter().any(|(id, _)| id == payer) {
        statements::for_organization(visit, payer, month).await
    } else {
        statements::for_folder(visit, payer, month).await
    }
}
