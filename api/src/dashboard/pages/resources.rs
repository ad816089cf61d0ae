//! The page that lists resources, one kind at a time.

use serde_json::json;
use trunkline_domain::resource::Kind;
use trunkline_service::{
    Result,
    overview::{
        choices,
        resources::{self, ResourceQuery},
    },
};

use crate::dashboard::{forms, page::Page, visit::Visit};

pub async fn list(visit: &Visit) -> Result<Page> {
    let query = &visit.query;
    let kind = query.get("kind").parse().unwrap_or(Kind::Trunk);
    let page = resources::list(
        visit,
        ResourceQuery {
            kind,
            folder_id: query.get("folder"),
            text: query.term("q"),
            pending_only: kind == Kind::Ticket && query.get("status") == "pending",
            after: query.after(),
        },
    )
    .await?;
    Ok(Page::new(
        "resources.html",
        json!({
            "kind": kind,
            "rows": page.rows,
            "next": query.next_page_link(page.next),
            "folders": choices::folders(visit).await?,
            "forms": forms::to_create(visit, kind),
        }),
    ))
}
