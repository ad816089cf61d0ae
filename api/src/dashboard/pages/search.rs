//! What staff's search box finds.

use serde_json::json;
use trunkline_domain::access::Permission;
use trunkline_service::{Result, overview::search};
use trunkline_wire::admin::SearchQuery;

use crate::dashboard::{Page, visit::Visit};

pub async fn show(visit: &Visit) -> Result<Page> {
    visit.require(Permission::Inspect)?;
    let found = match visit.query.term("find") {
        Some(text) => {
            json!(search::search(visit, &SearchQuery { q: text.to_owned() }).await?)
        }
        None => json!({}),
    };
    Ok(Page::new("search.html", found))
}
