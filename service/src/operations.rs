//! Operations: reading, waiting for, cancelling and retrying them.

use trunkline_domain::{access::Permission, resource::Kind};
use trunkline_entities::{
    db::page::PageRequest,
    operations::{self, Operation as Stored, journal::Ending},
};
use trunkline_wire::{
    operation::{Operation, OperationList, Step, StepError, Steps},
    query::{OperationListing, Paging, Waiting},
};
use trunkline_workflows::rollout::progress::{self, StepProgress, StepState};

use crate::{
    Context, Result,
    messages::{
        any_kind::permission_for,
        collection::View,
        operations::{convert, show},
    },
    paging::{Filter, list_of, page_request},
    pending_devices,
    request::{parse_id, timeout},
    visible,
};

/// List operations, newest first.
pub async fn list(context: &Context, params: &OperationListing) -> Result<OperationList> {
    let (terms, page) = Filter::with_page(
        &params.filter,
        &["done", "failed", "resourceId", "createdBy"],
        &params.paging,
    )?;
    let filter = operations::Filter {
        folders: visible::folders(context, &params.folder_id).await?,
        resource: Some(params.resource_id.as_str())
            .filter(|id| !id.is_empty())
            .or(terms.text("resourceId")),
        created_by: terms.text("createdBy"),
        done: params.done.or(terms.value("done")?),
        failed: terms.value("failed")?,
        ..Default::default()
    };
    page_of_operations(context, filter, page).await
}

/// Get an operation.
pub async fn get(context: &Context, id: &str) -> Result<Operation> {
    show(
        context.store(),
        &visible::operation(context, id, Permission::View).await?,
    )
    .await
}

/// Wait for an operation.
///
/// Returns when it is done, or as it stands at the time-out.
pub async fn wait(context: &Context, params: &Waiting, id: &str) -> Result<Operation> {
    let admit = |operation: &Stored| {
        if !operation.is_done() {
            context.release_turn();
        }
        context
            .caller
            .require_on(Permission::View, operation.target(), "operation", id)
    };
    let operation = context
        .engine()
        .wait(&parse_id("operation", id)?, timeout(params)?, admit)
        .await?;
    show(context.store(), &operation).await
}

/// Try an operation again now.
///
/// For one that is backing off, or is held because a device refuses it.
pub async fn retry(context: &Context, id: &str) -> Result<Operation> {
    let operation = visible::operation(context, id, Permission::Steer).await?;
    show(
        context.store(),
        &context
            .engine()
            .retry(&operation.id, &context.caller.subject)
            .await?,
    )
    .await
}

/// List an operation's steps, and say what it waits for.
pub async fn steps(context: &Context, id: &str) -> Result<Steps> {
    let operation = visible::operation(context, id, Permission::View).await?;
    let progress = progress::of_operation(context.engine(), &operation).await?;
    let staff = context.require(Permission::Inspect).is_ok();
    Ok(Steps {
        steps: progress
            .steps
            .into_iter()
            .map(|step| show_step(step, &operation, staff))
            .collect(),
        waiting_for: progress.waiting_for.unwrap_or_default(),
        device_error: progress.device_error.filter(|_| staff).unwrap_or_default(),
        pending_devices: pending_devices::show_pending(context, progress.pending_devices).await?,
    })
}

/// Otherwise a tenant could undo what only support may order, such as a cut in capacity.
pub(crate) fn require_may_cancel(context: &Context, operation: &Stored) -> Result<()> {
    if context.require(Permission::Operate).is_err() {
        context.caller.require(
            permission_for(&serde_json::from_value(operation.state.clone())?),
            operation.target(),
        )?;
    }
    Ok(())
}

/// It includes the operations from before the resource was moved to its folder.
pub async fn history(
    context: &Context,
    params: &Paging,
    kind: Kind,
    id: &str,
) -> Result<OperationList> {
    visible::resource(context, kind, id).await?;
    page_of_operations(
        context,
        operations::Filter {
            resource: Some(id),
            ..Default::default()
        },
        page_request(params)?,
    )
    .await
}

pub async fn cancel(context: &Context, id: &str) -> Result<Operation> {
    let operation = visible::operation(context, id, Permission::Steer).await?;
    require_may_cancel(context, &operation)?;
    show(
        context.store(),
        &context
            .engine()
            .cancel(&operation.id, &context.caller.subject)
            .await?,
    )
    .await
}

async fn page_of_operations(
    context: &Context,
    filter: operations::Filter<'_>,
    page: PageRequest,
) -> Result<OperationList> {
    let page = operations::list(context.db(), filter, page).await?;
    let view = View::new(context.store()).await?;
    Ok(list_of(
        page.convert(move |operation| convert(&operation, &view))
            .await?,
        |operation| operation,
    ))
}

fn show_step(step: StepProgress, operation: &Stored, staff: bool) -> Step {
    let state = match step.state {
        StepState::Pending => "PENDING",
        StepState::Running => "RUNNING",
        StepState::Retrying => "RETRYING",
        StepState::Waiting => "WAITING",
        StepState::Held => "HELD",
        StepState::Ended(Ending::Done) => "DONE",
        StepState::Ended(Ending::Failed) => "FAILED",
        StepState::Ended(Ending::Cancelled) => "CANCELLED",
    };
    // The database's own words may quote any row.
    let tellable = |message: &str| {
        staff
            || operation
                .error
                .as_ref()
                .is_some_and(|error| error.message.starts_with(message))
    };
    let errors = step.failures.into_iter().map(|failure| StepError {
        message: if tellable(&failure.message) {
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
