//! The last hand edits that were found on each device. A writer must hold the cluster's lock.

use std::time::Duration;

use trunkline_domain::{
    Time,
    id::{ClusterId, DeviceName},
};

use super::tables::drift_finding::{ActiveModel, Column, Entity, Model};
use crate::{Db, Result, Tx, db::prelude::*};

pub struct Finding {
    pub cluster: String,
    pub device: String,
    /// The commands that make the edits, with keys redacted. They are empty if the agent could not
    /// tell.
    pub found: String,
    /// The commands that undo the edits, with keys redacted.
    pub commands: String,
    pub found_at: Time,
    /// When the device matched its config again.
    pub ended_at: Option<Time>,
}

/// Records that a device differs from its config. For as long as the device stays different, the
/// finding keeps the time at which it was first made.
pub async fn record(
    tx: &Tx,
    cluster: &ClusterId,
    device: &DeviceName,
    found: &str,
    commands: &str,
) -> Result<()> {
    let row = ActiveModel {
        cluster_id: Set(cluster.to_string()),
        device: Set(device.to_string()),
        commands: Set(commands.to_owned()),
        found: Set(found.to_owned()),
        ended_at: Set(None),
        ..Default::default()
    };
    let found_at =
        Expr::case(Column::EndedAt.is_null(), Column::FoundAt.into_expr()).finally(expr::now());
    let reopen = OnConflict::columns([Column::ClusterId, Column::Device])
        .update_columns([Column::Found, Column::Commands, Column::EndedAt])
        .value(Column::FoundAt, found_at)
        .to_owned();
    Entity::insert(row)
        .on_conflict(reopen)
        .exec_without_returning(tx)
        .await?;
    Ok(())
}

/// Ends the cluster's open findings, except for those of these devices.
pub async fn end_all_but(
    tx: &Tx,
    cluster: &ClusterId,
    devices: impl IntoIterator<Item = &DeviceName>,
) -> Result<()> {
    Entity::update_many()
        .col_expr(Column::EndedAt, expr::now())
        .filter(Column::ClusterId.eq(cluster.as_str()))
        .filter(Column::EndedAt.is_null())
        .filter(Column::Device.ne_all(texts(devices)))
        .exec(tx)
        .await?;
    Ok(())
}

pub async fn of_cluster(db: &impl Db, cluster: &ClusterId) -> Result<Vec<Finding>> {
    find(db, Column::ClusterId.eq(cluster.as_str())).await
}

/// Returns the findings of all clusters that have ended within the last `period`.
pub async fn ended_within(db: &impl Db, period: Duration) -> Result<Vec<Finding>> {
    find(db, Column::EndedAt.is_after(expr::ago(period))).await
}

async fn find(db: &impl Db, condition: Expr) -> Result<Vec<Finding>> {
    let rows = Entity::find()
        .filter(condition)
        .order_by_asc(Column::Device)
        .all(db)
        .await?;
    let to_finding = |row: Model| Finding {
        cluster: row.cluster_id,
        device: row.device,
        found: row.found,
        commands: row.commands,
        found_at: row.found_at,
        ended_at: row.ended_at,
    };
    Ok(rows.into_iter().map(to_finding).collect())
}
