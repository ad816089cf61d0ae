//! Shows operations as the dashboard lists them, and one operation in full.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trunkline_domain::{
    Reason, Time,
    access::Permission,
    id::{ClusterId, OperationId, Subject},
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

use super::{ROWS_PER_PAGE, Rows, named::NamedResource};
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

/// An unfinished operation of this age needs attention, whatever it waits for.
const OVERDUE: Duration = Duration::from_secs(5 * 60);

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
    let page = PageRequest {
        size: ROWS_PER_PAGE,
        after: query.after,
    };
    rows(context, filter, page).await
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
        resource_exists: stored.is_some_and(|stored| context.may_view(&stored.resource)),
        before: before?,
        after: after?,
        versions: published_versions(context, &operation).await?,
        may_retry: !operation.is_done()
            && caller.may(Permission::ControlOperations, operation.target()),
        may_cancel: context.engine().can_roll_back(&operation)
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
            state: state_label(operation, status.as_ref()),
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

/// Narrows a filter to one of the states that `OperationQuery::state` names.
pub(super) async fn in_state<'a>(
    context: &Context,
    mut filter: Filter<'a>,
    state: &str,
) -> Result<Filter<'a>> {
    match state {
        "attention" | "held" => {
            let states = clusters::all(context.db()).await?;
            let needs_attention = state == "attention";
            let versions = states.into_iter().filter_map(|cluster| {
                if needs_attention {
                    let undeployed = cluster.queue.deployed + 1..=cluster.queue.last_new;
                    cluster.is_stuck().then_some((cluster.id, undeployed))
                } else {
                    let blamed = cluster.queue.blamed()?;
                    cluster
                        .is_held(blamed)
                        .then_some((cluster.id, blamed..=blamed))
                }
            });
            filter.attention = Some(AttentionFilter {
                retrying: needs_attention,
                older_than: needs_attention.then_some(OVERDUE),
                versions: versions.collect(),
            });
        }
        "retrying" => {
            filter.attention = Some(AttentionFilter {
                retrying: true,
                ..AttentionFilter::default()
            })
        }
        "unfinished" => filter.done = Some(false),
        "failed" => filter.failed = Some(true),
        "succeeded" => {
            filter.done = Some(true);
            filter.failed = Some(false);
        }
        _ => {}
    }
    Ok(filter)
}

/// Returns the word for an operation's state. `status` is `None` once the operation is done. Only
/// an operation with nothing in its way counts as "running".
fn state_label(operation: &Operation, status: Option<&WaitStatus>) -> &'static str {
    let Some(status) = status else {
        return match &operation.error {
            None => "succeeded",
            Some(error) if error.reason == Reason::Cancelled => "cancelled",
            Some(_) => "failed",
        };
    };
    match status.state {
        StepState::Held => "held",
        StepState::Retrying => "retrying",
        _ if operation.error.is_some() => "rolling back",
        _ if status.blocked => "blocked",
        _ if operation.created_at + OVERDUE < trunkline_domain::now() => "overdue",
        _ => "running",
    }
}

/// Returns a resource's message without its status. That would read ACTIVE both before and after,
/// which is untrue of an unfinished change.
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
