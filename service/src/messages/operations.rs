//! Converts a stored operation to its message.

use serde_json::{Map, Value, json};
use trunkline_domain::resource::{Change, Kind};
use trunkline_entities::{
    Store,
    operations::{Operation as Stored, journal::Entry},
};
use trunkline_wire::{
    any,
    operation::Operation,
    resource::{id_field, protobuf_name},
};

use crate::{
    Result,
    messages::{any_kind::show_any, collection::View, maintenances},
};

pub async fn show(store: &Store, operation: &Stored) -> Result<Operation> {
    // Only a finished operation's response shows a resource, so only that needs the inventory.
    let shows_resource = operation.is_done() && operation.state.get("after").is_some();
    let view = if shows_resource {
        View::new(store).await?
    } else {
        View::default()
    };
    let mut message = show_with(operation, &view)?;
    if !message.response.is_empty()
        && Kind::of_id(operation.resource_id.as_str()) == Some(Kind::Maintenance)
    {
        add_overlaps(store, operation, &mut message.response).await?;
    }
    Ok(message)
}

/// Whoever plans a maintenance learns from the reply whether it overlaps another.
async fn add_overlaps(
    store: &Store,
    operation: &Stored,
    response: &mut Map<String, Value>,
) -> Result<()> {
    let change: Change = serde::Deserialize::deserialize(&operation.state)?;
    if let Some(maintenance) = change.after() {
        let overlaps = maintenances::overlaps(store, maintenance).await?;
        if !overlaps.is_empty() {
            response.insert("overlaps".to_owned(), json!(overlaps));
        }
    }
    Ok(())
}

/// Shows the operation of a dry run as if it had finished, with the config changes that it would
/// make.
pub async fn show_dry_run(
    store: &Store,
    operation: Stored,
    steps: Vec<Entry>,
) -> Result<Operation> {
    let changes = steps
        .into_iter()
        .filter_map(|step| step.output?.get("changes")?.as_array().cloned())
        .flatten()
        .collect();
    let operation = Stored {
        next_step: None,
        ..operation
    };
    let finished = show(store, &operation).await?;
    Ok(Operation {
        id: String::new(),
        config_changes: changes,
        ..finished
    })
}

/// Converts an operation with a view that the caller has, so that a list reads the inventory once.
pub fn show_with(operation: &Stored, view: &View) -> Result<Operation> {
    let change: Change = serde::Deserialize::deserialize(&operation.state)?;
    let kind = change.resource().kind();
    let verb = operation.verb.as_str();
    let (package, message) = protobuf_name(kind);
    let static_routes = verb.ends_with("StaticRoute");
    // Yandex Cloud's SDKs parse only the metadata types that their own API has. An order that their
    // API lacks borrows a type that holds the same id.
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
        Some(after) => any::pack(&format!("{package}.{message}"), show_any(view, after)?),
        None => any::pack(any::EMPTY, Value::Null),
    };
    Ok(Operation {
        id: operation.id.to_string(),
        description: describe(operation, &change),
        created_at: Some(operation.created_at),
        created_by: operation.created_by.to_string(),
        modified_at: Some(operation.modified_at),
        done: operation.is_done(),
        metadata: any::pack(&metadata, json!({id_field(kind): operation.resource_id})),
        response,
        error: operation.error.as_ref().map(Into::into),
        config_changes: Vec::new(),
        cost: None,
    })
}

/// Returns an operation's title, such as "Create trunk" or "Upsert prefixes of routing instance".
pub fn describe(operation: &Stored, change: &Change) -> String {
    let kind = if change.approved_ticket().is_some() {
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
