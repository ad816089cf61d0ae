//! Operations: reading, waiting for, cancelling and retrying them.

use poem_openapi::{OpenApi, param::Path};
use serde_json::{Map, Value, json};
use trunkline_domain::{
    access::Permission,
    resource::{Change, Kind},
};
use trunkline_entities::{
    Store,
    db::page::PageRequest,
    operations::{
        self, Operation as Stored,
        journal::{Ending, Entry},
    },
};
use trunkline_wire::{
    operation::{Operation, OperationList, Step, StepError, Steps},
    query::{OperationListing, Paging, Waiting},
    resource::id_field,
};
use trunkline_workflows::rollout::progress::{self, StepProgress, StepState};

use super::{View, collection::permission_for};
use crate::{
    Tag,
    http::{self, Call, Filter, Json, Reply, Result, page_request, reply_list},
};

pub struct Operations;

#[OpenApi(tag = "Tag::Operations")]
impl Operations {
    /// List operations, newest first
    #[oai(path = "/operations", method = "get", operation_id = "listOperations")]
    async fn list(&self, call: Call<OperationListing>) -> Reply<OperationList> {
        let params = &call.params;
        let (terms, page) = Filter::with_page(
            &params.filter,
            &["done", "failed", "resourceId", "createdBy"],
            &params.paging,
        )?;
        let filter = operations::Filter {
            folders: call.folders(&params.folder_id).await?,
            resource: Some(params.resource_id.as_str())
                .filter(|id| !id.is_empty())
                .or(terms.text("resourceId")),
            created_by: terms.text("createdBy"),
            done: params.done.or(terms.value("done")?),
            failed: terms.value("failed")?,
            ..Default::default()
        };
        list(&call, filter, page).await
    }

    /// Get an operation
    #[oai(
        path = "/operations/:id",
        method = "get",
        operation_id = "getOperation"
    )]
    async fn get(&self, call: Call, id: Path<String>) -> Reply<Operation> {
        show(call.store(), &call.operation(&id, Permission::View).await?)
            .await
            .map(Json)
    }

    /// Wait for an operation
    ///
    /// Returns when it is done, or as it stands at the time-out.
    #[oai(
        path = "/operations/:id/_verb/wait",
        method = "get",
        operation_id = "waitForOperation"
    )]
    async fn wait(&self, call: Call<Waiting>, id: Path<String>) -> Reply<Operation> {
        let admit = |operation: &Stored| {
            if !operation.is_done() {
                call.step_aside();
            }
            call.caller
                .require_on(Permission::View, operation.target(), "operation", &id)
        };
        let operation = call
            .engine()
            .wait(
                &http::id("operation", &id)?,
                http::timeout(&call.params)?,
                admit,
            )
            .await?;
        show(call.store(), &operation).await.map(Json)
    }

    /// Cancel an operation
    ///
    /// It rolls back and ends with code 1. Refused once its change is deployed and `await_deploy` has passed.
    /// It takes the role that could have ordered it, or netinfra.
    #[oai(
        path = "/operations/:id/_verb/cancel",
        method = "post",
        operation_id = "cancelOperation"
    )]
    async fn cancel(&self, call: Call, id: Path<String>) -> Reply<Operation> {
        cancel(&call, &id).await
    }

    /// Cancel an operation, with the method that Yandex Cloud's API has for it
    #[oai(
        path = "/operations/:id/_verb/cancel",
        method = "get",
        operation_id = "cancelOperationByGet"
    )]
    async fn cancel_by_get(&self, call: Call, id: Path<String>) -> Reply<Operation> {
        cancel(&call, &id).await
    }

    /// Try an operation again now
    ///
    /// For one that is backing off, or is held because a device refuses it.
    #[oai(
        path = "/operations/:id/_verb/retry",
        method = "post",
        operation_id = "retryOperation"
    )]
    async fn retry(&self, call: Call, id: Path<String>) -> Reply<Operation> {
        let operation = call.operation(&id, Permission::Steer).await?;
        show(
            call.store(),
            &call
                .engine()
                .retry(&operation.id, &call.caller.subject)
                .await?,
        )
        .await
        .map(Json)
    }

    /// List an operation's steps, and say what it waits for
    #[oai(
        path = "/operations/:id/steps",
        method = "get",
        operation_id = "listOperationSteps"
    )]
    async fn steps(&self, call: Call, id: Path<String>) -> Reply<Steps> {
        let operation = call.operation(&id, Permission::View).await?;
        let progress = progress::of_operation(call.engine(), &operation).await?;
        let staff = call.require(Permission::Inspect).is_ok();
        Ok(Json(Steps {
            steps: progress
                .steps
                .into_iter()
                .map(|step| show_step(step, &operation, staff))
                .collect(),
            waiting_for: progress.waiting_for.unwrap_or_default(),
            device_error: progress.device_error.filter(|_| staff).unwrap_or_default(),
            pending_devices: call.show_pending(progress.pending_devices).await?,
        }))
    }
}

impl<Params> Call<Params> {
    /// Otherwise a tenant could undo what only support may order, such as a cut in capacity.
    pub(crate) fn require_may_cancel(&self, operation: &Stored) -> Result<()> {
        if self.require(Permission::Operate).is_err() {
            self.caller.require(
                permission_for(&serde_json::from_value(operation.state.clone())?),
                operation.target(),
            )?;
        }
        Ok(())
    }

    pub(crate) async fn operation(&self, id: &str, permission: Permission) -> Result<Stored> {
        let operation = http::found(
            "operation",
            id,
            operations::get(self.db(), &http::id("operation", id)?).await?,
        )?;
        self.caller
            .require_on(permission, operation.target(), "operation", id)?;
        Ok(operation)
    }
}

impl Call<Paging> {
    /// It includes the operations from before the resource was moved to its folder.
    pub(super) async fn history(&self, kind: Kind, id: &str) -> Reply<OperationList> {
        self.load(kind, id).await?;
        list(
            self,
            operations::Filter {
                resource: Some(id),
                ..Default::default()
            },
            page_request(&self.params)?,
        )
        .await
    }
}

pub async fn show(store: &Store, operation: &Stored) -> Result<Operation> {
    let shows_resource = operation.is_done() && operation.state.get("after").is_some();
    convert(
        operation,
        &if shows_resource {
            View::new(store).await?
        } else {
            View::default()
        },
    )
}

/// Shows a rehearsed operation as if it had finished.
pub async fn show_rehearsal(
    store: &Store,
    operation: Stored,
    steps: Vec<Entry>,
) -> Result<Operation> {
    let changes = steps
        .into_iter()
        .filter_map(|step| step.output?.get("changes")?.as_array().cloned())
        .flatten()
        .collect();
    let finished = show(
        store,
        &Stored {
            next_step: None,
            ..operation
        },
    )
    .await?;
    Ok(Operation {
        id: String::new(),
        config_changes: changes,
        ..finished
    })
}

async fn cancel(call: &Call, id: &str) -> Reply<Operation> {
    let operation = call.operation(id, Permission::Steer).await?;
    call.require_may_cancel(&operation)?;
    show(
        call.store(),
        &call
            .engine()
            .cancel(&operation.id, &call.caller.subject)
            .await?,
    )
    .await
    .map(Json)
}

async fn list<Params>(
    call: &Call<Params>,
    filter: operations::Filter<'_>,
    page: PageRequest,
) -> Reply<OperationList> {
    let page = operations::list(call.db(), filter, page).await?;
    let view = View::new(call.store()).await?;
    Ok(reply_list(
        page.convert(move |operation| convert(&operation, &view))
            .await?,
        |operation| operation,
    ))
}

fn convert(operation: &Stored, view: &View) -> Result<Operation> {
    let change: Change = serde::Deserialize::deserialize(&operation.state)?;
    let kind = change.resource().kind();
    let verb = operation.verb.as_str();
    let (package, message) = match kind {
        Kind::Trunk => ("yandex.cloud.cic.v1", "TrunkConnection"),
        Kind::PrivateConnection => ("yandex.cloud.cic.v1", "PrivateConnection"),
        Kind::PublicConnection => ("yandex.cloud.cic.v1", "PublicConnection"),
        Kind::RoutingInstance => ("yandex.cloud.cloudrouter.v1", "RoutingInstance"),
        Kind::Network => ("yandex.cloud.vpc.v1", "Network"),
        Kind::Subnet => ("yandex.cloud.vpc.v1", "Subnet"),
        Kind::Ticket => ("yandex.cloud.cic.v1", "TrunkConnectionTicket"),
        Kind::Maintenance => ("trunkline.v1", "Maintenance"),
    };
    let static_routes = verb.ends_with("StaticRoute");
    // Their classes parse only the types that their own API has. Any other order takes one that holds the same id.
    let metadata = match (kind, verb) {
        _ if static_routes => format!("{package}.{verb}Metadata"),
        (Kind::PublicConnection, _) => format!("{package}.Move{message}Metadata"),
        (Kind::Ticket, "Reject") => format!("{package}.Revoke{message}Metadata"),
        (Kind::Trunk, "Create") => format!("{package}.Update{message}Metadata"),
        (Kind::Subnet, "Relocate") | (_, "Create" | "Delete" | "Move" | "Revoke") => {
            format!("{package}.{verb}{message}Metadata")
        }
        _ => format!("{package}.Update{message}Metadata"),
    };
    let response = match change.after().filter(|_| !static_routes) {
        _ if !operation.is_done() || operation.error.is_some() => Map::new(),
        Some(after) => any(&format!("{package}.{message}"), view.show_any(after)?),
        None => any("google.protobuf.Empty", Value::Null),
    };
    Ok(Operation {
        id: operation.id.to_string(),
        description: describe(operation, &change),
        created_at: Some(operation.created_at),
        created_by: operation.created_by.to_string(),
        modified_at: Some(operation.modified_at),
        done: operation.is_done(),
        metadata: any(&metadata, json!({id_field(kind): operation.resource_id})),
        response,
        error: operation.error.as_ref().map(Into::into),
        config_changes: Vec::new(),
    })
}

/// "Create trunk", or "Upsert prefixes of routing instance".
pub fn describe(operation: &Stored, change: &Change) -> String {
    let kind = if change.approves().is_some() {
        Kind::Ticket
    } else {
        change.resource().kind()
    };
    let spaced = |(i, c): (usize, char)| {
        if i > 0 && c.is_ascii_uppercase() {
            format!(" {}", c.to_ascii_lowercase())
        } else {
            c.into()
        }
    };
    let words: String = operation.verb.char_indices().map(spaced).collect();
    let words = words.replace(" lag ", " LAG ").replace(" cidr ", " CIDR ");
    format!(
        "{words} {}{}",
        if words.contains(' ') { "of " } else { "" },
        kind.noun()
    )
}

/// A `google.protobuf.Any`.
fn any(type_name: &str, fields: Value) -> Map<String, Value> {
    let mut any = if let Value::Object(fields) = fields {
        fields
    } else {
        Map::new()
    };
    any.insert(
        "@type".to_owned(),
        format!("type.googleapis.com/{type_name}").into(),
    );
    any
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
