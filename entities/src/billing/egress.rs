//! Meters the bytes that the cloud sends to tenants. A counter's position and its bytes commit together.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_domain::{
    Time,
    billing::{EgressCounter, EgressMeter},
    id::{DeviceName, ResourceId},
};

use super::tables::egress_counter::{Column, Entity};
use crate::{Db, Result, Store, db::prelude::*, resources::tables::resource};

/// Takes in one device's counters. The bytes are booked on the day of their reading, so a gap in the
/// readings never changes a month that is complete.
pub async fn meter(
    store: &Store,
    device: &DeviceName,
    read_at: Time,
    counters: &BTreeMap<ResourceId, EgressCounter>,
) -> Result<()> {
    if counters.is_empty() {
        return Ok(());
    }
    let lock = "
        INSERT INTO egress_counters AS old SELECT id, $2 FROM unnest($1::text[]) id ORDER BY id
        ON CONFLICT (connection_id) DO UPDATE SET meter = old.meter RETURNING connection_id, meter";
    let tx = store.begin().await?;
    let stored: Vec<(String, Value)> =
        sql!(lock, texts(counters.keys()), json!(EgressMeter::default()))
            .all(&tx)
            .await?;
    let mut rows = Vec::new();
    for (id, meter) in stored {
        let mut meter: EgressMeter = serde_json::from_value(meter)?;
        let since = meter.read_at;
        let bytes = meter.advance(
            device.as_str(),
            &counters[&id.parse::<ResourceId>()?],
            read_at,
        );
        rows.push(json!({"id": id, "meter": meter, "since": since, "bytes": bytes}));
    }
    // A connection's open span says who pays for it. Bytes from before the activation are not billed.
    let book = "
        WITH read AS (SELECT * FROM jsonb_to_recordset($1) AS r (id text, meter jsonb, since timestamptz, bytes bigint)),
        advanced AS (UPDATE egress_counters c SET meter = read.meter FROM read WHERE connection_id = id)
        INSERT INTO egress_days AS old (organization_id, day, folder_id, resource_id, trunk_id, sku, bytes)
        SELECT organization_id, date_trunc('day', now(), 'UTC'), folder_id, id, trunk_id,
               replace(sku, 'connection.', 'egress.'), bytes
        FROM read JOIN spans ON resource_id = id AND ended_at IS NULL AND starts_with(sku, 'connection.')
                  JOIN activations USING (trunk_id)
        WHERE bytes > 0 AND activated_at <= since
        ON CONFLICT (organization_id, day, folder_id, resource_id, trunk_id) DO UPDATE SET bytes = old.bytes + excluded.bytes";
    sql!(book, Value::from(rows)).run(&tx).await?;
    Ok(tx.commit().await?)
}

/// Deletes the counters of deleted connections.
pub async fn expire(db: &impl Db) -> Result<()> {
    let connection =
        resource::Entity::find().filter(resource::Column::Id.eq_column(Column::ConnectionId));
    Entity::delete_many()
        .filter(Expr::not_exists(connection.into_query()))
        .exec(db)
        .await?;
    Ok(())
}
