//! Applies an edit to the inventory, and reports what it changed.

use trunkline_domain::{
    access::Permission,
    inventory::{Difference, Inventory},
};
use trunkline_entities::clusters::inventory::required;
use trunkline_wire::inventory::{
    InventoryChange, InventoryEdit, InventoryEditQuery, InventoryOutage,
};
use trunkline_workflows::rollout::inventory_edit::{EditOptions, EditResult, Outage};

use crate::{Context, Result, document::Document, etag};

/// Applies a request that names exactly what it changes, and so cannot remove anything by accident.
pub async fn edit(
    context: &Context,
    params: &InventoryEditQuery,
    edit: impl FnOnce(&mut Inventory) -> Result<()> + Send,
) -> Result<InventoryEdit> {
    edit_stored(context, params, true, edit).await
}

/// Applies a request whose body replaces a part, and so removes whatever the body leaves out. `put`
/// returns the part's path, by which a fault is traced to its line in the body.
pub async fn replace<T: Send>(
    context: &Context,
    params: &InventoryEditQuery,
    file: Document<T>,
    put: impl FnOnce(&mut Inventory, T) -> Result<String> + Send,
) -> Result<InventoryEdit> {
    let Document { content, source } = file;
    let mut path = String::new();
    let edited = edit_stored(context, params, source.is_whole(), |inventory| {
        path = put(inventory, content)?;
        Ok(())
    });
    match edited.await {
        Err(error) => Err(source.with_places(error, path).await),
        edited => edited,
    }
}

async fn edit_stored(
    context: &Context,
    params: &InventoryEditQuery,
    body_is_whole: bool,
    edit: impl FnOnce(&mut Inventory) -> Result<()> + Send,
) -> Result<InventoryEdit> {
    apply(context, params, body_is_whole, |current| {
        let mut inventory = required(current)?.clone();
        edit(&mut inventory).map_err(|error| error.0)?;
        Ok(inventory)
    })
    .await
}

/// Requires `Operate`, and stores or previews the inventory that `edit` makes from the current one.
/// A body that may have been cut off removes nothing, unless the caller accepts that.
pub async fn apply(
    context: &Context,
    params: &InventoryEditQuery,
    body_is_whole: bool,
    edit: impl FnOnce(Option<&Inventory>) -> trunkline_entities::Result<Inventory> + Send,
) -> Result<InventoryEdit> {
    context.require(Permission::Operate)?;
    let InventoryEditQuery {
        validate_only,
        accept_outage,
        accept_removal,
    } = *params;
    let refuse_removal = !(body_is_whole || accept_removal || accept_outage);
    let options = EditOptions {
        by: &context.caller.subject,
        validate_only,
        accept_outage,
        refuse_removal,
    };
    let edit_if_unchanged = |current: Option<&Inventory>| {
        etag::require_unchanged(context, "inventory", &current).map_err(|error| error.0)?;
        edit(current)
    };
    let editor = &context.rollout().inventory;
    let edited = editor.edit(options, edit_if_unchanged).await?;
    Ok(show_edit(edited))
}

pub fn show_edit(edited: EditResult) -> InventoryEdit {
    let EditResult {
        differences,
        removed,
        outages,
        republished,
    } = edited;
    let change = |difference: Difference| InventoryChange {
        path: difference.path,
        before: difference.before,
        after: difference.after,
    };
    let outage = |outage: Outage| InventoryOutage {
        connection_id: outage.connection.id.to_string(),
        name: outage.connection.name.to_string(),
        folder_name: outage.folder_name,
        cause: outage.cause,
    };
    InventoryEdit {
        changes: differences.into_iter().map(change).collect(),
        republished_clusters: republished.iter().map(ToString::to_string).collect(),
        removed,
        outages: outages.into_iter().map(outage).collect(),
    }
}
