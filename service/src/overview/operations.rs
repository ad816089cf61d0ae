//! Operations as the dashboard lists them, and one operation in full.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trunkline_domain::{
    Reason, Time,
    access::Permission,
    id::{ClusterId, OperationId, ResourceId, Subject},
    marker::Version,
    resource::{Change, Resource},
};
use trunkline_entities::{
    clusters::{self, versions},
    db::page::PageRequest,
    operations::{self, AttentionFilter, Filter, Operation},
    reports::overview,
    resources,
};
use trunkline_workflows::rollout::progress::{self, StepState, WaitStatus};

use super::{ROWS_PER_PAGE, Rows};
use crate::{
    Context, Result,
    messages::{
        any_kind::{display_name, show_any},
        collection::View,
        operations::describe,
    },
    operations::require_may_cancel,
    visible,
};

/// What to list. A field that is empty or `None` narrows nothing.
pub struct OperationQuery<'a> {
    pub folder_id: &'a str,
    pub text: Option<&'a str>,
    /// The start of the workflows' names, such as `trunk`.
    pub workflows: Option<&'a str>,
    /// One of `attention`, `held`, `retrying`, `unfinished`, `failed` and `succeeded`.
    pub state: &'a str,
    pub after: Option<i64>,
}

#[derive(Clone, Serialize)]
pub struct OperationSummary {
    pub id: OperationId,
    title: String,
    state: &'static str,
    done: bool,
    waiting_for: Option<String>,
    error: Option<String>,
    resource: NamedResource,
    /// The folder's name, or its id once it is deleted.
    folder: String,
    by: Subject,
    created_at: Time,
    /// How long the operation took, once it is done.
    seconds: Option<f64>,
}

#[derive(Clone, Serialize)]
struct NamedResource {
    id: ResourceId,
    name: String,
}

pub struct OperationDetail {
    pub summary: Option<OperationSummary>,
    /// The workflow's name and version.
    pub workflow: String,
    /// True if the resource still exists, and the caller may see it.
    pub resource_exists: bool,
    /// The resource's message before the change, or null for a create.
    pub before: Value,
    /// The resource's message after the change, or null for a delete.
    pub after: Value,
    /// The versions that the operation published. It is empty unless the caller is staff.
    pub versions: Vec<PublishedVersion>,
    pub may_retry: bool,
    pub may_cancel: bool,
}

#[derive(Serialize)]
pub struct PublishedVersion {
    cluster: ClusterId,
    version: Version,
    refused: bool,
    /// The deploy that carried the version to the devices.
    deploy: Option<versions::Deploy>,
}

pub async fn list(context: &Context, query: OperationQuery<'_>) -> Result<Rows<OperationSummary>> {
    let filter = Filter {
        folders: visible::folders(context, query.folder_id).await?,
        text: query.text,
        workflows: query.workflows,
        ..Filter::default()
    };
    let filter = in_state(context, filter, query.state).await?;
    rows(
        context,
        filter,
        PageRequest {
            size: ROWS_PER_PAGE,
            after: query.after,
        },
    )
    .await
}

pub async fn detail(context: &Context, id: &str) -> Result<OperationDetail> {
    let operation = visible::operation(context, id, Permission::View).await?;
    let change = Change::deserialize(&operation.state)?;
    let [before, after] = change.without_keys().map(message_without_status);
    let stored = resources::get(context.db(), &operation.resource_id).await?;
    let caller = &context.caller;
    Ok(OperationDetail {
        summary: summaries(context, std::slice::from_ref(&operation))
            .await?
            .pop(),
        workflow: format!("{} v{}", operation.workflow, operation.workflow_version),
        resource_exists: stored
            .is_some_and(|stored| caller.may(Permission::View, stored.resource.target())),
        before: before?,
        after: after?,
        versions: published_versions(context, &operation).await?,
        may_retry: !operation.is_done() && caller.may(Permission::Steer, operation.target()),
        may_cancel: context.engine().can_turn_back(&operation)
            && require_may_cancel(context, &operation).is_ok(),
    })
}

pub(super) async fn rows(
    context: &Context,
    filter: Filter<'_>,
    page: PageRequest,
) -> Result<Rows<OperationSummary>> {
    let page = operations::list(context.db(), filter, page).await?;
    Ok(Rows {
        rows: summaries(context, &page.items).await?,
        next: page.next,
    })
}

pub(super) async fn summaries(
    context: &Context,
    operations: &[Operation],
) -> Result<Vec<OperationSummary>> {
    let statuses = progress::wait_statuses(context.store(), operations).await?;
    let folder_ids = operations.iter().map(|operation| &operation.folder_id);
    let folder_names = overview::folder_names(context.db(), Some(folder_ids)).await?;
    let summary = |(operation, status): (&Operation, Option<WaitStatus>)| {
        let change = Change::deserialize(&operation.state)?;
        let folder_id = operation.folder_id.as_str();
        let elapsed = operation.modified_at - operation.created_at;
        Ok(OperationSummary {
            id: operation.id.clone(),
            title: describe(operation, &change),
            state: state(operation, status.as_ref()),
            done: operation.is_done(),
            waiting_for: status.map(|status| status.waiting_for),
            error: operation.error.as_ref().map(|error| error.message.clone()),
            resource: NamedResource {
                id: operation.resource_id.clone(),
                name: display_name(change.resource()).to_owned(),
            },
            folder: folder_names
                .get(folder_id)
                .map_or(folder_id, String::as_str)
                .to_owned(),
            by: operation.created_by.clone(),
            created_at: operation.created_at,
            seconds: operation
                .is_done()
                .then(|| elapsed.as_seconds_f64().max(0.0)),
        })
    };
    operations.iter().zip(statuses).map(summary).collect()
}

/// An unfinished operation of this age needs attention, whatever it waits for.
const OVERDUE: Duration = Duration::from_secs(5 * 60);

/// Narrows a filter to one of the page's tabs.
pub(super) async fn in_state<'a>(
    context: &Context,
    mut filter: Filter<'a>,
    state: &str,
) -> Result<Filter<'a>> {
    match state {
        "attention" | "held" => {
            let heads = clusters::all(context.db()).await?;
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

/// The status would read ACTIVE on both sides, which is untrue of an unfinished change.
fn message_without_status(resource: Option<Resource>) -> Result<Value> {
    let Some(resource) = resource else {
        return Ok(Value::Null);
    };
    let mut message = show_any(&View::default(), &resource)?;
    if let Some(fields) = message.as_object_mut() {
        fields.retain(|field, value| field != "status" || value != "ACTIVE");
    }
    Ok(message)
}

async fn published_versions(
    context: &Context,
    operation: &Operation,
) -> Result<Vec<PublishedVersion>> {
    let mut listed = Vec::new();
    if !context.may(Permission::Inspect) {
        return Ok(listed);
    }
    for published in versions::of_operation(context.db(), &operation.id).await? {
        listed.push(PublishedVersion {
            deploy: versions::deploy_of(context.db(), &published.cluster, published.version)
                .await?,
            refused: published.rejection.is_some(),
            cluster: published.cluster,
            version: published.version,
        });
    }
    Ok(listed)
}
