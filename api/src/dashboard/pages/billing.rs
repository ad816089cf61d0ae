//! The page that shows a folder's or an organization's statement for a month.

use poem::{IntoResponse, Response};
use serde_json::{Value, json};
use trunkline_domain::billing::Month;
use trunkline_service::{
    Result,
    billing::{self, contracts, csv_export, focus_export, prices, statements},
    overview::choices,
};
use trunkline_wire::billing::Statement;

use crate::{
    dashboard::{page::Page, visit::Visit},
    http::Csv,
};

/// How many months the chart of costs shows.
const CHARTED_MONTHS: usize = 6;

pub async fn show(visit: &Visit) -> Result<Page> {
    let chosen = month(visit)?;
    let month = chosen.to_string();
    let organizations = choices::organizations(visit).await?;
    let mut payers = choices::folders(visit).await?;
    payers.extend(
        organizations
            .iter()
            .map(|(id, name)| (id.clone(), format!("{name}, all folders"))),
    );
    let first_payer = payers.first().map(|(id, _)| id.as_str());
    let payer = visit.query.term("folder").or(first_payer);
    let mut history = Vec::new();
    if let Some(payer) = payer {
        for month in
            std::iter::successors(Some(chosen), |it| Some(it.previous())).take(CHARTED_MONTHS)
        {
            history.push(statement_of(visit, payer, &month.to_string()).await?);
        }
    }
    let organization = payer.filter(|payer| is_organization(payer));
    let contract = match organization {
        Some(id) => contracts::get(visit, id, &month).await?.message.contract,
        None => None,
    };
    let context = json!({
        "organization": organization,
        "contract": contract,
        "costs": cost_chart(&history),
        "folders": payers,
        "folder": payer,
        "month": month,
        "statement": history.first(),
        "prices": prices::get(visit, &month).await?.message,
    });
    Ok(Page::new("billing.html", context))
}

/// Shows every organization's total.
pub async fn list(visit: &Visit) -> Result<Page> {
    let month = month(visit)?.to_string();
    let page = statements::list(visit, &visit.query.paging(), &month).await?;
    let next = visit.query.link_to_page(&page.next_page_token);
    Ok(Page::new(
        "statements.html",
        json!({"month": month, "statements": page.statements, "next": next}),
    ))
}

pub async fn all_csv(visit: &Visit) -> Result<Response> {
    let month = month(visit)?.to_string();
    let all = statements::all(visit, &month).await?;
    Ok(Csv(csv_export::render_all(&month, &all)?).into_response())
}

pub async fn focus(visit: &Visit) -> Result<Response> {
    let file = focus_export::render(visit, &month(visit)?.to_string()).await?;
    Ok(Csv(file).into_response())
}

/// Returns one bar for each month, oldest first. Amounts in another currency than the newest get no bar.
fn cost_chart(history: &[Statement]) -> Value {
    let size = |it: &Statement| {
        it.total
            .parse::<f64>()
            .ok()
            .filter(|_| it.currency == history[0].currency)
    };
    let highest = history.iter().filter_map(size).fold(0.0, f64::max);
    let bar = |it: &Statement| {
        let width = size(it)
            .filter(|size| *size > 0.0)
            .map_or(0.0, |size| 100.0 * size / highest);
        json!({"month": it.month, "total": it.total, "currency": it.currency, "complete": it.complete, "width": width})
    };
    history.iter().rev().map(bar).collect()
}

pub async fn csv(visit: &Visit) -> Result<Response> {
    let month = month(visit)?.to_string();
    let statement = statement_of(visit, visit.query.get("folder"), &month).await?;
    Ok(Csv(csv_export::render(&statement)?).into_response())
}

/// Returns the month that was asked for, or else the current one.
fn month(visit: &Visit) -> Result<Month> {
    let current = Month::of(trunkline_domain::now()).to_string();
    billing::read_month(visit.query.term("month").unwrap_or(&current))
}

/// `payer` is the id of an organization or of a folder.
async fn statement_of(visit: &Visit, payer: &str, month: &str) -> Result<Statement> {
    if is_organization(payer) {
        statements::for_organization(visit, payer, month).await
    } else {
        statements::for_folder(visit, payer, month).await
    }
}

/// A deleted organization is not among the page's choices, so its id must tell.
fn is_organization(payer: &str) -> bool {
    payer.starts_with("org")
}
