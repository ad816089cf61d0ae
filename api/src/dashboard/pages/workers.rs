//! The page that shows staff the servers, agents and monapps, and how much work waits for them.

use serde_json::json;
use trunkline_service::{Result, overview::workers};

use crate::dashboard::{page::Page, visit::Visit};

pub async fn show(visit: &Visit) -> Result<Page> {
    Ok(Page::new("workers.html", json!(workers::get(visit).await?)))
}
