//! The page that shows what staff's search box finds.

use serde_json::json;
use trunkline_domain::access::Permission;
use trunkline_service::{Result, overview::search};
use trunkline_wire::admin::SearchQuery;

use crate::dashboard::{page::Page, visit::Visit};

pub async fn show(visit: &Visit) -> Result<Page> {
    visit.require(Permission::Inspect)?;
    let results = match visit.query.term("find") {
        Some(text) => {
            json!(search::find(visit, &SearchQuery { q: text.to_owned() }).await?)
        }
        None => json!({}),
    };
    Ok(Page::new("search.html", results))
}
