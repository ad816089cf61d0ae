//! Who does the work: servers, agents and monapps, and how much waits for them. For staff.

use serde_json::json;
use trunkline_service::{Result, overview::workers};

use crate::dashboard::{Page, visit::Visit};

pub async fn show(visit: &Visit) -> Result<Page> {
    Ok(Page::new("workers.html", json!(workers::get(visit).await?)))
}
