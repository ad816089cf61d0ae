//! What staff's search box finds.

use serde_json::json;
use trunkline_domain::access::Permission;

use crate::{
    dashboard::{Page, params::query, visit::Visit},
    http::Result,
};

pub async fn show(visit: &Visit) -> Result<Page> {
    visit.require(Permission::Inspect)?;
    let found = match visit.query.term("find") {
        Some(text) => {
            visit
                .read(&format!("/admin/v1/search?{}", query(&[("q", text)])))
                .await?
        }
        None => json!({}),
    };
    Ok(Page::new("search.html", found))
}
