//! Reads operations, waits for them, and cancels or retries them.

use trunkline_domain::{Reason, Refusal, access::Permission, resource::Kind};
use trunkline_entities::{
    db::page::PageRequest,
    operations::{self, Location, Operation as Stored, journal::StepOutcome},
};
use trunkline_wire::{
    Int64,
    operation::{Operation, OperationCount, OperationList, Step, StepError, Steps},
    query::{OperationListing, OperationSelection, Paging, WaitQuery},
};
use trunkline_workflows::rollout::progress::{self, StepProgress, StepState};

use crate::{
    Context, Result,
    messages::{
        any_kind::permission_for,
        collection::View,
        operations::{show, show_with},
    },
    paging::{Filter, list_of, page_request},
    pending_devices,
    request::{or_not_found, parse_id, timeout},
    visible,
};

const FILTER_FIELDS: &[&str] = &["done", "failed", "resourceId", "createdBy"];

/// Lists the operations in the folders that the caller may see, newest first.
pub async fn list(context: &Context, params: &OperationListing) -> Result<OperationList> {
    let selection = &params.selection;
    let (terms, page) = Filter::with_page(&selection.filter, FILTER_FIELDS, &params.paging)?;
    let filter = read_selection(context, selection, &terms).await?;
    page_of_operations(context, filter, page).await
}

/// Counts the operations that `list` would return on all its pages.
pub async fn count(context: &Context, selection: &OperationSelection) -> Result<OperationCount> {
    let (terms, _) = Filter::with_page(&selection.filter, FILTER_FIELDS, &Paging::default())?;
    let filter = read_selection(context, selection, &terms).await?;
    let count = operations::count(context.db(), filter, None).await?;
    Ok(OperationCount {
        count: Int64(count),
    })
}

/// Returns an operation that the caller may see.
pub async fn get(context: &Context, id: &str) -> Result<Operation> {
    let operation = visible::operation(context, id, Permission::View).await?;
    show(context.store(), &operation).await
}

/// Returns an operation once it is done, or as it stands when the timeout has passed.
pub async fn wait(context: &Context, params: &WaitQuery, id: &str) -> Result<Operation> {
    let authorize = |operation: &Stored| {
        if !operation.is_done() {
            context.release_turn();
        }
        context
            .caller
            .require_on(Permission::View, operation.target(), "operation", id)
    };
    let operation = context
        .engine()
        .wait(&parse_id("operation", id)?, timeout(params)?, authorize)
        .await?;
    show(context.store(), &operation).await
}

/// Retries an operation at once, if it is backing off or is held because a device refuses it. The
/// caller needs `ControlOperations` on the operation.
pub async fn retry(context: &Context, id: &str) -> Result<Operation> {
    let operation = visible::operation(context, id, Permission::ControlOperations).await?;
    let by = &context.caller.subject;
    let retried = context.engine().retry(&operation.id, by).await?;
    show(context.store(), &retried).await
}

/// Lists an operation's steps, and says what it waits for. Only staff see the text of device errors
/// and internal errors.
pub async fn list_steps(context: &Context, id: &str) -> Result<Steps> {
    let operation = visible::operation(context, id, Permission::View).await?;
    let progress = progress::of_operation(context.engine(), &operation).await?;
    let is_staff = context.may(Permission::Inspect);
    Ok(Steps {
        steps: progress
            .steps
            .into_iter()
            .map(|step| show_step(step, &operation, is_staff))
            .collect(),
        waiting_for: progress.waiting_for.unwrap_or_default(),
        device_error: progress
            .device_error
            .filter(|_| is_staff)
            .unwrap_or_default(),
        pending_devices: pending_devices::show_pending(context, progress.pending_devices).await?,
    })
}

/// Lists the operations of a resource that the caller may see, newest first. The list includes
/// those from before the resource was moved to its present folder.
pub async fn list_for_resource(
    context: &Context,
    params: &Paging,
    kind: Kind,
    id: &str,
) -> Result<OperationList> {
    visible::resource(context, kind, id).await?;
    let filter = operations::Filter {
        resource: Some(id),
        ..Default::default()
    };
    page_of_operations(context, filter, page_request(params)?).await
}

/// Cancels an operation, which then rolls back. The caller needs `ControlOperations` on the
/// operation, and must also pass `require_may_cancel`.
pub async fn cancel(context: &Context, id: &str) -> Result<Operation> {
    let operation = visible::operation(context, id, Permission::ControlOperations).await?;
    require_may_cancel(context, &operation)?;
    let by = &context.caller.subject;
    let cancelled = context.engine().cancel(&operation.id, by).await?;
    show(context.store(), &cancelled).await
}

/// Requires `Operate`, or else the permission that ordering the operation takes. Without this
/// check, a tenant could undo what only support may order, such as a cut in capacity.
pub(crate) fn require_may_cancel(context: &Context, operation: &Stored) -> Result<()> {
    if context.may(Permission::Operate) {
        return Ok(());
    }
    let change = serde_json::from_value(operation.state.clone())?;
    Ok(context
        .caller
        .require(permission_for(&change), operation.target())?)
}

/// Finds the cluster or the device that narrows a list, which needs `Inspect`. Returns `None` if
/// both names are empty.
pub(crate) async fn find_location(
    context: &Context,
    cluster_id: &str,
    device_name: &str,
) -> Result<Option<Location>> {
    if cluster_id.is_empty() && device_name.is_empty() {
        return Ok(None);
    }
    context.require(Permission::Inspect)?;
    let inventory = context.require_inventory().await?;
    if device_name.is_empty() {
        let cluster = inventory.cluster(&parse_id("cluster", cluster_id)?);
        return Ok(Some(Location {
            cluster: or_not_found("cluster", cluster_id, cluster)?.id.clone(),
            switches: None,
        }));
    }
    let device = inventory.device(&parse_id("device", device_name)?);
    let (cluster, device) = or_not_found("device", device_name, device)?;
    if !["", cluster.id.as_str()].contains(&cluster_id) {
        let advice = format!("{} is in {}. Leave this out.", device.name, cluster.id);
        return Err(Refusal::field("clusterId", Reason::InvalidValue, advice).into());
    }
    let switches = cluster
        .devices
        .iter()
        .filter(|switch| cluster.path(&switch.name).any(|hop| *hop == device.name))
        .map(|switch| switch.name.clone());
    Ok(Some(Location {
        cluster: cluster.id.clone(),
        switches: Some(switches.collect()),
    }))
}

async fn read_selection<'a>(
    context: &Context,
    selection: &'a OperationSelection,
    terms: &'a Filter,
) -> Result<operations::Filter<'a>> {
    let given = |text: &'a String| Some(text.as_str()).filter(|text| !text.is_empty());
    Ok(operations::Filter {
        folders: visible::folders(context, &selection.folder_id).await?,
        resource: given(&selection.resource_id).or(terms.text("resourceId")),
        created_by: terms.text("createdBy"),
        done: selection.done.or(terms.value("done")?),
        failed: terms.value("failed")?,
        id_prefix: given(&selection.id_prefix),
        location: find_location(context, &selection.cluster_id, &selection.device_name).await?,
        ..Default::default()
    })
}

async fn page_of_operations(
    context: &Context,
    filter: operations::Filter<'_>,
    page: PageRequest,
) -> Result<OperationList> {
    let page = operations::list(context.db(), filter, page).await?;
    let view = View::new(context.store()).await?;
    let page = page
        .convert(move |operation| show_with(&operation, &view))
        .await?;
    Ok(list_of(page, |operation| operation))
}

fn show_step(step: StepProgress, operation: &Stored, is_staff: bool) -> Step {
    let state = match step.state {
        StepState::Pending => "PENDING",
        StepState::Running => "RUNNING",
        StepState::Retrying => "RETRYING",
        StepState::Waiting => "WAITING",
        StepState::Held => "HELD",
        StepState::Ended(StepOutcome::Done) => "DONE",
        StepState::Ended(StepOutcome::Failed) => "FAILED",
        StepState::Ended(StepOutcome::Cancelled) => "CANCELLED",
    };
    // A database error may quote any row, including another tenant's. So a tenant sees a step's
    // error only if the operation's own error already shows it.
    let may_tell = |message: &str| {
        is_staff
            || operation
                .error
                .as_ref()
                .is_some_and(|error| error.message.starts_with(message))
    };
    let errors = step.failures.into_iter().map(|failure| StepError {
        message: if may_tell(&failure.message) {
            failure.message
        } else {
            "An internal error. Support can see it.".to_owned()
        },
        count: failure.count,
        first_at: Some(failure.first_at),
        last_at: Some(failure.last_at),
    });
    let StepProgress {
        name,
        attempts,
        started_at,
        finished_at,
        output,
        ..
    } = step;
    Step {
        name,
        state: state.to_owned(),
        attempts,
        started_at,
        finished_at,
        output,
        errors: errors.collect(),
    }
}
