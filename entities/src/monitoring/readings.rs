//! What monapp last read of each link, and which monapp speaks for each device. All of it may be lost.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};
use trunkline_domain::{
    Time,
    id::{AgentId, DeviceName, ResourceId},
    telemetry::{LinkState, Traffic},
};

use crate::{
    Db, Result,
    db::sql::{sql, texts},
};

/// How many of a link's last rates are kept.
const POINTS: i32 = 60;

pub struct Stored {
    pub state: LinkState,
    pub read_at: Time,
    /// Whether it is young enough to be believed.
    pub fresh: bool,
    /// Oldest first.
    pub traffic: Vec<(Time, Traffic)>,
}

/// Takes or renews the right to speak for a device. False while another monapp has it.
pub async fn lease(
    db: &impl Db,
    device: &DeviceName,
    monapp: &AgentId,
    duration: Duration,
) -> Result<bool> {
    let upsert =
        "INSERT INTO reader_leases AS old VALUES ($1, $2, now() + make_interval(secs => $3))
                  ON CONFLICT (device) DO UPDATE SET holder = $2, expires_at = excluded.expires_at
                  WHERE old.holder = $2 OR old.expires_at <= now()";
    Ok(sql!(
        upsert,
        device.as_str(),
        monapp.as_str(),
        duration.as_secs_f64()
    )
    .run(db)
    .await?
        == 1)
}

/// Whether a monapp speaks for the device.
pub async fn is_read(db: &impl Db, device: &DeviceName) -> Result<bool> {
    sql!(
        "SELECT EXISTS (SELECT FROM reader_leases WHERE device = $1 AND expires_at > now())",
        device.as_str()
    )
    .one(db)
    .await
}

/// Stores readings, to be believed for as long as the lease lasts. Without the lease it does nothing.
pub async fn store(
    db: &impl Db,
    device: &DeviceName,
    monapp: &AgentId,
    read_at: Time,
    links: impl Iterator<Item = (ResourceId, LinkState, Option<Traffic>)>,
) -> Result<()> {
    let row = |(id, state, traffic): (_, _, Option<Traffic>)| {
        let rates = |traffic: Traffic| {
            [
                traffic.to_cloud_bits_per_second,
                traffic.from_cloud_bits_per_second,
            ]
        };
        let point = traffic
            .map(rates)
            .map(|[to, from]| vec![read_at.timestamp_millis() as f64, to, from]);
        json!({"id": id, "state": state, "point": point.unwrap_or_default()})
    };
    // A report that is sent again has the same time, and so adds no second point. While a session is down, what its tenant
    // last announced is kept, since that is what another path must carry.
    let upsert = "INSERT INTO readings AS old
        SELECT DISTINCT ON (id) id, $3, expires_at, state, point
        FROM reader_leases, jsonb_to_recordset($4) AS r (id text, state jsonb, point float8[])
        WHERE device = $1 AND holder = $2 AND expires_at > now() ORDER BY id
        ON CONFLICT (resource_id) DO UPDATE SET read_at = $3, valid_until = excluded.valid_until,
            state = CASE WHEN old.state ? 'received' AND excluded.state #>> '{session,state}' <> 'Established'
                         THEN excluded.state || jsonb_build_object('received', old.state->'received') ELSE excluded.state END,
            traffic = old.traffic[greatest(1, cardinality(old.traffic) + cardinality(excluded.traffic) - 3 * $5 + 1):] || excluded.traffic
        WHERE old.read_at <> $3";
    let rows: Value = links.map(row).collect();
    sql!(
        upsert,
        device.as_str(),
        monapp.as_str(),
        read_at,
        rows,
        POINTS
    )
    .run(db)
    .await
    .map(drop)
}

pub async fn get(db: &impl Db, resource: &ResourceId) -> Result<Option<Stored>> {
    let select =
        "SELECT state, read_at, valid_until > now(), traffic FROM readings WHERE resource_id = $1";
    let stored = |(state, read_at, fresh, numbers): (Value, _, _, Vec<f64>)| {
        let point = |&[time, to_cloud_bits_per_second, from_cloud_bits_per_second]: &[f64; 3]| {
            Some((
                Time::from_timestamp_millis(time as i64)?,
                Traffic {
                    to_cloud_bits_per_second,
                    from_cloud_bits_per_second,
                },
            ))
        };
        let traffic = numbers.as_chunks().0.iter().filter_map(point).collect();
        Ok(Stored {
            state: serde_json::from_value(state)?,
            read_at,
            fresh,
            traffic,
        })
    };
    sql!(select, resource.as_str())
        .optional(db)
        .await?
        .map(stored)
        .transpose()
}

/// The states of those that have a recent reading.
pub async fn recent(
    db: &impl Db,
    ids: impl IntoIterator<Item = &ResourceId>,
) -> Result<BTreeMap<ResourceId, LinkState>> {
    let select = "SELECT resource_id, state FROM readings WHERE resource_id = ANY($1) AND valid_until > now()";
    let entry = |(id, state): (String, Value)| Ok((id.parse()?, serde_json::from_value(state)?));
    sql!(select, texts(ids))
        .all(db)
        .await?
        .into_iter()
        .map(entry)
        .collect()
}

/// Drops what is left of deleted resources and removed devices.
pub async fn expire(db: &impl Db) -> Result<()> {
    let delete = "WITH leases AS (DELETE FROM reader_leases WHERE expires_at < now() - interval '1 day')
                  DELETE FROM readings WHERE valid_until < now() AND NOT EXISTS (SELECT FROM resources WHERE id = resource_id)";
    sql!(delete).run(db).await.map(drop)
}
