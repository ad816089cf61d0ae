//! The list of operations, and acting on several at once.

use serde_json::{Value, json};
use trunkline_domain::{Reason, Refusal, id::OperationId};
use trunkline_service::{
    Result,
    overview::{
        Rows, choices,
        operations::{self, OperationQuery},
    },
    request::parse_id,
};

use crate::dashboard::{Page, params::Params, visit::Visit};

pub async fn list(visit: &Visit) -> Result<Page> {
    let query = &visit.query;
    let Rows { rows, next } = operations::list(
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
    let context = json!({"rows": rows, "next": query.continued(next), "folders": choices::folders(visit).await?});
    Ok(Page::new("operations.html", context))
}

/// One refusal does not stop the others.
pub async fn steer_many(visit: &Visit, form: &Params) -> Result<Page> {
    let verb = verb(form)?;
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
        outcomes.push(match steer(visit, id, verb).await {
            Ok(operation) => json!({"id": id, "title": operation["description"]}),
            Err(error) => json!({"id": id, "refusal": error.into_refusal().message}),
        });
    }
    Ok(Page::new(
        "steered.html",
        json!({"verb": verb, "outcomes": outcomes}),
    ))
}

pub fn verb(form: &Params) -> Result<&str> {
    match form.get("verb") {
        verb @ ("retry" | "cancel") => Ok(verb),
        _ => Err(Refusal::field("verb", Reason::InvalidValue, "Use retry or cancel.").into()),
    }
}

pub async fn steer(visit: &Visit, id: &str, verb: &str) -> Result<Value> {
    visit
        .post(&format!(
            "/operations/{}:{verb}",
            parse_id::<OperationId>("operation", id)?
        ))
        .await
}
