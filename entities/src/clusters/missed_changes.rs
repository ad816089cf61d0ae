//! The changes that a device lacks because deploys skip it.

use serde_json::{Value, json};
use trunkline_domain::id::{DeviceName, OperationId, ResourceId};

use super::tables::missed_change::{Column, Entity, Model};
use crate::{Db, Result, Tx, db::prelude::*};

#[derive(Clone, Debug)]
pub struct MissedChange {
    pub device: DeviceName,
    pub operation: OperationId,
    /// The trunk, connection or maintenance whose config on the device is stale, if any is.
    pub resource: Option<ResourceId>,
    /// Whether the operation waits for the device.
    pub awaited: bool,
}

pub async fn of_operations(
    db: &impl Db,
    ids: impl IntoIterator<Item = &OperationId>,
) -> Result<Vec<MissedChange>> {
    read(db, Column::OperationId.eq_any(texts(ids))).await
}

pub async fn of_resources(
    db: &impl Db,
    ids: impl IntoIterator<Item = &ResourceId>,
) -> Result<Vec<MissedChange>> {
    read(db, Column::ResourceId.eq_any(texts(ids))).await
}

/// The caller must have locked the devices' clusters, so that no device catches up meanwhile.
pub async fn record(tx: &Tx, missed: &[MissedChange]) -> Result<()> {
    let to_row = |change: &MissedChange| {
        json!({
            "device": change.device,
            "operation_id": change.operation,
            "resource_id": change.resource.as_ref().map_or("", ResourceId::as_str),
            "awaited": change.awaited,
        })
    };
    let rows: Value = missed.iter().map(to_row).collect();
    let insert = "
        INSERT INTO missed_changes
        SELECT * FROM jsonb_populate_recordset(NULL::missed_changes, $1) ON CONFLICT DO NOTHING";
    sql!(insert, rows).run(tx).await?;
    Ok(())
}

pub async fn forget_operation(tx: &Tx, operation: &OperationId) -> Result<()> {
    Entity::delete_many()
        .filter(Column::OperationId.eq(operation.as_str()))
        .exec(tx)
        .await?;
    Ok(())
}

/// Forgets what a device missed, because the device has caught up or is gone.
///
/// An operation that waited for this device may need no other device, so all its rows are deleted.
/// That makes the operation due, and it then works out afresh which devices it waits for.
pub async fn forget_device(tx: &Tx, device: &DeviceName) -> Result<()> {
    let on_device = Column::Device.eq(device.as_str());
    let waiting_operations = Entity::find()
        .select_only()
        .column(Column::OperationId)
        .filter(on_device.clone())
        .filter(Column::Awaited.into_expr());
    let of_waiting_operation = Column::OperationId.in_subquery(waiting_operations.into_query());
    Entity::delete_many()
        .filter(on_device.or(of_waiting_operation))
        .exec(tx)
        .await?;
    Ok(())
}

async fn read(db: &impl Db, condition: Expr) -> Result<Vec<MissedChange>> {
    let to_change = |row: Model| {
        let resource = Some(row.resource_id).filter(|id| !id.is_empty());
        Ok(MissedChange {
            device: row.device.parse()?,
            operation: row.operation_id.parse()?,
            resource: resource.map(|id| id.parse()).transpose()?,
            awaited: row.awaited,
        })
    };
    let rows = Entity::find()
        .filter(condition)
        .order_by_asc(Column::Device)
        .all(db)
        .await?;
    rows.into_iter().map(to_change).collect()
}
