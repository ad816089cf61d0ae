//! A folder's or an organization's statement for a month.

use poem::{Response, http::Method};
use serde_json::{Value, json};
use trunkline_domain::{
    access::{Permission, Target},
    billing::Month,
    id::FolderId,
};
use trunkline_entities::{accounts::organizations, db::page::PageRequest};

use crate::{
    dashboard::{Page, visit::Visit},
    http::{self, Result},
};

pub async fn show(visit: &Visit) -> Result<Page> {
    let month = month(visit)?;
    let organizations = organization_choices(visit).await?;
    let choices = [visit.folder_choices().await?, organizations.clone()].concat();
    let payer = visit
        .query
        .term("folder")
        .or(choices.first().map(|(id, _)| id.as_str()));
    let statement = match payer {
        Some(payer) => {
            visit
                .read(&statement(payer, &organizations, month)?)
                .await?
        }
        None => Value::Null,
    };
    let prices = visit.read(&format!("/billing/v1/prices/{month}")).await?;
    let context = json!({"folders": choices, "folder": payer, "month": month.to_string(), "statement": statement, "prices": prices});
    Ok(Page::new("billing.html", context))
}

pub async fn csv(visit: &Visit) -> Result<Response> {
    let target = statement(
        visit.query.get("folder"),
        &organization_choices(visit).await?,
        month(visit)?,
    )? + "/csv";
    visit.call_api(Method::GET, &target, &Value::Null, "").await
}

fn month(visit: &Visit) -> Result<Month> {
    crate::rest::billing::read_month(
        visit
            .query
            .term("month")
            .unwrap_or(&trunkline_domain::now().format("%Y-%m").to_string()),
    )
}

/// The ids and labels of the organizations that the visitor may view whole.
async fn organization_choices(visit: &Visit) -> Result<Vec<(String, String)>> {
    let mut all = organizations::list(visit.db(), visit.organizations().await?, PageRequest::ALL)
        .await?
        .items;
    all.retain(|organization| {
        visit
            .caller
            .may(Permission::View, Target::Organization(&organization.id))
    });
    all.sort_by(|a, b| a.name.as_str().cmp(b.name.as_str()));
    Ok(all
        .iter()
        .map(|it| (it.id.to_string(), format!("{}, all folders", it.name)))
        .collect())
}

fn statement(payer: &str, organizations: &[(String, String)], month: Month) -> Result<String> {
    if organizations.iter().any(|(id, _)| id == payer) {
        return Ok(format!(
            "/billing/v1/organizations/{payer}/statements/{month}"
        ));
    }
    Ok(format!(
        "/billing/v1/folders/{}/statements/{month}",
        http::id::<FolderId>("folder", payer)?
    ))
}
