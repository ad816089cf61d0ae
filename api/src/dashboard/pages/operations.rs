//! The list of operations, and acting on several at once.

use std::time::Duration;

use serde_json::{Value, json};
use trunkline_domain::{Reason, Refusal, id::OperationId, resource::Change};
use trunkline_entities::{
    clusters,
    db::page::PageRequest,
    operations::{self, AttentionFilter, Filter, Operation},
    reports::overview,
};
use trunkline_workflows::rollout::progress::{self, StepState, WaitStatus};

use crate::{
    dashboard::{Page, params::Params, visit::Visit},
    http::{self, Result},
    rest::tenant::describe,
};

/// An unfinished operation of this age needs attention, whatever it waits for.
const OVERDUE: Duration = Duration::from_secs(5 * 60);

pub async fn list(visit: &Visit) -> Result<Page> {
    let query = &visit.query;
    let filter = Filter {
        folders: visit.folders(query.get("folder")).await?,
        text: query.term("q"),
        workflows: query.term("kind"),
        ..Filter::default()
    };
    let (rows, next) = rows(
        visit,
        in_state(visit, filter, query.get("state")).await?,
        query.page(),
    )
    .await?;
    let context = json!({"rows": rows, "next": query.continued(next), "folders": visit.folder_choices().await?});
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
            http::id::<OperationId>("operation", id)?
        ))
        .await
}

/// Narrows a filter to one of the page's tabs.
pub async fn in_state<'a>(
    visit: &Visit,
    mut filter: Filter<'a>,
    state: &str,
) -> Result<Filter<'a>> {
    match state {
        "attention" | "held" => {
            let heads = clusters::all(visit.db()).await?;
            let all = state == "attention";
            let versions = heads
                .into_iter()
                .filter_map(|head| match head.queue.blamed() {
                    _ if all => head
                        .is_stuck()
                        .then_some((head.id, head.queue.deployed + 1..=head.queue.last_new)),
                    blamed => blamed
                        .filter(|version| head.holds(*version))
                        .map(|version| (head.id, version..=version)),
                });
            filter.snags = Some(AttentionFilter {
                retrying: all,
                older_than: all.then_some(OVERDUE),
                versions: versions.collect(),
            });
        }
        "retrying" => {
            filter.snags = Some(AttentionFilter {
                retrying: true,
                ..AttentionFilter::default()
            })
        }
        "unfinished" => filter.done = Some(false),
        "failed" => filter.failed = Some(true),
        "succeeded" => (filter.done, filter.failed) = (Some(true), Some(false)),
        _ => {}
    }
    Ok(filter)
}

/// With the position of the next page.
pub async fn rows(
    visit: &Visit,
    filter: Filter<'_>,
    page: PageRequest,
) -> Result<(Vec<Value>, Option<i64>)> {
    let page = operations::list(visit.db(), filter, page).await?;
    Ok((summaries(visit, &page.items).await?, page.next))
}

pub async fn summaries(visit: &Visit, operations: &[Operation]) -> Result<Vec<Value>> {
    let standings = progress::wait_statuses(visit.store(), operations).await?;
    let folders = overview::folder_names(
        visit.db(),
        Some(operations.iter().map(|operation| &operation.folder_id)),
    )
    .await?;
    let summary = |(operation, standing): (&Operation, Option<WaitStatus>)| {
        let change: Change = serde::Deserialize::deserialize(&operation.state)?;
        Ok(json!({
            "id": operation.id,
            "title": describe(operation, &change),
            "state": state(operation, standing.as_ref()),
            "done": operation.is_done(),
            "waiting_for": standing.map(|standing| standing.waiting_for),
            "error": operation.error.as_ref().map(|error| &error.message),
            "resource": {"id": operation.resource_id, "name": super::resources::name(change.resource())},
            "folder": folders.get(operation.folder_id.as_str()).map_or(operation.folder_id.as_str(), String::as_str),
            "by": operation.created_by,
            "created_at": operation.created_at,
            "seconds": operation.is_done().then(|| (operation.modified_at - operation.created_at).as_seconds_f64().max(0.0)),
        }))
    };
    operations.iter().zip(standings).map(summary).collect()
}

/// "Running" is kept for an operation with nothing in its way.
fn state(operation: &Operation, standing: Option<&WaitStatus>) -> &'static str {
    match (standing, &operation.error) {
        (None, None) => "succeeded",
        (None, Some(error)) if error.reason == Reason::Cancelled => "cancelled",
        (None, Some(_)) => "failed",
        (
            Some(WaitStatus {
                state: StepState::Held,
                ..
            }),
            _,
        ) => "held",
        (
            Some(WaitStatus {
                state: StepState::Retrying,
                ..
            }),
            _,
        ) => "retrying",
        (Some(_), Some(_)) => "rolling back",
        (Some(WaitStatus { blocked: true, .. }), None) => "blocked",
        (Some(_), None) if operation.created_at + OVERDUE < trunkline_domain::now() => "overdue",
        (Some(_), None) => "running",
    }
}
