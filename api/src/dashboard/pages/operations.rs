//! The page that lists operations, and retries or cancels several at once.

use serde_json::{Value, json};
use trunkline_domain::{Reason, Refusal, id::OperationId};
use trunkline_service::{
    Result,
    overview::{
        choices,
        operations::{self, OperationQuery},
    },
    request::parse_id,
};

use crate::dashboard::{page::Page, params::Params, visit::Visit};

pub async fn list(visit: &Visit) -> Result<Page> {
    let query = &visit.query;
    let listing = operations::list(
        visit,
        OperationQuery {
            folder_id: query.get("folder"),
            text: query.term("q"),
            workflows: query.term("kind"),
            state: query.get("state"),
            after: query.after(),
        },
    )
    .await?;
    let context = json!({
        "rows": listing.page.rows,
        "next": query.next_page_link(listing.page.next),
        "total": listing.total,
        "counts": listing.counts,
        "folders": choices::folders(visit).await?,
    });
    Ok(Page::new("operations.html", context))
}

/// Retries or cancels each ticked operation. A refusal of one does not stop the others.
pub async fn retry_or_cancel_many(visit: &Visit, form: &Params) -> Result<Page> {
    let verb = read_verb(form)?;
    let ids = form.all("id");
    let mut outcomes = Vec::new();
    if !(1..=1000).contains(&ids.len()) {
        return Err(Refusal::new(
            Reason::OutOfRange,
            "Go back, and tick the operations to act on.",
        )
        .into());
    }
    for id in ids {
        let sent = send_verb(visit, id, verb).await;
        let refusal = sent.err().map(|error| error.into_refusal().message);
        let operation = operations::summary(visit, id).await.ok();
        outcomes.push(json!({"id": id, "operation": operation, "refusal": refusal}));
    }
    Ok(Page::new(
        "bulk_result.html",
        json!({"verb": verb, "outcomes": outcomes}),
    ))
}

pub fn read_verb(form: &Params) -> Result<&str> {
    match form.get("verb") {
        verb @ ("retry" | "cancel") => Ok(verb),
        _ => Err(Refusal::field("verb", Reason::InvalidValue, "Use retry or cancel.").into()),
    }
}

/// Retries or cancels one operation through the REST API, and returns its message.
pub async fn send_verb(visit: &Visit, id: &str, verb: &str) -> Result<Value> {
    let id: OperationId = parse_id("operation", id)?;
    visit.post(&format!("/operations/{id}:{verb}")).await
}
