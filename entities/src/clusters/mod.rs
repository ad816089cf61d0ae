//! Reads, locks and saves each cluster's row.
//!
//! Whoever changes a cluster's config queue or its pools must lock that row first.

pub mod comparisons;
pub mod contents;
pub mod drift;
pub mod inventory;
pub mod missed_changes;
pub mod renames;
mod state;
pub(crate) mod tables;
pub mod versions;

use std::time::Duration;

use sea_orm::QueryResult;
use serde::{Deserialize, Serialize};
use trunkline_domain::{
    id::{AgentId, ClusterId, OperationId},
    marker::Epoch,
    queue::{Attempt, Queue, Search},
};

pub use self::state::{Absence, ClusterState, DeployFailure, Mirror, Notes};
use self::tables::{
    cluster::{Column, Entity, Model},
    config_version,
};
use crate::{Db, Result, Tx, Writes, db::prelude::*};

pub async fn get(db: &impl Db, id: &ClusterId) -> Result<Option<ClusterState>> {
    let select = built_once!(with_time(by_id()), id.as_str());
    Ok(run(db, select).await?.pop())
}

pub async fn all(db: &impl Db) -> Result<Vec<ClusterState>> {
    read(db, in_id_order()).await
}

/// Returns the clusters on which an operation has published a version.
pub async fn of_operation(db: &impl Db, operation: &OperationId) -> Result<Vec<ClusterState>> {
    let ids = config_version::Entity::find()
        .select_only()
        .column(config_version::Column::ClusterId)
        .filter(config_version::Column::OperationId.eq(operation.as_str()));
    read(
        db,
        in_id_order().filter(Column::Id.in_subquery(ids.into_query())),
    )
    .await
}

pub async fn lock(tx: &Tx, id: &ClusterId) -> Result<Option<ClusterState>> {
    let select = built_once!(with_time(by_id().lock(LockType::NoKeyUpdate)), id.as_str());
    Ok(run(tx, select).await?.pop())
}

pub async fn lock_many(
    tx: &Tx,
    ids: impl IntoIterator<Item = &ClusterId>,
) -> Result<Vec<ClusterState>> {
    let select = in_id_order()
        .filter(Column::Id.is_one_of(texts(ids)))
        .lock(LockType::NoKeyUpdate);
    read(tx, select).await
}

pub async fn lock_all(tx: &Tx) -> Result<Vec<ClusterState>> {
    read(tx, in_id_order().lock_exclusive()).await
}

/// Extends the agent's lease. Returns `None` unless the agent holds the lease of that epoch.
/// An expired lease is extended too, if no other agent has taken it.
pub async fn renew(
    db: &impl Db,
    id: &ClusterId,
    agent: &AgentId,
    epoch: Epoch,
    lease: Duration,
) -> Result<Option<ClusterState>> {
    let expires_at = Expr::cust_with_values(
        "clock_timestamp() + make_interval(secs => $1)",
        [lease.as_secs_f64()],
    );
    let mut update = Entity::update_many()
        .col_expr(Column::LeaseExpiresAt, expires_at)
        .col_expr(Column::LastContactAt, expr::clock_timestamp())
        .filter(Column::Id.eq(id.as_str()))
        .filter(Column::LeaseHolder.eq(agent.as_str()))
        .filter(Column::Epoch.eq(epoch))
        .into_query();
    update.returning(Query::returning().expr(Expr::cust("*, clock_timestamp() AS now")));
    db.query_one(&update)
        .await?
        .as_ref()
        .map(parse_row)
        .transpose()
}

/// Stores the state of a cluster that the caller has locked. It leaves `last_new` alone, which
/// moves only when a version is published.
pub async fn save(tx: &Tx, cluster: &ClusterState) -> Result<()> {
    deferred_save(cluster)?.run(tx).await
}

/// Like `save`, but returns the write, so that the caller can send it with another statement.
pub fn deferred_save(cluster: &ClusterState) -> Result<Writes> {
    let notes = NotesColumn {
        search: cluster.queue.search,
        attempt: cluster.queue.attempt.clone(),
        notes: cluster.notes.clone(),
    };
    let lease = cluster.lease.as_ref();
    let update = built_once!(
        Entity::update_many()
            .filter(Column::Id.eq_parameter(1))
            .col_expr(Column::Dirty, expr::parameter(2))
            .col_expr(Column::Deployed, expr::parameter(3))
            .col_expr(Column::ToRollBack, expr::parameter(4))
            .col_expr(Column::Paused, expr::parameter(5))
            .col_expr(Column::Epoch, expr::parameter(6))
            .col_expr(Column::LeaseHolder, expr::parameter(7))
            .col_expr(Column::LeaseExpiresAt, expr::parameter(8))
            .col_expr(Column::LastContactAt, expr::parameter(9))
            .col_expr(Column::Notes, expr::parameter(10)),
        cluster.id.as_str(),
        cluster.queue.dirty,
        cluster.queue.deployed,
        cluster.to_roll_back,
        cluster.paused,
        cluster.epoch,
        lease.map(|(holder, _)| holder.to_string()),
        lease.map(|(_, expires_at)| *expires_at),
        cluster.last_contact_at,
        serde_json::to_value(notes)?,
    );
    Ok(update.into_writes())
}

/// The JSON in the `notes` column, which also holds the parts of the queue that have no column.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct NotesColumn {
    search: Option<Search>,
    attempt: Option<Attempt>,
    #[serde(flatten)]
    notes: Notes,
}

fn in_id_order() -> Select<Entity> {
    Entity::find().order_by_asc(Column::Id)
}

fn by_id() -> Select<Entity> {
    Entity::find().filter(Column::Id.eq_parameter(1))
}

fn with_time(select: Select<Entity>) -> Select<Entity> {
    select.expr_as(expr::clock_timestamp(), "now")
}

async fn read(db: &impl Db, select: Select<Entity>) -> Result<Vec<ClusterState>> {
    run(db, Sql::from_query(with_time(select))).await
}

async fn run(db: &impl Db, select: Sql) -> Result<Vec<ClusterState>> {
    let rows = db.query_all_raw(select.0).await?;
    rows.iter().map(parse_row).collect()
}

/// Parses a cluster's row that has the database's time in an extra column named `now`.
fn parse_row(result: &QueryResult) -> Result<ClusterState> {
    let row = Model::from_query_result(result, "")?;
    let NotesColumn {
        search,
        attempt,
        notes,
    } = serde_json::from_value(row.notes)?;
    let lease_holder = row.lease_holder.map(|holder| holder.parse()).transpose()?;
    Ok(ClusterState {
        id: row.id.parse()?,
        inventory_revision: row.inventory_revision,
        queue: Queue {
            last_new: row.last_new,
            dirty: row.dirty,
            deployed: row.deployed,
            search,
            attempt,
        },
        to_roll_back: row.to_roll_back,
        paused: row.paused,
        epoch: row.epoch,
        lease: lease_holder.zip(row.lease_expires_at),
        last_contact_at: row.last_contact_at,
        notes,
        now: result.try_get("", "now")?,
    })
}
