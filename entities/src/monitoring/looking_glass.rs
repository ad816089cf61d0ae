//! Requests for a connection's routes, on their way to monapp and back. All of it may be lost.

use serde_json::Value;
use trunkline_domain::{
    Time,
    id::{AgentId, DeviceName},
    looking_glass::LookingGlass,
    telemetry::Watched,
};

use crate::{Db, Result, db::sql::sql};

/// Asks, unless the same is being read or was read within 5 s. So a router is not kept busy however many ask.
pub async fn ask(db: &impl Db, device: &DeviceName, watched: &Watched) -> Result<()> {
    let upsert = "INSERT INTO looks AS old (resource_id, device, watched) VALUES ($1, $2, $3)
        ON CONFLICT (resource_id) DO UPDATE SET device = $2, watched = $3, asked_at = now(), taken = false, answered_at = NULL, answer = NULL
        WHERE (old.device, old.watched) <> ($2, $3) OR coalesce(old.answered_at + interval '5 s', old.asked_at + interval '15 s') < now()";
    sql!(
        upsert,
        watched.id.as_str(),
        device.as_str(),
        serde_json::to_value(watched)?
    )
    .run(db)
    .await
    .map(drop)
}

/// When monapp answered, and what it saw if it could read the device.
pub async fn answer_to(
    db: &impl Db,
    watched: &Watched,
) -> Result<Option<(Time, Option<LookingGlass>)>> {
    let select = "SELECT answered_at, answer FROM looks WHERE resource_id = $1 AND watched = $2 AND answered_at IS NOT NULL";
    let row = sql!(select, watched.id.as_str(), serde_json::to_value(watched)?)
        .optional::<(Time, Option<Value>)>(db)
        .await?;
    row.map(|(time, answer)| Ok((time, answer.map(serde_json::from_value).transpose()?)))
        .transpose()
}

/// Those on the devices that this monapp speaks for.
pub async fn take(db: &impl Db, monapp: &AgentId) -> Result<Vec<(DeviceName, Watched)>> {
    let update = "UPDATE looks SET taken = true
                  WHERE NOT taken AND device IN (SELECT device FROM reader_leases WHERE holder = $1 AND expires_at > now())
                  RETURNING device, watched";
    let rows = sql!(update, monapp.as_str())
        .all::<(String, Value)>(db)
        .await?;
    rows.into_iter()
        .map(|(device, watched)| Ok((device.parse()?, serde_json::from_value(watched)?)))
        .collect()
}

/// An answer about a place that the connection has left is dropped.
pub async fn answer(db: &impl Db, watched: &Watched, seen: Option<&LookingGlass>) -> Result<()> {
    let update = "UPDATE looks SET answered_at = now(), answer = $3 WHERE resource_id = $1 AND watched = $2 AND taken";
    let seen = seen.map(serde_json::to_value).transpose()?;
    sql!(
        update,
        watched.id.as_str(),
        serde_json::to_value(watched)?,
        seen
    )
    .run(db)
    .await
    .map(drop)
}

pub async fn expire(db: &impl Db) -> Result<()> {
    sql!("DELETE FROM looks WHERE asked_at < now() - interval '5 minutes'")
        .run(db)
        .await
        .map(drop)
}
