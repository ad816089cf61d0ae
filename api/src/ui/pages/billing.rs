//! A folder's statement for a month.

use poem::{Response, http::Method};
use serde_json::{Value, json};
use trunkline_domain::{billing::Month, id::FolderId};

use crate::{
    http::{self, Result},
    ui::{Page, visit::Visit},
};

pub async fn show(visit: &Visit) -> Result<Page> {
    let (folders, month) = (visit.folder_choices().await?, month(visit)?);
    let folder = visit.query.term("folder").or(folders.first().map(|(id, _)| id.as_str()));
    let statement = match folder {
        Some(folder) => visit.read(&statement(folder, month)?).await?,
        None => Value::Null,
    };
    let prices = visit.read(&format!("/billing/v1/prices/{month}")).await?;
    let context = json!({"folders": folders, "folder": folder, "month": month.to_string(), "statement": statement, "prices": prices});
    Ok(Page::new("billing.html", context))
}

pub async fn csv(visit: &Visit) -> Result<Response> {
    let target = statement(visit.query.get("folder"), month(visit)?)? + "/csv";
    visit.call_api(Method::GET, &target, &Value::Null, "").await
}

fn month(visit: &Visit) -> Result<Month> {
    crate::billing::read_month(
        visit.query.term("month").unwrap_or(&trunkline_domain::now().format("%Y-%m").to_string()),
    )
}

fn statement(folder: &str, month: Month) -> Result<String> {
    Ok(format!("/billing/v1/folders/{}/statements/{month}", http::id::<FolderId>("folder", folder)?))
}
