//! The changes that a device lacks because deploys skip it.

use trunkline_domain::id::{DeviceName, OperationId, ResourceId};

use crate::{
    Db, Result, Tx,
    db::sql::{Sql, sql, texts},
};

#[derive(Clone, Debug)]
pub struct Missed {
    pub device: DeviceName,
    pub operation: OperationId,
    /// The trunk, connection or maintenance whose config on the device is stale, if any is.
    pub resource: Option<ResourceId>,
    /// Whether the operation waits for the device.
    pub awaited: bool,
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT device, operation_id, resource_id, awaited FROM missed_changes ",
            $rest,
            " ORDER BY device"
        )
    };
}

pub async fn of_operations(
    db: &impl Db,
    ids: impl IntoIterator<Item = &OperationId>,
) -> Result<Vec<Missed>> {
    read(
        db,
        sql!(select!("WHERE operation_id = ANY($1)"), texts(ids)),
    )
    .await
}

pub async fn of_resources(
    db: &impl Db,
    ids: impl IntoIterator<Item = &ResourceId>,
) -> Result<Vec<Missed>> {
    read(db, sql!(select!("WHERE resource_id = ANY($1)"), texts(ids))).await
}

/// The caller has locked the devices' clusters, so none of them catches up meanwhile.
pub async fn record(tx: &Tx, missed: &[Missed]) -> Result<()> {
    let row = |it: &Missed| {
        let resource = it.resource.as_ref().map_or("", ResourceId::as_str);
        serde_json::json!({"device": it.device, "operation_id": it.operation, "resource_id": resource, "awaited": it.awaited})
    };
    let insert = "INSERT INTO missed_changes SELECT * FROM jsonb_populate_recordset(NULL::missed_changes, $1) ON CONFLICT DO NOTHING";
    sql!(
        insert,
        missed.iter().map(row).collect::<serde_json::Value>()
    )
    .run(tx)
    .await
    .map(drop)
}

pub async fn forget_operation(tx: &Tx, operation: &OperationId) -> Result<()> {
    sql!(
        "DELETE FROM missed_changes WHERE operation_id = $1",
        operation.as_str()
    )
    .run(tx)
    .await
    .map(drop)
}

/// For a device that has caught up or is gone. An operation that waited for it may need no other, so it loses all its rows.
/// That makes it due, and it looks again.
pub async fn forget_device(tx: &Tx, device: &DeviceName) -> Result<()> {
    let delete = "DELETE FROM missed_changes
                  WHERE device = $1 OR operation_id IN (SELECT operation_id FROM missed_changes WHERE device = $1 AND awaited)";
    sql!(delete, device.as_str()).run(tx).await.map(drop)
}

async fn read(db: &impl Db, select: Sql) -> Result<Vec<Missed>> {
    let missed = |(device, operation, resource, awaited): (String, String, String, bool)| {
        let resource = (!resource.is_empty())
            .then(|| resource.parse())
            .transpose()?;
        Ok(Missed {
            device: device.parse()?,
            operation: operation.parse()?,
            resource,
            awaited,
        })
    };
    select.all(db).await?.into_iter().map(missed).collect()
}
