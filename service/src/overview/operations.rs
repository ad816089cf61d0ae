//! Shows operations as the dashboard lists them, and one operation in full.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trunkline_domain::{
    Reason, Time,
    access::Permission,
    id::{OperationId, Subject},
    resource::{Change, Resource},
};
use trunkline_entities::{
    accounts::audit,
    clusters,
    db::page::PageRequest,
    operations::{self, AttentionFilter, Filter, Location, Operation},
    reports::overview,
    resources,
};
use trunkline_workflows::rollout::progress::{self, StepState, WaitStatus};

use super::{
    ROWS_PER_PAGE, Rows,
    named::{NamedResource, Names},
    versions::{self, CarriedVersion},
};
use crate::{
    Context, Result,
    messages::{
        any_kind::{display_name, show_any},
        collection::View,
        operations::describe,
    },
    operations::{find_location, require_may_cancel},
    visible,
};

/// An unfinished operation of this age needs attention, whatever it waits for.
const OVERDUE: Duration = Duration::from_secs(5 * 60);

/// Counting stops here, so that a long history does not slow the list down.
const MAX_COUNTED: u64 = 1_000;

/// What to list. A field that is empty or `None` narrows nothing.
pub struct OperationQuery<'a> {
    pub folder_id: &'a str,
    /// Part of a name, the start of an id, or a subject. Staff may also name a cluster or a device.
    pub text: Option<&'a str>,
    /// The start of the workflows' names, such as `trunk`.
    pub workflows: Option<&'a str>,
    /// One of `attention`, `held`, `retrying`, `unfinished`, `failed` and `succeeded`.
    pub state: &'a str,
    pub after: Option<i64>,
}

pub struct OperationListing {
    pub page: Rows<OperationSummary>,
    /// How many operations match the query, on all pages.
    pub total: Count,
    /// How many would match in each of the unfinished states.
    pub counts: BTreeMap<&'static str, Count>,
}

#[derive(Serialize)]
pub struct Count {
    number: i64,
    /// True if counting stopped at `number`.
    or_more: bool,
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
    /// True if the resource still exists, but the caller may no longer see it.
    pub resource_moved_away: bool,
    /// The resource's message before the change, or null for a create.
    pub before: Value,
    /// The resource's message after the change, or null for a delete.
    pub after: Value,
    /// The versions that the operation published. It is empty unless the caller is staff.
    pub versions: Vec<CarriedVersion>,
    /// Who last asked for another try, and when.
    pub last_retry: Option<(String, Time)>,
    pub may_retry: bool,
    pub may_cancel: bool,
}

pub async fn list(context: &Context, query: OperationQuery<'_>) -> Result<OperationListing> {
    let location = location_named(context, query.text).await?;
    let in_any_state = Filter {
        folders: visible::folders(context, query.folder_id).await?,
        text: query.text.filter(|_| location.is_none()),
        location,
        workflows: query.workflows,
        ..Filter::default()
    };
    let mut counts = BTreeMap::new();
    for state in ["attention", "unfinished", "retrying", "held"] {
        let filter = in_state(context, in_any_state.clone(), state).await?;
        counts.insert(state, count(context, filter).await?);
    }
    let filter = in_state(context, in_any_state, query.state).await?;
    let request = PageRequest {
        size: ROWS_PER_PAGE,
        after: query.after,
    };
    let page = rows(context, filter.clone(), request).await?;
    let total = if query.after.is_none() && page.next.is_none() {
        Count {
            number: page.rows.len() as i64,
            or_more: false,
        }
    } else {
        count(context, filter).await?
    };
    Ok(OperationListing {
        page,
        total,
        counts,
    })
}

/// Returns the summary of an operation that the caller may see.
pub async fn summary(context: &Context, id: &str) -> Result<Option<OperationSummary>> {
    let operation = visible::operation(context, id, Permission::View).await?;
    Ok(summaries(context, &[operation]).await?.pop())
}

pub async fn detail(context: &Context, id: &str) -> Result<OperationDetail> {
    let operation = visible::operation(context, id, Permission::View).await?;
    let change = Change::deserialize(&operation.state)?;
    let [before, after] = change.without_keys().map(message_without_status);
    let stored = resources::get(context.db(), &operation.resource_id).await?;
    let last_retry = audit::last_on_operation(context.db(), "operation.Retry", &operation).await?;
    let caller = &context.caller;
    Ok(OperationDetail {
        summary: summaries(context, std::slice::from_ref(&operation))
            .await?
            .pop(),
        workflow: format!("{} v{}", operation.workflow, operation.workflow_version),
        resource_moved_away: stored.is_some_and(|stored| !context.may_view(&stored.resource)),
        before: before?,
        after: after?,
        versions: published_versions(context, &operation).await?,
        last_retry: last_retry.map(|entry| (entry.subject, entry.time)),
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
    let errors = operations.iter().flat_map(|operation| &operation.error);
    let messages: Vec<_> = errors.map(|error| &error.message).collect();
    let names = Names::in_messages(context, messages).await?;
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
            error: operation
                .error
                .as_ref()
                .map(|error| names.insert_into(&error.message)),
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

async fn count(context: &Context, filter: Filter<'_>) -> Result<Count> {
    let number = operations::count(context.db(), filter, Some(MAX_COUNTED)).await?;
    Ok(Count {
        number,
        or_more: number.unsigned_abs() == MAX_COUNTED,
    })
}

/// Returns the cluster or the device that staff have typed the name of, if they have.
async fn location_named(context: &Context, text: Option<&str>) -> Result<Option<Location>> {
    let Some(text) = text.filter(|_| context.may(Permission::Inspect)) else {
        return Ok(None);
    };
    let inventory = context.inventory().await?;
    for cluster in inventory.iter().flat_map(|inventory| inventory.clusters()) {
        if cluster.id.as_str() == text {
            return find_location(context, text, "").await;
        }
        if cluster
            .devices
            .iter()
            .any(|device| device.name.as_str() == text)
        {
            return find_location(context, "", text).await;
        }
    }
    Ok(None)
}

async fn published_versions(
    context: &Context,
    operation: &Operation,
) -> Result<Vec<CarriedVersion>> {
    let mut listed = Vec::new();
    if !context.may(Permission::Inspect) {
        return Ok(listed);
    }
    let db = context.db();
    let published = clusters::versions::of_operation(db, &operation.id).await?;
    for state in clusters::of_operation(db, &operation.id).await? {
        let on_cluster = published.iter().filter(|own| own.cluster == state.id);
        let numbers: Vec<_> = on_cluster.map(|own| own.version).collect();
        let outcomes =
            versions::outcomes(context, &state.id, &state.queue, numbers.clone()).await?;
        for (outcome, _) in outcomes.into_iter().rev() {
            listed.push(versions::with_deploy(context, outcome, &numbers).await?);
        }
    }
    Ok(listed)
}
