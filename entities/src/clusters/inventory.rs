//! Stores the inventory, and the id by which the devices' markers name this installation.
//! `Store::inventory` reads the inventory, through a cache.

use trunkline_domain::{
    Reason, Refusal,
    id::{InstallationId, random_text},
    inventory::Inventory,
};

use super::tables::cluster;
use crate::{
    Db, Result, Tx,
    db::prelude::*,
    installation::{
        self,
        tables::installation::{Column, Entity},
    },
};

/// Turns a missing inventory into a refusal that says how to store one.
pub fn required<T>(inventory: Option<T>) -> Result<T> {
    let advice = "This installation has no inventory yet. \
                  NetInfra stores one with `trunkline inventory apply`.";
    Ok(inventory.ok_or_else(|| Refusal::new(Reason::NoInventory, advice))?)
}

/// Stores the inventory under a new revision. Adds a row for each new cluster, and deletes the
/// rows of the clusters that the inventory does not list.
pub async fn replace(tx: &Tx, inventory: &Inventory) -> Result<()> {
    let revision = random_text(16);
    let cluster_ids = texts(inventory.clusters().map(|cluster| &cluster.id));
    Entity::update_many()
        .col_expr(Column::Inventory, serde_json::to_value(inventory)?.into())
        .col_expr(Column::InventoryRevision, revision.as_str().into())
        .exec(tx)
        .await?;
    cluster::Entity::delete_many()
        .filter(cluster::Column::Id.ne_all(cluster_ids.clone()))
        .exec(tx)
        .await?;
    let values = [
        (cluster::Column::Id, expr::unnest(cluster_ids)),
        (cluster::Column::InventoryRevision, revision.into()),
    ];
    let update_revision = OnConflict::column(cluster::Column::Id)
        .update_column(cluster::Column::InventoryRevision)
        .to_owned();
    let mut upsert = expr::insert(cluster::Entity, values);
    upsert.on_conflict(update_revision);
    Sql::from_statement(&upsert).run(tx).await?;
    Ok(())
}

/// Returns the inventory file that an agent last pushed, if any has.
pub async fn last_pushed(db: &impl Db) -> Result<Option<Inventory>> {
    let document: Option<serde_json::Value> =
        installation::get(db, Column::AppliedInventory).await?;
    Ok(document.map(serde_json::from_value).transpose()?)
}

pub async fn record_pushed(tx: &Tx, file: &Inventory) -> Result<()> {
    installation::set(tx, Column::AppliedInventory, serde_json::to_value(file)?).await
}

pub async fn installation_id(db: &impl Db) -> Result<InstallationId> {
    let id: String = installation::get(db, Column::Id).await?;
    Ok(id.parse()?)
}

/// Returns the id by which the devices' markers name this installation. That is the installation's
/// own id, unless `mark_as` has set another.
pub async fn marked_as(db: &impl Db) -> Result<InstallationId> {
    let marker_id = Func::coalesce([Column::MarkedAs.into_expr(), Column::Id.into_expr()]);
    let select = Entity::find().select_only().expr(marker_id);
    let id: String = Sql::from_query(select).one(db).await?;
    Ok(id.parse()?)
}

pub async fn mark_as(tx: &Tx, id: &InstallationId) -> Result<()> {
    installation::set(tx, Column::MarkedAs, id.as_str()).await
}
